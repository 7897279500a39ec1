// Test projects: cluster

import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startRedis } from '../../../scripts/stack/index.ts';
import { useStores } from '../../host/testing/world.ts';
import { Background } from '../background.ts';
import { createRedisCacheStore } from '../cache/redis.ts';
import { createRedisChangeLog } from '../change-log/redis.ts';
import { newEntryId } from '../journal/journal.ts';
import { createLogger } from '../logger.ts';
import { listFailovers, sendHeartbeat } from './failovers.ts';
import { withRecovery } from './recovery.ts';
import { connectRedis } from './redis.ts';
import { putValues } from './testing/cache-values.ts';

const context = useStores('embedded');

async function connectToPrivateRedis() {
  const server = await startRedis();
  const redis = await connectRedis({ url: server.url, namespace: 'test', timeoutMs: 500 });
  const background = new Background(createLogger('silent'));
  onTestFinished(async () => {
    await background.stop();
    redis.close();
    await server.stop();
  });
  return { server, redis, background };
}

/** A process's view of a Redis that holds one value, which an outage is about to make stale. */
async function start(topic: string) {
  const { server, redis, background } = await connectToPrivateRedis();
  const { journal, switches } = context.stores;
  const scans = vi.spyOn(journal, 'unfinished');
  const ungated = { cache: createRedisCacheStore(redis), log: createRedisChangeLog(redis) };
  const { cache, log } = await withRecovery({ ...ungated, redis, journal, switches, background, topics: [topic] });
  const read = (from = cache) => from.peek(['key']).then(([value]) => value?.toString() ?? 'absent', String);
  await expect.poll(() => putValues(cache, ['key'], 'stale').then(() => read())).toBe('stale');

  server.freeze();
  await expect.poll(() => redis.health.isUp).toBe(false);
  const entryId = newEntryId();
  await journal.record(topic, entryId, Buffer.from('a write that Redis missed'));
  scans.mockClear();
  server.thaw();
  await expect.poll(() => scans.mock.calls.length).toBeGreaterThan(2);
  expect(await read(ungated.cache)).toBe('stale');
  return { server, cache, log, read, announce: () => journal.markAnnounced(topic, entryId) };
}

test('a Redis that comes back with its data takes writes at once, and reads only when they have caught up', async () => {
  const { cache, log, read, announce } = await start('caught_up');
  expect(await read()).toMatch('Redis is unavailable');
  await expect(cache.lookUp(['key'], 'the-word', 0)).rejects.toThrow('Redis is unavailable');
  await expect(log.fetch(undefined)).rejects.toThrow('Redis is unavailable');
  await cache.delete(['key']);
  await announce();
  await expect.poll(() => read()).toBe('absent');
});

test('an outage is not recorded as a failover, and a new server id is', async () => {
  const { server, read, announce } = await start('new_id');
  const { switches } = context.stores;
  await announce();
  await expect.poll(() => read()).toBe('stale');
  expect(await listFailovers(switches)).toEqual([]);

  const client = new Redis(server.url);
  onTestFinished(() => client.disconnect());
  const timeMs = Date.now();
  // Promotion gives the server a new replication id. It names itself as its primary, so it contacts no other.
  await client
    .multi()
    .replicaof('127.0.0.1', Number(new URL(server.url).port))
    .replicaof('NO', 'ONE')
    .exec();
  await expect
    .poll(() => listFailovers(switches))
    .toContainEqual(expect.toSatisfy(({ startMs, endMs }) => startMs < timeMs && timeMs < endMs));
});

test('a process that died on a replaced primary is recorded as a failover, and the shard is invalidated', async () => {
  const { redis, background } = await connectToPrivateRedis();
  const { journal, switches } = context.stores;
  const [cache, log] = [createRedisCacheStore(redis), createRedisChangeLog(redis)];
  const startProcess = () => withRecovery({ cache, log, redis, journal, switches, background, topics: [] });
  const now = Date.now.bind(Date);
  const advanceClock = (ms) => vi.spyOn(Date, 'now').mockImplementation(() => now() + ms);
  onTestFinished(() => void vi.restoreAllMocks());
  const readValue = async () => (await cache.peek(['key']))[0]?.toString();

  // This one died long before the new primary was first used, so it cannot have written to the old one since.
  advanceClock(-600_000);
  await sendHeartbeat(switches, 'early', ['old-id'], async () => {});
  advanceClock(1_000_000);
  await putValues(cache, ['key'], 'stale');
  await startProcess();
  expect(await readValue()).toBe('stale');

  // A process that is still on the old primary leaves the heartbeats of the new one alone.
  advanceClock(1_200_000);
  const invalidate = vi.fn();
  await sendHeartbeat(switches, 'late', ['old-id'], invalidate);
  expect(invalidate).not.toHaveBeenCalled();

  advanceClock(1_300_000);
  const deathMs = Date.now();
  await sendHeartbeat(switches, 'late', ['old-id'], async () => {});
  await startProcess();
  expect(await readValue()).toBe('stale');
  advanceClock(1_400_000);
  await startProcess();
  await expect.poll(readValue).toBeUndefined();
  expect(await listFailovers(switches)).toContainEqual(
    expect.toSatisfy(({ startMs, endMs }) => startMs < deathMs - 300_000 && deathMs < endMs),
  );
});

test('if they do not catch up, all that it holds is voided before it is read again', async () => {
  const { read } = await start('stuck');
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 120_000);
  const seen = new Set();
  await expect.poll(async () => seen.add(await read()).has('absent')).toBe(true);
  expect(seen).not.toContain('stale');
});
