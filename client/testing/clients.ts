import { SignJWT } from 'jose';
import { API_KEY } from '../../services/host/testing/deployment.ts';
import { type AppOptions, createFeedmesh, type FeedmeshApp, type Item } from '../index.ts';
import { startProxy } from './proxy.ts';

export const JWT_SECRET = 'a-secret-for-tests-of-the-typescript-client';
export const TRANSPORTS = ['Connect', 'the gateway'] as const;

export function signToken(userId: string, lifeSeconds = 600): Promise<string> {
  return new SignJWT({ sub: userId, exp: Math.ceil(Date.now() / 1_000 + lifeSeconds) })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(new TextEncoder().encode(JWT_SECRET));
}

/** A client that acts for `userId` through a proxy, and a backend that goes straight to the server. */
export async function connect(
  server: { httpPort: number },
  transport: (typeof TRANSPORTS)[number],
  userId: string,
  options: Partial<AppOptions> = {},
) {
  const proxy = await startProxy(() => server.httpPort);
  const shared = { url: proxy.url, ...options, retry: { firstDelayMs: 5, ...options.retry } };
  const client: FeedmeshApp =
    transport === 'Connect'
      ? createFeedmesh({ ...shared, token: undefined, apiKey: API_KEY })
      : createFeedmesh({ token: await signToken(userId), ...shared });
  return { proxy, client, backend: createFeedmesh({ url: `http://127.0.0.1:${server.httpPort}`, apiKey: API_KEY }) };
}

export function textsOf(items: Item[]) {
  return items.map(({ post }) => post?.text);
}

export async function collect<Value>(values: AsyncIterable<Value>): Promise<Value[]> {
  const all: Value[] = [];
  for await (const value of values) all.push(value);
  return all;
}

/** Reads in the background. `ended` settles with the loop. */
export function consume<Value>(values: AsyncIterable<Value>) {
  const received: Value[] = [];
  const ended = (async () => {
    for await (const value of values) received.push(value);
  })();
  ended.catch(() => {});
  return { received, ended };
}
