import type { DescService } from '@bufbuild/protobuf';
import { type CallOptions, type Client, Code, ConnectError, createClient, type Interceptor } from '@connectrpc/connect';
import { ErrorDetailSchema, ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { splitUrls } from '../addresses.ts';
import { HEARTBEAT_MS } from '../change-log/watchers.ts';
import { Failure, unavailable } from '../errors.ts';
import { TRACEPARENT } from '../telemetry/traceparent.ts';
import type { Tracer } from '../telemetry/tracer.ts';
import type { TlsFiles } from '../tls.ts';
import { createLeanGrpcTransport, type GrpcTransportOptions } from './grpc-transport.ts';
import { failWhenSilent } from './silent-streams.ts';

const REST_MS = 15_000;
const MAX_OUTSIDE_REPLY_BYTES = 2 ** 16;

export function withApiKey(apiKey: string): Interceptor {
  return (next) => (request) => {
    request.header.set('authorization', `Bearer ${apiKey}`);
    return next(request);
  };
}

export interface Connection<Service extends DescService> {
  client: Client<Service>;
  close(): void;
}

export interface RemoteOptions {
  url: string;
  /** For an https URL. */
  tls?: TlsFiles;
  apiKey: string;
  timeoutMs: number;
  tracer?: Tracer;
}

/**
 * Calls other processes' gRPC ports in turn: `url` may list several. Errors come out as they would from a local client.
 * A call that no Feedmesh answered goes to the next, as every call between services is safe to repeat.
 */
export function createRemoteClient<Service extends DescService>(
  service: Service,
  { url, tls, apiKey, timeoutMs, tracer }: RemoteOptions,
): Connection<Service> {
  const getHeaders = (): Record<string, string> => {
    const traceparent = tracer?.traceparentForCall();
    return { authorization: `Bearer ${apiKey}`, ...(traceparent && { [TRACEPARENT]: traceparent }) };
  };
  const peers = splitUrls(url).map((peerUrl) => connectGrpc(service, peerUrl, { tls, timeoutMs, getHeaders }));
  const failedAt = new Map<Connection<Service>, number>();
  let turn = 0;
  /** Starting with the next in turn, but those that have just failed last. */
  function inOrder(): Connection<Service>[] {
    const first = turn++ % peers.length;
    const rests = (peer: Connection<Service>): number =>
      Number(performance.now() - (failedAt.get(peer) ?? -Infinity) < REST_MS);
    return [...peers.slice(first), ...peers.slice(0, first)].sort((a, b) => rests(a) - rests(b));
  }
  /** Throws what the caller is to get, unless another attempt may help. */
  function judge(thrown: unknown, peer: Connection<Service>, mayRetry: boolean): void {
    const error = ConnectError.from(thrown);
    const [detail] = error.findDetails(ErrorDetailSchema);
    // A connection that is retired for its age refuses the calls that crossed the news. Its server is well.
    if (!detail && !error.rawMessage.includes('REFUSED_STREAM')) failedAt.set(peer, performance.now());
    if (!detail && error.code !== Code.DeadlineExceeded && mayRetry) return;
    // A refused key is this process's fault, not its caller's.
    const isOwnFault = error.code === Code.Unauthenticated || detail?.reason === ErrorReason.KEY_LACKS_RIGHT;
    if (!detail || isOwnFault || detail.reason === ErrorReason.DEADLINE_EXCEEDED)
      throw unavailable(service.name, error);
    throw new Failure(detail.reason, error.rawMessage, detail.field);
  }
  const methods = service.methods.map(({ localName, methodKind }) => {
    const on = <Result>({ client }: Connection<Service>, ...args: unknown[]): Result =>
      (client[localName] as (...args: unknown[]) => Result)(...args);
    async function call(...args: unknown[]): Promise<unknown> {
      for (let attempt = 0, order = inOrder(); ; attempt++) {
        const peer = order[attempt % order.length] as Connection<Service>;
        try {
          return await on<Promise<unknown>>(peer, ...args);
        } catch (thrown) {
          // One address gets a second try too, on a new connection, which a balancer sends elsewhere.
          judge(thrown, peer, attempt < peers.length);
        }
      }
    }
    /** Once it has begun, only its reader knows where to resume. */
    async function* watch(request: unknown, { signal }: CallOptions = {}): AsyncIterable<unknown> {
      for (let attempt = 0, order = inOrder(), hasBegun = false; !signal?.aborted; attempt++) {
        const peer = order[attempt % order.length] as Connection<Service>;
        try {
          const open = (own: AbortSignal): AsyncIterable<unknown> => on(peer, request, { signal: own, timeoutMs: 0 });
          for await (const message of failWhenSilent(open, signal, 2 * HEARTBEAT_MS + timeoutMs)) {
            hasBegun = true;
            yield message;
          }
          return;
        } catch (thrown) {
          if (!signal?.aborted) judge(thrown, peer, !hasBegun && attempt < peers.length);
        }
      }
    }
    return [localName, methodKind === 'unary' ? call : watch];
  });
  return {
    client: Object.fromEntries(methods) as Client<Service>,
    close() {
      for (const peer of peers) peer.close();
    },
  };
}

/** Calls a service that is not Feedmesh's. It gets only its own key, if it has one, and its answers are bounded. */
export function createOutsideClient<Service extends DescService>(
  service: Service,
  { url, apiKey, timeoutMs }: RemoteOptions,
): Connection<Service> {
  const getHeaders = (): Record<string, string> => (apiKey === '' ? {} : { authorization: `Bearer ${apiKey}` });
  return connectGrpc(service, url, { timeoutMs, getHeaders, readMaxBytes: MAX_OUTSIDE_REPLY_BYTES });
}

function connectGrpc<Service extends DescService>(
  service: Service,
  url: string,
  options: GrpcTransportOptions,
): Connection<Service> {
  const transport = createLeanGrpcTransport(url, options);
  return { client: createClient(service, transport), close: transport.close };
}
