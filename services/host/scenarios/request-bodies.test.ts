// Test projects: embedded
import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { Code } from '@connectrpc/connect';
import { describe, expect, onTestFinished, test } from 'vitest';
import { outcomeOf, tokenOf, useGateway } from '../../gateway/testing/http.ts';
import { API_KEY } from '../testing/deployment.ts';

const GATEWAY_WRITE = 'PATCH /v1/account';
const CONNECT_WRITE = 'POST /feedmesh.v1.GraphService/UpdateAccount';
const CONTENT_LENGTH = 2 ** 20;

/** Sends the headers and the first `byteCount` bytes of a JSON body of `CONTENT_LENGTH` bytes. */
function startUpload(port: number, requestLine: string, token: string, byteCount = 1) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const upload = { socket, response: '', getStatus: () => Number(upload.response.slice(9, 12)) };
  socket.on('data', (chunk) => (upload.response += chunk));
  const headers = `host: test\r\nauthorization: Bearer ${token}\r\ncontent-type: application/json`;
  socket.write(`${requestLine} HTTP/1.1\r\n${headers}\r\ncontent-length: ${CONTENT_LENGTH}\r\n\r\n`);
  socket.write(' '.repeat(byteCount));
  return upload;
}

function getStatuses(uploads: ReturnType<typeof startUpload>[]): number[] {
  return uploads.map((upload) => upload.getStatus()).filter(Boolean);
}

describe('incomplete request bodies', () => {
  const gateway = useGateway(() => ({ FEEDMESH_SLOW_READER_MS: '600000', FEEDMESH_MAX_CALLS: '5' }));
  const updateAccount = async (userId: string) =>
    outcomeOf(await gateway.call(GATEWAY_WRITE, { as: userId, body: { isPrivate: true } }));

  test("count among their user's 50 open requests until the connection closes", async () => {
    const token = await tokenOf('ann');
    const uploads = Array.from({ length: 60 }, () => startUpload(gateway.server.httpPort, GATEWAY_WRITE, token));
    await expect.poll(() => getStatuses(uploads)).toEqual(Array(10).fill(429));
    expect([await updateAccount('ann'), await updateAccount('bob')]).toEqual(['429 RATE_LIMITED', '200']);
    for (const { socket } of uploads) socket.destroy();
    await expect.poll(() => updateAccount('ann')).toBe('200');
  });

  test('buffer at most 4 MiB for one user', async () => {
    const token = await tokenOf('cy');
    const upload = () => startUpload(gateway.server.httpPort, GATEWAY_WRITE, token, CONTENT_LENGTH - 100);
    const uploads = Array.from({ length: 10 }, upload);
    await expect.poll(() => getStatuses(uploads)).toEqual(Array(6).fill(429));
    expect(uploads.find(({ response }) => response)?.response).toContain('4194304 bytes');
    for (const { socket } of uploads) socket.destroy();
    const body = `{"isPrivate": true}`.padEnd(CONTENT_LENGTH);
    await expect.poll(async () => (await gateway.call(GATEWAY_WRITE, { token, body })).status).toBe(200);
  });

  test('of Connect calls are limited to FEEDMESH_MAX_CALLS', async () => {
    const uploads = Array.from({ length: 8 }, () => startUpload(gateway.server.httpPort, CONNECT_WRITE, API_KEY));
    await expect.poll(() => getStatuses(uploads)).toEqual([429, 429, 429]);
  });

  test('are not read on the gRPC port without a valid key', async () => {
    const session = connectHttp2(`http://127.0.0.1:${gateway.server.grpcPort}`);
    onTestFinished(() => session.destroy());
    const stream = session.request({
      ':method': 'POST',
      ':path': '/feedmesh.v1.GraphService/UpdateAccount',
      'content-type': 'application/grpc',
    });
    stream.on('error', () => {}).write(Buffer.of(0, 0, 15, 0, 0));
    const [headers] = await once(stream, 'response');
    expect(Number(headers['grpc-status'])).toBe(Code.Unauthenticated);
  });
});

describe('a stalled request body', () => {
  const gateway = useGateway(() => ({ FEEDMESH_SLOW_READER_MS: '100' }));

  test('gets an error that names the timeout, or the invalid credentials, and its connection is closed', async () => {
    const { httpPort } = gateway.server;
    const uploads = [
      startUpload(httpPort, GATEWAY_WRITE, await tokenOf('ann')),
      startUpload(httpPort, CONNECT_WRITE, API_KEY),
      startUpload(httpPort, GATEWAY_WRITE, 'invalid'),
      startUpload(httpPort, CONNECT_WRITE, 'invalid'),
    ];
    await expect.poll(() => uploads.every(({ socket }) => socket.closed), { timeout: 10_000 }).toBe(true);
    expect(getStatuses(uploads)).toEqual([408, 504, 401, 401]);
    for (const { response } of uploads.slice(0, 2)) expect(response).toContain('100 ms (FEEDMESH_SLOW_READER_MS)');
  });
});
