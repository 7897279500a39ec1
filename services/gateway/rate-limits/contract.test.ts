// Test projects: cluster
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startRedis } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { connectRedis } from '../../platform/redis/redis.ts';
import { createEmbeddedRateLimits } from './embedded.ts';
import type { RateLimits } from './rate-limits.ts';
import { createRedisRateLimits } from './redis.ts';

const LONG_MS = 600_000;
let server: Awaited<ReturnType<typeof startRedis>>;
let redis: Awaited<ReturnType<typeof connectRedis>>;
beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis({ url: server.url, namespace: 'test' });
});
afterAll(() => {
  redis.close();
  return server.stop();
});

describe.each(ALL_DEPLOYMENTS)('RateLimits, %s', (kind) => {
  let limits: RateLimits;
  let name: string;
  beforeEach(() => {
    limits = kind === 'cluster' ? createRedisRateLimits(redis) : createEmbeddedRateLimits();
    name = freshIds().name;
  });

  test('actions at once each get a number of their own, by name', async () => {
    const names = [name, `${name} {é}`, name, name, `${name} {é}`];
    const tallies = await Promise.all(names.map((each) => limits.count(each, LONG_MS)));
    expect(tallies.map(({ count }) => count)).toEqual([1, 1, 2, 3, 2]);
    for (const { leftMs } of tallies) expect(leftMs).toSatisfy((ms) => ms > LONG_MS / 2 && ms <= LONG_MS);
  });

  test('later actions do not prolong a window, and after it the count starts again', async () => {
    await limits.count(name, 100);
    await expect.poll(async () => (await limits.count(name, LONG_MS)).count, { interval: 10 }).toBe(1);
  });
});

test('processes count together, and each alone while Redis is away', async () => {
  const [first, second] = [createRedisRateLimits(redis), createRedisRateLimits(redis)];
  const countOn = async (limits) => (await limits.count('shared', LONG_MS)).count;
  expect([await countOn(first), await countOn(second), await countOn(first)]).toEqual([1, 2, 3]);
  await server.stop();
  expect([await countOn(first), await countOn(second), await countOn(first)]).toEqual([1, 1, 2]);
});
