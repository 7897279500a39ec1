import { addAbortListener } from 'node:events';
import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from 'node:http2';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Code, ConnectError, type Transport } from '@connectrpc/connect';
import { findTrailerError } from '@connectrpc/connect/protocol-grpc';
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node';
import type { TlsFiles } from '../tls.ts';

const FRAME_HEADER_BYTES = 5;
/** HTTP/2's default of 64 KiB would stall a connection after a dozen pages. */
const WINDOW_BYTES = 2 ** 24;
const NO_HEADERS = new Headers();
const GRPC_HEADERS = { 'content-type': 'application/grpc', te: 'trailers' };

interface Reply {
  status: IncomingHttpHeaders;
  parts: Buffer[];
}

export interface GrpcTransportOptions {
  /** For an https URL. */
  tls?: TlsFiles;
  /** For a unary call that has none of its own. */
  timeoutMs: number;
  /** Of one reply. Default: no limit. */
  readMaxBytes?: number;
  /** Called for each call. */
  getHeaders(): Record<string, string>;
}

function ignore(): void {}

export class SessionManager extends Http2SessionManager {
  override async request(...args: Parameters<Http2SessionManager['request']>): Promise<ClientHttp2Stream> {
    const stream = await super.request(...args);
    // The library ends an idle session with an error after a GOAWAY, and may have stopped listening by the time that
    // Node emits it, which would crash the process. Calls get their errors from their own streams.
    if (stream.session?.listenerCount('error', ignore) === 0)
      stream.session.on('error', ignore).setLocalWindowSize(WINDOW_BYTES);
    return stream;
  }
}

/** Sends unary calls on node:http2 directly, without the per-call layers of Connect's transport, which streams use. */
export function createLeanGrpcTransport(
  baseUrl: string,
  { tls, timeoutMs: defaultTimeoutMs, readMaxBytes = Infinity, getHeaders }: GrpcTransportOptions,
): Transport & { close(): void } {
  const keepAlive = { pingIntervalMs: 10_000, pingTimeoutMs: 5000 };
  const sessions = new SessionManager(baseUrl, keepAlive, { ...tls, maxSessionMemory: 256 });
  const streaming = createGrpcTransport({ baseUrl, sessionManager: sessions });
  const basePath = new URL(baseUrl).pathname.replace(/\/$/, '');

  /** A `timeoutMs` of 0 means no timeout, as in Connect. */
  async function exchange(path: string, frame: Buffer, timeoutMs: number, signal?: AbortSignal): Promise<Reply> {
    const { promise, resolve, reject } = Promise.withResolvers<Reply>();
    const expire = (): void => reject(new ConnectError(`${path} exceeded ${timeoutMs} ms`, Code.DeadlineExceeded));
    const timer = timeoutMs > 0 ? setTimeout(expire, timeoutMs) : undefined;
    const abortListener =
      signal && addAbortListener(signal, () => reject(new ConnectError(`${path} was cancelled`, Code.Canceled)));
    const timeoutHeader = timer && { 'grpc-timeout': `${Math.ceil(timeoutMs)}m` };
    const opening = sessions.request('POST', path, { ...getHeaders(), ...GRPC_HEADERS, ...timeoutHeader }, {});
    let isSettled = false;
    opening.then((stream) => {
      const reply: Reply = { status: {}, parts: [] };
      let byteCount = 0;
      // An error may come in the headers, with no trailers after them.
      const setStatus = (received: IncomingHttpHeaders): unknown => (reply.status = received);
      stream
        .on('error', reject)
        .on('response', setStatus)
        .on('trailers', setStatus)
        .on('close', () => resolve(reply));
      stream.on('data', (part: Buffer) => {
        sessions.notifyResponseByteRead(stream);
        byteCount += part.length;
        if (byteCount <= FRAME_HEADER_BYTES + readMaxBytes) reply.parts.push(part);
        else reject(new ConnectError(`the reply to ${path} exceeds ${readMaxBytes} bytes`, Code.ResourceExhausted));
      });
      if (!isSettled) stream.end(frame);
    }, reject);
    try {
      return await promise;
    } catch (error) {
      isSettled = true;
      opening.then((stream) => stream.close(constants.NGHTTP2_CANCEL), ignore);
      throw ConnectError.from(error, Code.Unavailable);
    } finally {
      clearTimeout(timer);
      abortListener?.[Symbol.dispose]();
    }
  }

  return {
    async unary(method, signal, timeoutMs, _headers, input) {
      const request = toBinary(method.input, create(method.input, input));
      const frame = Buffer.concat([Buffer.alloc(FRAME_HEADER_BYTES), request]);
      frame.writeUInt32BE(request.length, 1);
      const path = `${basePath}/${method.parent.typeName}/${method.name}`;
      const { status, parts } = await exchange(path, frame, timeoutMs ?? defaultTimeoutMs, signal);
      if (status['grpc-status'] !== '0') throw toError(status);
      const body = Buffer.concat(parts);
      if (
        body.length < FRAME_HEADER_BYTES ||
        body[0] !== 0 ||
        body.readUInt32BE(1) !== body.length - FRAME_HEADER_BYTES
      )
        throw new ConnectError(`the reply to ${path} is not one uncompressed message`, Code.Internal);
      const message = fromBinary(method.output, body.subarray(FRAME_HEADER_BYTES));
      return { stream: false, service: method.parent, method, message, header: NO_HEADERS, trailer: NO_HEADERS };
    },
    stream: (method, signal, timeoutMs, _headers, input) =>
      streaming.stream(method, signal, timeoutMs, getHeaders(), input),
    close: () => sessions.abort(),
  };
}

function toError(status: IncomingHttpHeaders): ConnectError {
  const entries = Object.entries(status).filter(([name]) => name.startsWith('grpc-')) as [string, string][];
  const problem = `the call ended without a gRPC status (HTTP status: ${status[':status'] ?? 'none'})`;
  return findTrailerError(new Headers(entries)) ?? new ConnectError(problem, Code.Unavailable);
}
