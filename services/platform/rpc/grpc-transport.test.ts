import { once } from 'node:events';
import { constants, createServer } from 'node:http2';
import { Code, createClient } from '@connectrpc/connect';
import { expect, onTestFinished, test } from 'vitest';
import { RecommenderService } from '../../../gen/feedmesh/v1/recommender_pb.ts';
import { createLeanGrpcTransport } from './grpc-transport.ts';

/** Returns a function that calls a loopback server, which passes each stream to `handleStream`. */
async function startPeer(handleStream) {
  const server = createServer().on('stream', (stream, headers) =>
    handleStream(
      stream.on('error', () => {}),
      headers,
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const options = { timeoutMs: 30_000, readMaxBytes: 100, getHeaders: () => ({ authorization: 'Bearer key' }) };
  const transport = createLeanGrpcTransport(`http://127.0.0.1:${server.address().port}`, options);
  onTestFinished(() => {
    transport.close();
    server.close();
  });
  return (callOptions?) => createClient(RecommenderService, transport).recommend({ userId: 'ann' }, callOptions);
}

const respondWith = (body, trailers) => (stream) => {
  stream.resume().respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(Buffer.from(body));
};
const OK = { 'grpc-status': '0' };
/** A framed RecommendResponse with the post id `a`. */
const FRAME = [0, 0, 0, 0, 3, 10, 1, 97];

test('sends the key and the timeout, and decodes the reply', async () => {
  const requests = [];
  const call = await startPeer((stream, headers) => {
    requests.push([headers.authorization, headers['grpc-timeout']]);
    respondWith(FRAME, OK)(stream);
  });
  for (const timeoutMs of [undefined, 0]) expect((await call({ timeoutMs })).postIds).toEqual(['a']);
  expect(requests).toEqual([
    ['Bearer key', '30000m'],
    ['Bearer key', undefined],
  ]);
});

test.each([
  ['an error status', respondWith([], { 'grpc-status': '5' }), Code.NotFound],
  ['malformed error details', respondWith([], { 'grpc-status': '5', 'grpc-status-details-bin': '!' }), Code.DataLoss],
  ['no status', (stream) => stream.resume().respond({ ':status': 502 }, { endStream: true }), Code.Unavailable],
  ['a reset', (stream) => stream.close(constants.NGHTTP2_INTERNAL_ERROR), Code.Unavailable],
  ['a truncated message', respondWith(FRAME.slice(0, -1), OK), Code.Internal],
  ['two messages', respondWith([...FRAME, ...FRAME], OK), Code.Internal],
  ['too many bytes', respondWith(Array(200).fill(0), OK), Code.ResourceExhausted],
])('a reply with %s fails only its call', async (_, handleStream, code) => {
  const call = await startPeer(handleStream);
  await expect(call()).rejects.toMatchObject({ code });
});

test('a call that times out or is cancelled resets its stream', async () => {
  const streams = [];
  const controller = new AbortController();
  const call = await startPeer((stream) => {
    streams.push(stream);
    controller.abort();
  });
  await expect(call({ signal: controller.signal })).rejects.toMatchObject({ code: Code.Canceled });
  await expect(call({ signal: controller.signal })).rejects.toMatchObject({ code: Code.Canceled });
  await expect(call({ timeoutMs: 20 })).rejects.toMatchObject({ code: Code.DeadlineExceeded });
  await expect.poll(() => streams.every(({ closed }) => closed)).toBe(true);
});
