import type { CacheStore } from '../../cache/cache-store.ts';

const TTL_MS = 600_000;

export async function putValues(cache: CacheStore, keys: string[], text: string): Promise<void> {
  await cache.lookUp(keys, 'token-01', 0);
  await cache.fill(
    keys,
    keys.map(() => Buffer.from(text)),
    'token-01',
    TTL_MS,
  );
}

/** Returns the values of the keys that have one. */
export async function readValues(cache: CacheStore, keys: string[]): Promise<string[]> {
  return (await cache.peek(keys)).filter(Boolean).map(String);
}
