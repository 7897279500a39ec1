import { create, type DescMessage, type DescService, type Message, type MessageInitShape } from '@bufbuild/protobuf';
import type { CallOptions, Client } from '@connectrpc/connect';
import { decodeReply, type Route, type StreamRoute, type UnaryRoute } from './routes.ts';

/** Calls a service of this process with no network and no encoding. Routes are found at first use, as services may need each other. */
export function createLocalClient<Service extends DescService>(service: Service, routes: Route[]): Client<Service> {
  const methods = service.methods.map((method) => {
    let route: Route | undefined;
    const call = (fields: MessageInitShape<DescMessage>, options?: CallOptions): unknown => {
      route ??= routes.find((candidate) => candidate.method === method) as Route;
      const request = create(method.input, fields);
      return 'watch' in route ? watchLocally(route, request, options?.signal) : callLocally(route, request);
    };
    return [method.localName, call];
  });
  return Object.fromEntries(methods) as Client<Service>;
}

async function callLocally(route: UnaryRoute, request: Message): Promise<Message> {
  return decodeReply(route.method, await route.handle(request, { abandoned: false }));
}

async function* watchLocally(
  route: StreamRoute,
  request: Message,
  signal: AbortSignal = new AbortController().signal,
): AsyncIterable<Message> {
  for await (const reply of route.watch(request, signal)) yield decodeReply(route.method, reply);
}
