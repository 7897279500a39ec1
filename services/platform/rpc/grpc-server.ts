import { create, type DescMethod, fromBinary, type Message, toBinary } from '@bufbuild/protobuf';
import { anyPack } from '@bufbuild/protobuf/wkt';
import grpc from '@grpc/grpc-js';
import { HealthImplementation } from 'grpc-health-check';
import { StatusSchema } from '../../../gen/feedmesh/internal/v1/status_pb.ts';
import { ErrorDetailSchema } from '../../../gen/feedmesh/v1/error_pb.ts';
import { addressOf } from '../addresses.ts';
import { asBuffer } from '../bytes.ts';
import { type Failure, malformed } from '../errors.ts';
import { within } from '../guard.ts';
import type { ApiKeys } from './api-keys.ts';
import type { Dispatcher } from './dispatcher.ts';
import { cannotListen, type Listener, type ListenOptions } from './listener.ts';
import { addReflection } from './reflection.ts';
import { encodeReply, type Route, type StreamRoute, type UnaryRoute } from './routes.ts';

const READINESS_INTERVAL_MS = 100;

const asIs = (bytes: Buffer): Buffer => bytes;

/** grpc-js serves the gRPC port, as it answers several times as many calls as Connect's adapter. */
export async function listenGrpc(
  routes: Route[],
  dispatcher: Dispatcher,
  options: ListenOptions & { maxConnectionAgeMs: number },
): Promise<Listener> {
  // It would write plain text among the JSON lines, about failures that are reported anyway.
  grpc.setLogger({ error() {} });
  const server = new grpc.Server({
    'grpc.max_receive_message_length': options.maxRequestBytes,
    'grpc.enable_channelz': 0,
    interceptors: [createKeyInterceptor(routes, dispatcher, options.keys)],
    // With no grace period, which would cut off streams and bulk loads: an old connection only takes no new calls.
    ...(options.maxConnectionAgeMs > 0 && { 'grpc.max_connection_age_ms': options.maxConnectionAgeMs }),
  });
  for (const route of routes) {
    const path = getPath(route);
    if ('watch' in route)
      server.register(path, streamHandler(route, dispatcher, options.keys), asIs, asIs, 'serverStream');
    else server.register(path, unaryHandler(route, dispatcher, options.keys), asIs, asIs, 'unary');
  }

  const services = [...new Set(routes.map(({ method }) => method.parent))].filter(({ typeName }) =>
    typeName.startsWith('feedmesh.v1.'),
  );
  const names = ['', ...services.map(({ typeName }) => typeName)];
  const health = new HealthImplementation();
  let wasReady: boolean | undefined;
  const showReadiness = (): void => {
    if (wasReady === options.isReady()) return;
    wasReady = options.isReady();
    for (const name of names) health.setStatus(name, wasReady ? 'SERVING' : 'NOT_SERVING');
  };
  showReadiness();
  const watch = setInterval(showReadiness, READINESS_INTERVAL_MS).unref();
  health.addToServer(server);
  addReflection(server, services);

  const address = addressOf(options.host, options.port);
  const port = await new Promise<number>((resolve, reject) =>
    server.bindAsync(address, credentialsOf(options), (error, bound) =>
      error ? reject(cannotListen(options, 'grpcPort', error)) : resolve(bound),
    ),
  );
  return {
    port,
    async close() {
      clearInterval(watch);
      showReadiness();
      await within(options.deadlineMs, new Promise((resolve) => server.tryShutdown(resolve)));
      server.forceShutdown();
    },
  };
}

function getPath({ method }: Route): string {
  return `/${method.parent.typeName}/${method.name}`;
}

