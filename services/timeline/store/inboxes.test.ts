// Test projects: cluster
import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startRedis } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import {
  firstKeyAt,
  higherKey,
  importedKey,
  MIN_KEY,
  newestFirst,
  newKey,
  packKeys,
  timeOf,
  unpackKeys,
} from '../../model/key.ts';
import { connectRedis } from '../../platform/redis/redis.ts';
import { getMinBlockKeys } from './block.ts';
import { createEmbeddedInboxes } from './embedded-inboxes.ts';
import { MAX_SLACK } from './inboxes.ts';
import { createRedisInboxes } from './redis-inboxes.ts';

const BASIS = '\x00\xff'.repeat(8);
const OTHER_BASIS = 'b'.repeat(16);
/** Oldest first, three to a millisecond. */
const KEYS = Array.from({ length: 400 }, (_, i) => importedKey(1.7e12 + Math.floor(i / 3), Buffer.from(`${i}`))).sort();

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

async function build(inboxes, userId, keys = [], floor = MIN_KEY) {
  await inboxes.beginBuild(userId, 'builder1', BASIS, 0);
  await inboxes.finishBuild(userId, 'builder1', { keys, floor });
}

async function read(inboxes, userId, limit = undefined) {
  const [inbox] = await inboxes.read([{ userId, limit }]);
  return inbox && { ...inbox, keys: unpackKeys(inbox.keys) };
}

