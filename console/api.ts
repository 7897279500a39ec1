import { Code, ConnectError } from '@connectrpc/connect';
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { createFeedmesh, type Feedmesh } from '../client/index.ts';

export const ApiContext = createContext<Feedmesh | undefined>(undefined);

export function useApi(): Feedmesh {
  return useContext(ApiContext) as Feedmesh;
}

/** Resolves if the server that served this page takes the key. */
export async function connect(apiKey: string): Promise<Feedmesh> {
  if (/[^ -\xff]/.test(apiKey)) throw new ConnectError('no header can hold it', Code.Unauthenticated);
  const api = createFeedmesh({ url: new URL('..', location.href), apiKey });
  await api.publish.batchGetPosts({});
  return api;
}

/** For the person at the screen. */
export function describeError(thrown: unknown): string {
  const { code, rawMessage, cause } = ConnectError.from(thrown);
  if (code === Code.Unauthenticated) return 'The server does not accept this API key.';
  if (code === Code.Unimplemented) return 'This server does not run that service.';
  if (cause instanceof TypeError) return 'The server cannot be reached.';
  return rawMessage.charAt(0).toUpperCase() + rawMessage.slice(1);
}
