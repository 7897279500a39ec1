// Test projects: cluster
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { askRedis, type PrivateServer, startRedis } from '../../../scripts/stack/index.ts';
import { waitUntilInSync } from '../../../scripts/stack/redis-group.ts';
import { createRedisCacheStore } from '../cache/redis.ts';
import { connectRedis } from './redis.ts';
import { putValues, readValues } from './testing/cache-values.ts';

let server: PrivateServer;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

async function connectCache(namespace: string) {
  const redis = await connectRedis({ url: server.url, namespace });
  onTestFinished(redis.close);
  return { redis, cache: createRedisCacheStore(redis) };
}

test('invalidated values stay absent after Redis evicts the epoch key', async () => {
  const { redis, cache } = await connectCache('eviction');
  const keys = Array.from({ length: 2000 }, (_, index) => `key-${index}`);
  await putValues(cache, keys, 'stale');
  expect(await readValues(cache, keys)).toHaveLength(keys.length);
  await redis.voidShards([0]);
  // The health probe would recreate the epoch key before the test can observe that it is missing.
  redis.close();

  // Only the epoch key has a TTL, so volatile-random evicts it and keeps the values.
  const persistAll = "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PERSIST', key) end";
  await askRedis(server.url, 'eval', persistAll, 0);
  await askRedis(server.url, 'expire', 'eviction:epoch', 300);
  await askRedis(server.url, 'config', 'set', 'maxmemory-policy', 'volatile-random', 'maxmemory', 1);
  await expect.poll(() => askRedis(server.url, 'info', 'stats')).toMatch(/^evicted_keys:1\r/m);
  await askRedis(server.url, 'config', 'set', 'maxmemory', 0);
  expect(await askRedis(server.url, 'exists', 'eviction:epoch')).toBe(0);
  expect(await askRedis(server.url, 'dbsize')).toBe(keys.length);

  expect(await readValues((await connectCache('eviction')).cache, keys)).toEqual([]);
});

test('a connected client does not trust invalidated values when the epoch key is missing', async () => {
  const { redis, cache } = await connectCache('missing');
  await putValues(cache, ['key'], 'stale');
  await redis.voidShards([0]);
  await askRedis(server.url, 'del', 'missing:epoch');
  expect(await readValues(cache, ['key'])).toEqual([]);
  expect(await cache.lookUp(['key'], 'token-02', 0)).toEqual([{ value: undefined, leased: true }]);
  await putValues(cache, ['other'], 'current');
  expect(await readValues(cache, ['key', 'other'])).toEqual(['current']);
});

test('a new client keeps the values of the other clients', async () => {
  await putValues((await connectCache('shared')).cache, ['key'], 'current');
  expect(await readValues((await connectCache('shared')).cache, ['key'])).toEqual(['current']);
});

test('values that storage format 1 wrote count as absent', async () => {
  // Format 1 prefixes the epoch with the start of the replication id.
  const [, serverId] = /master_replid:(.{8})/.exec(String(await askRedis(server.url, 'info', 'replication')));
  await askRedis(server.url, 'mset', 'format:epoch', `${serverId}epoch-01`, 'format:cache:key', 'epoch-01--------vold');
  expect(await readValues((await connectCache('format')).cache, ['key'])).toEqual([]);
});

test('a rollback that keeps the connection open, as a failover behind a proxy does, returns no stale value', async () => {
  const replica = await startRedis();
  onTestFinished(replica.stop);
  await askRedis(replica.url, 'replicaof', '127.0.0.1', server.ports[0]);
  await waitUntilInSync(replica);
  const { redis, cache } = await connectCache('rollback');
  await putValues(cache, ['key'], 'stale');
  await expect.poll(() => askRedis(replica.url, 'strlen', 'rollback:cache:key')).toBeGreaterThan(17);
  await askRedis(replica.url, 'replicaof', 'no', 'one');
  await cache.delete(['key']);

  // Without the periodic probe, only the check of each reply can detect the rollback.
  redis.health.stop();
  await askRedis(server.url, 'replicaof', '127.0.0.1', replica.ports[0]);
  await waitUntilInSync(server);
  await askRedis(server.url, 'replicaof', 'no', 'one');
  expect(await askRedis(server.url, 'get', 'rollback:cache:key')).toContain('stale');
  await expect(readValues(cache, ['key'])).rejects.toThrow('Redis is unavailable');
  await redis.health.probe();
  expect(await readValues(cache, ['key'])).toEqual([]);
});
