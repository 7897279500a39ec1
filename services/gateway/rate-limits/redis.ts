import { createBatcher } from '../../platform/batcher.ts';
import type { Redis } from '../../platform/redis/redis.ts';
import { createEmbeddedRateLimits } from './embedded.ts';
import type { RateLimits, Tally } from './rate-limits.ts';

export function createRedisRateLimits(redis: Redis): RateLimits {
  const script = redis.script<[number, number][]>([new URL('./lua/count.lua', import.meta.url)], 'allow-oom');
  const alone = createEmbeddedRateLimits();
  const countInRedis = createBatcher<{ key: string; windowMs: number }, Tally>(
    (actions) =>
      redis.inShards(
        actions,
        ({ key }) => key,
        async (keys, some) => {
          const windows = some.map(({ windowMs }) => windowMs);
          return (await script(keys, windows)).map(([count, leftMs]) => ({ count, leftMs }));
        },
      ),
    { maxSize: 500, patienceMs: 5 },
  );
  return {
    count: (name, windowMs) =>
      countInRedis({ key: redis.key('rate', name), windowMs }).catch(() => alone.count(name, windowMs)),
  };
}
