import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { DescMessage, Message } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import type { Failure } from '../platform/errors.ts';
import type { Dispatcher } from '../platform/rpc/dispatcher.ts';
import type { Reply, StreamRoute } from '../platform/rpc/routes.ts';
import type { JsonWriter } from './json-writer.ts';
import { overHttp, problemOf } from './problem.ts';
import { tokenExpired } from './tokens.ts';
import type { RequestQuota } from './user-limits.ts';

export const EVENT_STREAM_TYPE = 'text/event-stream';
/** A timer that is set for longer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface EventStream {
  route: StreamRoute;
  request: Message;
  response: ServerResponse;
  headers: OutgoingHttpHeaders;
  expiresAtMs: number;
  quota: RequestQuota;
}

/** Sends a stream as server-sent events. It rejects only before the first, while the status can still tell. */
export async function sendEvents(
  { dispatcher, json, slowReaderMs }: { dispatcher: Dispatcher; json: JsonWriter; slowReaderMs: number },
  { route, request, response, headers, expiresAtMs, quota }: EventStream,
): Promise<void> {
  const { output } = route.method;
  const ending = new AbortController();
  const end = (): void => ending.abort();
  response.once('close', end);
  if (response.req.socket.destroyed) end();
  const lifeMs = expiresAtMs - Date.now();
  const expiry = lifeMs < LONGEST_TIMER_MS ? setTimeout(end, Math.max(0, lifeMs)) : undefined;
  let hasEnded = false;
  let unsentBytes = 0;
  const releaseEvent = (): void => {
    quota.releaseReply(unsentBytes);
    unsentBytes = 0;
  };

  const failure = await dispatcher
    .stream(route, {
      request: () => request,
      headers: response.req.headers,
      authorize() {
        if (Date.now() >= expiresAtMs) throw tokenExpired();
      },
      signal: ending.signal,
      async send(reply) {
        // The stream may end while this waits for the user's other replies to be read.
        const event = await quota.encodeReply(() =>
          hasEnded ? '' : `id: ${resumeTokenOf(output, reply)}\ndata: ${json.write(output, reply)}\n\n`,
        );
        if (hasEnded) return quota.releaseReply(event.length);
        // Or nginx holds events back.
        if (!response.headersSent)
          response.writeHead(200, { ...headers, 'content-type': EVENT_STREAM_TYPE, 'x-accel-buffering': 'no' });
        unsentBytes = event.length;
        await new Promise((resolve) => response.write(event, 'latin1', resolve));
        releaseEvent();
      },
    })
    // If it was not the token, the reader has left and is told nothing.
    .then(tokenExpired, (error: Failure) => error);
  clearTimeout(expiry);
  hasEnded = true;
  const isSending = unsentBytes > 0;
  releaseEvent();

  if (!response.headersSent) throw failure;
  if (isSending || response.destroyed) return void response.destroy();
  const patience = setTimeout(() => response.destroy(), slowReaderMs).unref();
  response.end(`event: error\ndata: ${problemOf(overHttp(failure))}\n\n`, () => clearTimeout(patience));
}

function resumeTokenOf(schema: DescMessage, reply: Reply<DescMessage>): string {
  if (!(reply instanceof Uint8Array)) return (reply as { resumeToken?: string }).resumeToken ?? '';
  const reader = new BinaryReader(reply);
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    if (number === schema.field.resumeToken?.number) return reader.string();
    reader.skip(wireType, number);
  }
  return '';
}
