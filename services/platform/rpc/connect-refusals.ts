import { buffer } from 'node:stream/consumers';
import { createAsyncIterable, type UniversalHandler, type UniversalServerResponse } from '@connectrpc/connect/protocol';
import { codeToHttpStatus, errorToJsonBytes } from '@connectrpc/connect/protocol-connect';
import { compressionGzip } from '@connectrpc/connect-node';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { Failure, malformed, REASON_HEADER } from '../errors.ts';
import type { ApiKeys } from './api-keys.ts';

const UNSUPPORTED_MEDIA_TYPE = 415;
/** These carry their errors in the body's last frame. */
const FRAMED = /^application\/(grpc-web|connect\+)/;
const EMPTY_FRAME = Uint8Array.of(0, 0, 0, 0, 0);
const EMPTY_JSON_FRAME = Uint8Array.of(0, 0, 0, 0, 2, ...Buffer.from('{}'));

/**
 * Connect answers a body that it cannot read before any handler runs: with no reason, at times with no text, and for
 * bad Protobuf as a fault of the server. This makes those answers like every other, and checks the key first.
 */
export function withClearRefusals(handler: UniversalHandler, keys: ApiKeys): UniversalHandler {
  const { name } = handler.method.input;
  const serve = async (request: Parameters<UniversalHandler>[0]): Promise<UniversalServerResponse> => {
    const type = request.header.get('content-type') ?? '';
    try {
      keys.check(request.header.get('authorization') ?? undefined);
    } catch (failure) {
      if (!FRAMED.test(type)) return refusal(failure as Failure);
      // The handler frames the refusal, and gets an empty message, so that a stranger's is never unpacked or parsed.
      return handler({
        ...request,
        body: createAsyncIterable([type.includes('json') ? EMPTY_JSON_FRAME : EMPTY_FRAME]),
      });
    }
    if (FRAMED.test(type)) return handler(request);
    const response = await handler(request);
    const { status } = response;
    if (status === UNSUPPORTED_MEDIA_TYPE) {
      return { ...refusal(malformed(name, 'send "content-type: application/json" or "application/proto"')), status };
    }
    if ((status !== 400 && status !== 500) || response.header?.has(REASON_HEADER)) return response;
    const { code, message } = await errorIn(response);
    const isUnreadable = code === 'invalid_argument' || message.startsWith('parse binary');
    return refusal(isUnreadable ? malformed(name, message) : new Failure(ErrorReason.INTERNAL, message));
  };
  return Object.assign(serve, handler);
}

async function errorIn({ body, header }: UniversalServerResponse): Promise<{ code: string; message: string }> {
  const sent = await buffer(body as AsyncIterable<Uint8Array>);
  const bytes = header?.has('content-encoding') ? await compressionGzip.decompress(sent, 2 ** 27) : sent;
  return JSON.parse(Buffer.from(bytes).toString());
}

function refusal(failure: Failure): UniversalServerResponse {
  const header = new Headers(failure.metadata);
  header.set('content-type', 'application/json');
  return { status: codeToHttpStatus(failure.code), header, body: createAsyncIterable([errorToJsonBytes(failure, {})]) };
}
