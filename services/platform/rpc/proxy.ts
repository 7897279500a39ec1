import { randomUUID } from 'node:crypto';
import { type DescService, type Message, toBinary } from '@bufbuild/protobuf';
import { type Empty, EmptySchema } from '@bufbuild/protobuf/wkt';
import type { CallOptions } from '@connectrpc/connect';
import { createRemoteClient, type RemoteOptions } from './clients.ts';
import { createRoutes, type Handlers, type Route } from './routes.ts';

type Forward<Result> = (request: Message, options: CallOptions) => Result;

/** Serves another process's service as if it were here. Replies pass as unknown fields, so they are never decoded. */
export function createProxy(service: DescService, options: RemoteOptions): { routes: Route[]; close(): void } {
  const opaque = { ...service, methods: service.methods.map((method) => ({ ...method, output: EmptySchema })) };
  const { client, close } = createRemoteClient<DescService>(opaque, options);
  const handlers = service.methods.map(({ localName, methodKind }) => {
    const forward: unknown = client[localName];
    async function call(request: Message & { requestId?: string }): Promise<Uint8Array> {
      // A call whose connection breaks is sent again, which must not make a second post or comment.
      if (request.requestId === '') request.requestId = randomUUID();
      return toBinary(EmptySchema, await (forward as Forward<Promise<Empty>>)(request, {}));
    }
    async function* watch(request: Message, signal: AbortSignal): AsyncIterable<Uint8Array> {
      for await (const reply of (forward as Forward<AsyncIterable<Empty>>)(request, { signal }))
        yield toBinary(EmptySchema, reply);
    }
    return [localName, methodKind === 'unary' ? call : watch];
  });
  return { routes: createRoutes(service, Object.fromEntries(handlers) as Handlers<DescService>), close };
}