/** grpc-js buffers a request's message before it calls the handler, so the key is also checked when the headers arrive. */
function createKeyInterceptor(routes: Route[], dispatcher: Dispatcher, keys: ApiKeys): grpc.ServerInterceptor {
  const routesByPath = new Map(routes.map((route) => [getPath(route), route]));
  return ({ path }, call) => {
    const route = routesByPath.get(path);
    if (!route) return call as grpc.ServerInterceptingCall;
    // Only `start` is replaced: wrapping the call in a ServerInterceptingCall adds about 2% to the CPU of a home page.
    const { start } = call;
    call.start = (listener) => {
      const { onReceiveMetadata } = listener;
      listener.onReceiveMetadata = (metadata) => {
        try {
          keys.check(authorizationOf({ metadata }), route.needs);
        } catch (error) {
          dispatcher.countRejection(route, error as Failure);
          return call.sendStatus(statusOf(error as Failure) as grpc.StatusObject);
        }
        onReceiveMetadata.call(listener, metadata);
      };
      start.call(call, listener);
    };
    return call as grpc.ServerInterceptingCall;
  };
}

function credentialsOf({ tls: { ca, cert, key }, tlsClientAuth }: ListenOptions): grpc.ServerCredentials {
  if (!cert || !key) return grpc.ServerCredentials.createInsecure();
  const own = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  return grpc.ServerCredentials.createSsl(ca ? Buffer.from(ca) : null, [own], tlsClientAuth);
}

function authorizationOf({ metadata }: { metadata: grpc.Metadata }): string | undefined {
  return metadata.get('authorization')[0] as string | undefined;
}

function unaryHandler(route: UnaryRoute, dispatcher: Dispatcher, keys: ApiKeys): grpc.handleUnaryCall<Buffer, Buffer> {
  return (call, respond) => {
    const deadline = Number(call.getDeadline());
    dispatcher
      .dispatch(route, {
        authorize: () => keys.check(authorizationOf(call), route.needs),
        headers: call.metadata,
        timeoutMs: deadline === Infinity ? undefined : deadline - Date.now(),
        request: () => decode(route.method, call.request),
        isCancelled: () => call.cancelled,
      })
      .then((reply) => respond(null, asBuffer(encodeReply(route.method, reply))))
      .catch((failure: Failure) => respond(statusOf(failure)));
  };
}

function streamHandler(
  route: StreamRoute,
  dispatcher: Dispatcher,
  keys: ApiKeys,
): grpc.handleServerStreamingCall<Buffer, Buffer> {
  return (call) => {
    const leaving = new AbortController();
    call.once('cancelled', () => leaving.abort());
    dispatcher
      .stream(route, {
        authorize: () => keys.check(authorizationOf(call), route.needs),
        request: () => decode(route.method, call.request),
        headers: call.metadata,
        signal: leaving.signal,
        send: (reply) => new Promise((resolve) => call.write(asBuffer(encodeReply(route.method, reply)), resolve)),
      })
      .catch((failure: Failure) => call.emit('error', statusOf(failure)));
  };
}

function decode(method: DescMethod, bytes: Buffer): Message {
  try {
    return fromBinary(method.input, bytes, { readUnknownFields: false });
  } catch (error) {
    throw malformed(method.input.name, (error as Error).message);
  }
}

/** Overload refuses with one Failure over and over, which must cost next to nothing. */
const statuses = new WeakMap<Failure, Partial<grpc.StatusObject>>();

function statusOf(failure: Failure): Partial<grpc.StatusObject> {
  return statuses.getOrInsertComputed(failure, toStatus);
}

function toStatus({ code, rawMessage, reason, field, metadata: headers }: Failure): Partial<grpc.StatusObject> {
  const metadata = new grpc.Metadata();
  for (const [name, value] of headers) metadata.set(name, value);
  const details = [anyPack(ErrorDetailSchema, create(ErrorDetailSchema, { reason, field }))];
  const status = create(StatusSchema, { code, message: rawMessage, details });
  metadata.set('grpc-status-details-bin', asBuffer(toBinary(StatusSchema, status)));
  return { code: code as number, details: rawMessage, metadata };
}
