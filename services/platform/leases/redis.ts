import type { Redis } from '../redis/redis.ts';
import type { Leases } from './leases.ts';

export function createRedisLeases(redis: Redis): Leases {
  const hold = redis.script<number>([new URL('./lua/hold.lua', import.meta.url)], 'allow-oom');
  const holdFor = async (name: string, holder: string, ttlMs: number): Promise<boolean> =>
    (await hold([redis.key('lease', name)], [holder, ttlMs])) === 1;
  return {
    take: holdFor,
    async release(name, holder) {
      await holdFor(name, holder, 0);
    },
  };
}
