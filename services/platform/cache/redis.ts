import type { Redis } from '../redis/redis.ts';
import { type CacheStore, LEASE_MS } from './cache-store.ts';

// The layout is described in lua/slot.lua.
const VALUE_AT = 17;

const lua = (name: string): URL[] => ['slot', name].map((file) => new URL(`./lua/${file}.lua`, import.meta.url));

export function createRedisCacheStore(redis: Redis): CacheStore {
  const lookUp = redis.script<(Buffer | number | null)[]>(lua('look-up'));
  const fill = redis.script<null>(lua('fill'));
  const add = redis.script<number[]>(lua('add'), 'allow-oom');
  const named = (key: string): string => redis.key('cache', key);
  const withValues = <Result>(
    keys: string[],
    values: Buffer[],
    task: (keys: string[], values: Buffer[]) => Promise<Result[] | null>,
  ): Promise<Result[]> =>
    redis.inShards(
      [...keys.keys()],
      (place) => named(keys[place] as string),
      (some, places) =>
        task(
          some,
          places.map((place) => values[place] as Buffer),
        ),
    );
  return {
    lookUp: (keys, token, refreshMs) =>
      redis.inShards(keys, named, async (some) => {
        const reply = await lookUp(some, [token, refreshMs, LEASE_MS]);
        return some.map((_, index) => {
          const value = reply[2 * index];
          return { value: Buffer.isBuffer(value) ? value : undefined, leased: reply[2 * index + 1] === 1 };
        });
      }),
    async fill(keys, values, token, ttlMs) {
      await withValues(keys, values, (some, own) => fill(some, [token, ttlMs, ...own]));
    },
    peek: (keys) =>
      redis.inShards(keys, named, async (shardKeys) =>
        (await redis.getValues(shardKeys)).map((slot) =>
          slot && slot.length >= VALUE_AT ? slot.subarray(VALUE_AT) : undefined,
        ),
      ),
    add: async (keys, terms) => (await withValues(keys, terms, (some, own) => add(some, ['', ...own]))).map(Boolean),
    delete: (keys) => redis.delete(keys.map(named)),
  };
}