describe.each(ALL_DEPLOYMENTS)('Inboxes, %s', (kind) => {
  const open = ({ cap = 10, ttlMs = 60_000 } = {}) =>
    kind === 'cluster' ? createRedisInboxes(redis, { cap, ttlMs }) : createEmbeddedInboxes({ cap, ttlMs });

  test.each([1, 5, 40, 150])('with a cap of %i, holds what a sorted set would, down to its floor', async (cap) => {
    const inboxes = open({ cap });
    const anyKey = fc.constantFrom(...KEYS);
    // In any order and with repeats, or as they mostly come: each in a later millisecond.
    const pushes = fc.oneof(
      fc.array(anyKey, { maxLength: 25, size: 'max' }),
      fc.nat(40).map((count) => KEYS.filter((_, index) => index % 3 === 0 && index >= KEYS.length - 3 * count)),
    );
    const history = fc.record({
      stored: fc.subarray(KEYS.slice(0, 280)),
      builtFloor: fc.oneof(fc.constant(MIN_KEY), anyKey),
      during: pushes,
      after: pushes,
      limit: fc.integer({ min: 1, max: cap }),
    });
    const property = fc.asyncProperty(history, async ({ stored, builtFloor, during, after, limit }) => {
      const { user } = freshIds();
      const built = stored.filter((key) => key >= builtFloor).reverse();
      const model = new Set([...built, ...during]);
      const downTo = (floor) => [...model].filter((key) => key >= floor).sort(newestFirst);
      const check = async () => {
        const whole = await read(inboxes, user);
        const part = await read(inboxes, user, limit);
        // Compared as text, which is far quicker.
        for (const { keys, floor } of [whole, part]) expect(keys.join('')).toBe(downTo(floor).join(''));
        expect(whole.isPartial).toBe(false);
        expect(whole.keys.length).toBeLessThanOrEqual(cap + MAX_SLACK);
        const highestFloor = higherKey(builtFloor, downTo(builtFloor)[cap - 1] ?? MIN_KEY);
        expect(whole.floor >= builtFloor && whole.floor <= highestFloor, 'only the cap raises the floor').toBe(true);
        expect(part.keys.length).toBeGreaterThanOrEqual(Math.min(limit, whole.keys.length));
        expect(part.isPartial ? part.floor >= whole.floor : part.floor === whole.floor).toBe(true);
      };

      await inboxes.beginBuild(user, 'builder1', BASIS, 0);
      await Promise.all(during.map((key) => inboxes.push([user], key)));
      await inboxes.finishBuild(user, 'builder1', { keys: built, floor: builtFloor });
      await check();
      for (const key of after) {
        await inboxes.push([user], key);
        model.add(key);
        await check();
      }
    });
    await fc.assert(property, { seed: cap, numRuns: 30 });
  });

  test.each([25, 300])('with a cap of %i, gives contiguous blocks of the keys below each ceiling', async (cap) => {
    const inboxes = open({ cap });
    const { user, absent } = freshIds();
    await build(inboxes, user);
    const keys = Array.from({ length: 400 }, (_, index) => newKey(1.7e12 + index));
    const blocks = [];
    for (const key of keys) {
      const dueIds = await inboxes.push([absent, user], key);
      blocks.push(...(await inboxes.takeBlocks(dueIds, timeOf(key) - 3)));
    }
    let floor = MIN_KEY;
    for (const block of blocks) {
      const ceiling = firstKeyAt(block.ceilingMs);
      const expected = keys.filter((key) => key >= floor && key < ceiling).reverse();
      expect(block).toMatchObject({ userId: user, basis: BASIS, floor, keys: packKeys(expected) });
      expect(expected.length).toBeGreaterThanOrEqual(getMinBlockKeys(cap));
      floor = ceiling;
    }
    expect(keys.filter((key) => key >= floor).length).toBeLessThan(getMinBlockKeys(cap) + MAX_SLACK + 5);
  });

  test('a block is not given by an unfinished inbox, nor twice, and ends at the floor of the inbox', async () => {
    const inboxes = open();
    const { user, absent } = freshIds();
    const keys = KEYS.slice(3, 9).reverse();
    const takeBlocks = () => inboxes.takeBlocks([absent, user], Date.now());
    await inboxes.beginBuild(user, 'builder1', BASIS, 0);
    for (const key of keys) await inboxes.push([user], key);
    expect(await takeBlocks()).toEqual([]);
    await inboxes.finishBuild(user, 'builder1', { keys: [], floor: KEYS[4] });
    expect(await takeBlocks()).toMatchObject([{ userId: user, floor: KEYS[4], keys: packKeys(keys.slice(0, -1)) }]);
    expect(await takeBlocks()).toEqual([]);
  });

  test('a push reaches every inbox that exists, and neither it nor a renewal creates one', async () => {
    const inboxes = open();
    const users = Array.from({ length: 1100 }, () => `\0😀${freshIds().user}`);
    const hasInbox = users.map((_, index) => index % 3 > 0);
    await Promise.all(users.map((user, index) => (hasInbox[index] ? build(inboxes, user) : inboxes.renew(user))));
    await inboxes.push(users, KEYS[0]);
    expect(await inboxes.exist(users)).toEqual(hasInbox);
    const found = await inboxes.read(users.map((userId) => ({ userId })));
    expect(found.map((inbox) => inbox && unpackKeys(inbox.keys))).toEqual(
      hasInbox.map((has) => (has ? [KEYS[0]] : undefined)),
    );
  });

  test('remove takes just that key from just those inboxes, keeps their floor, and creates none', async () => {
    const inboxes = open();
    const { user, other, absent } = freshIds();
    const [a, b, c, floor] = KEYS.slice(1, 5).reverse();
    for (const userId of [user, other]) await build(inboxes, userId, [a, b, c, floor], floor);
    const straddling = a.slice(8) + b.slice(0, 8);
    for (const [key, keys] of [
      [straddling, [a, b, c, floor]],
      [b, [a, c, floor]],
      [floor, [a, c]],
      [floor, [a, c]],
      [a, [c]],
      [c, []],
    ]) {
      await inboxes.remove([absent, user], key);
      expect(await read(inboxes, user)).toMatchObject({ keys, floor, basis: BASIS });
    }
    await inboxes.push([user], KEYS[9]);
    expect((await read(inboxes, user)).keys).toEqual([KEYS[9]]);
    expect((await read(inboxes, other)).keys).toEqual([a, b, c, floor]);
    expect(await inboxes.exist([absent])).toEqual([false]);
  });

  test('remove reaches each of many inboxes, and leaves a build unfinished', async () => {
    const inboxes = open();
    const [building, ...users] = Array.from({ length: 1100 }, () => freshIds().user);
    await Promise.all(users.map((user) => build(inboxes, user, [KEYS[1]])));
    await inboxes.beginBuild(building, 'builder1', BASIS, 0);
    await inboxes.push([building], KEYS[1]);
    await inboxes.remove([...users, building], KEYS[1]);
    const found = await inboxes.read(users.map((userId) => ({ userId })));
    expect(found.map(({ keys }) => keys.length)).toEqual(users.map(() => 0));
    expect(await read(inboxes, building)).toBeUndefined();
    await inboxes.finishBuild(building, 'builder1', { keys: [KEYS[0]], floor: MIN_KEY });
    expect((await read(inboxes, building)).keys).toEqual([KEYS[0]]);
  });

  test('a build replaces the inbox, hides it until finished, and keeps out a second on the same basis', async () => {
    const inboxes = open();
    const { user } = freshIds();
    await build(inboxes, user, [KEYS[0]]);
    expect(await inboxes.beginBuild(user, 'builder2', BASIS, 0)).toMatchObject({
      replaced: { keys: packKeys([KEYS[0]]), floor: MIN_KEY, basis: BASIS },
    });
    await inboxes.push([user], KEYS[2]);
    expect(await inboxes.beginBuild(user, 'builder3', BASIS, 0)).toBeUndefined();
    await inboxes.renew(user);
    expect([await read(inboxes, user), await inboxes.exist([user])]).toEqual([undefined, [true]]);
    await inboxes.finishBuild(user, 'builder2', { keys: [KEYS[1]], floor: MIN_KEY });
    expect(await read(inboxes, user)).toMatchObject({ keys: [KEYS[2], KEYS[1]], floor: MIN_KEY, basis: BASIS });
  });

  test('a builder finishes only its own inbox: not one taken over, finished or dropped', async () => {
    const inboxes = open();
    const { user } = freshIds();
    const finish = (token, key) => inboxes.finishBuild(user, token, { keys: [key], floor: MIN_KEY });
    await inboxes.beginBuild(user, 'builder1', BASIS, 0);
    expect(await inboxes.beginBuild(user, 'builder2', OTHER_BASIS, 0)).toEqual({ replaced: undefined });
    await finish('builder1', KEYS[1]);
    expect(await read(inboxes, user)).toBeUndefined();
    await finish('builder2', KEYS[2]);
    await finish('builder2', KEYS[3]);
    expect(await read(inboxes, user)).toMatchObject({ keys: [KEYS[2]], basis: OTHER_BASIS });

    await inboxes.beginBuild(user, 'builder3', BASIS, 0);
    await inboxes.drop(user);
    await finish('builder3', KEYS[3]);
    expect(await inboxes.exist([user])).toEqual([false]);
  });

  test('an inbox expires unless it is renewed, however much is pushed to it or removed', async () => {
    const inboxes = open({ ttlMs: 1000 });
    const { renewed, unread } = freshIds();
    await build(inboxes, renewed, [KEYS[0]]);
    await build(inboxes, unread);
    const { renewedAt } = await read(inboxes, renewed);
    const tick = async () => {
      const key = newKey();
      await Promise.all([inboxes.renew(renewed), inboxes.push([unread], key)]);
      await inboxes.remove([unread], key);
      return inboxes.exist([renewed, unread]);
    };
    await expect.poll(tick).toEqual([true, false]);
    const inbox = await read(inboxes, renewed);
    expect(inbox).toMatchObject({ keys: [KEYS[0]], basis: BASIS });
    expect(inbox.renewedAt).toBeGreaterThan(renewedAt + 500);
  });
});

test('an inbox of an earlier epoch gives no block, and is not returned to a builder', async () => {
  const inboxes = createRedisInboxes(redis, { cap: 10, ttlMs: 60_000 });
  await build(inboxes, 'stale', KEYS.slice(0, 9).reverse());
  await redis.voidShards([0]);
  expect(await inboxes.takeBlocks(['stale'], Date.now())).toEqual([]);
  expect(await inboxes.beginBuild('stale', 'builder2', OTHER_BASIS, 0)).toEqual({ replaced: undefined });
});

test('a limited read from Redis leaves the rest of a long inbox there', async () => {
  const inboxes = createRedisInboxes(redis, { cap: 300, ttlMs: 60_000 });
  await build(inboxes, 'long', KEYS.toReversed());
  const { keys, isPartial } = await read(inboxes, 'long', 20);
  expect(isPartial).toBe(true);
  expect(keys.length).toBeLessThanOrEqual(20 + MAX_SLACK);
});
