// Test projects: cluster
import * as fc from 'fast-check';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { startRedis } from '../../../scripts/stack/index.ts';
import { newKey } from '../../model/key.ts';
import { HOUR_MS, MINUTE_MS } from '../../model/time.ts';
import { digestOf } from '../../platform/bytes.ts';
import { chunks } from '../../platform/collections.ts';
import { connectRedis } from '../../platform/redis/redis.ts';
import { createRedisHeatSets } from './redis-heat-sets.ts';

const { UNSPECIFIED, LIKE, COMMENT, REPOST, COMPLETION } = EngagementKind;
const WEIGHTS = { [UNSPECIFIED]: 0, [LIKE]: 2, [COMMENT]: 5, [REPOST]: 11, [COMPLETION]: 0 };
const HOUR = Date.UTC(2030, 0, 1, 12);
const POSTS = [newKey(), newKey(), newKey()];
const [POST, OTHER] = POSTS;

let server: Awaited<ReturnType<typeof startRedis>>;
let redis: Awaited<ReturnType<typeof connectRedis>>;
let client: Redis;
let sets: ReturnType<typeof createRedisHeatSets>;
beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis({ url: server.url, namespace: 'test' });
  client = new Redis(server.url).on('error', () => {});
  sets = createRedisHeatSets(redis, WEIGHTS);
});
beforeEach(() => client.flushall());
afterAll(() => {
  client.disconnect();
  redis.close();
  return server.stop();
});

function credit(user, { post = POST, kind = LIKE, minute = 0, version = 1, isOn = true } = {}) {
  const who = digestOf(user, post, String(kind)).subarray(0, 12);
  return { minute: HOUR / MINUTE_MS + minute, who, post, kind, version, isOn };
}
const refill = (credits = [], hourMs = HOUR) => sets.refill(hourMs, () => sets.apply(credits));
const keysOf = async (type) => (await client.scan(0, 'COUNT', 100_000, 'TYPE', type))[1];

test('an hour is unknown until it is refilled, and then has the weighted sum of its own credits', async () => {
  const credits = [
    credit('ann'),
    credit('bob', { minute: 59 }),
    credit('ann', { kind: COMMENT }),
    credit('ann', { post: OTHER, kind: COMPLETION }),
    credit('ann', { post: OTHER, minute: 60 }),
  ];
  await sets.apply(credits);
  expect(await sets.read(HOUR)).toBeUndefined();
  await refill(credits);
  expect(await sets.read(HOUR)).toEqual(new Map([[POST, 9]]));
  expect(await sets.read(HOUR + HOUR_MS)).toBeUndefined();
  expect(await createRedisHeatSets(redis, { ...WEIGHTS, [LIKE]: 3 }).read(HOUR)).toBeUndefined();
  for (const key of await client.keys('test:heat:*')) expect(await client.pttl(key)).toBeGreaterThan(2 * HOUR_MS);
});

test('whatever is repeated or out of order, the highest version of each credit counts once', async () => {
  const engagements = fc.array(
    fc.record({
      post: fc.constantFrom(...POSTS),
      kind: fc.constantFrom(LIKE, COMMENT, REPOST),
      minute: fc.nat(2),
      states: fc.array(fc.boolean(), { minLength: 1, maxLength: 4 }),
    }),
  );
  await fc.assert(
    fc.asyncProperty(engagements, fc.gen(), async (all, gen) => {
      await client.flushall();
      await refill();
      const twice = [...all.entries(), ...all.entries()].flatMap(([user, { states, ...fields }]) =>
        states.map((isOn, index) => credit(`user-${user}`, { ...fields, isOn, version: index + 1 })),
      );
      for (const some of chunks(gen(fc.shuffledSubarray, twice, { minLength: twice.length }), 5))
        await sets.apply(some);

      const expected = new Map();
      for (const { post, kind, states } of all)
        if (states.at(-1)) expected.set(post, (expected.get(post) ?? 0) + WEIGHTS[kind]);
      expect(await sets.read(HOUR)).toEqual(expected);
    }),
    { seed: 5, numRuns: 30 },
  );
});

test('an evicted set makes the hour unknown, and the hashes that outlive it keep nothing out of the refill', async () => {
  const credits = [credit('ann'), credit('bob')];
  await refill(credits);
  for (const key of await keysOf('zset')) if ((await client.zcard(key)) > 2) await client.del(key);
  expect(await sets.read(HOUR)).toBeUndefined();
  await sets.apply([credit('cy')]);
  expect(await sets.read(HOUR)).toBeUndefined();
  await refill([...credits, credit('cy')]);
  expect(await sets.read(HOUR)).toEqual(new Map([[POST, 6]]));
});

test.each([
  ['a repeat', credit('ann'), 4],
  ['an undo', credit('ann', { version: 2, isOn: false }), 2],
])('%s whose hash was evicted leaves no wrong sum', async (_, next, heat) => {
  await refill([credit('ann'), credit('bob')]);
  await client.del(await keysOf('hash'));
  await sets.apply([next]);
  if (!(await sets.read(HOUR))) await refill([next, credit('bob')]);
  expect(await sets.read(HOUR)).toEqual(new Map([[POST, heat]]));
});

test('a refill that fails, or whose sets are lost and made again meanwhile, leaves the hour unknown', async () => {
  await expect(sets.refill(HOUR, () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
  expect(await sets.read(HOUR)).toBeUndefined();
  await sets.refill(HOUR, async () => {
    await sets.apply([credit('ann')]);
    await client.flushall();
    await sets.refill(HOUR, () => Promise.reject(new Error('cut short'))).catch(() => {});
    await sets.apply([credit('bob')]);
  });
  expect(await sets.read(HOUR)).toBeUndefined();
});

test('a full set drops its coldest posts, and stays whole', async () => {
  // The last byte picks the set.
  const posts = Array.from({ length: 5100 }, () => `${newKey().slice(0, -1)}\0`);
  const hot = [posts[0], posts.at(-1)];
  await refill();
  for (const some of chunks(posts, 500))
    await sets.apply(some.map((post) => credit('ann', { post, kind: hot.includes(post) ? REPOST : LIKE })));
  const tally = await sets.read(HOUR);
  expect(hot.map((post) => tally.get(post))).toEqual([11, 11]);
  expect(tally.size).toBeGreaterThan(1000);
  expect(tally.size).toBeLessThan(5000);

  const dropped = posts.find((post) => !tally.has(post));
  await sets.apply([credit('ann', { post: dropped, version: 2, isOn: false })]);
  expect(await sets.read(HOUR)).toEqual(tally);
});

test('what Redis restores from a snapshot is unknown, and is no part of the next sum', async () => {
  await refill([credit('ann'), credit('bob', { post: OTHER })]);
  await client.save();
  await server.restart();
  await expect.poll(() => sets.read(HOUR)).toBeUndefined();
  expect(await client.dbsize()).toBeGreaterThan(0);
  await refill([credit('ann')]);
  expect(await sets.read(HOUR)).toEqual(new Map([[POST, 2]]));
});
