// Test projects: cluster
import { expect, onTestFinished, test } from 'vitest';
import { askRedis } from '../../../scripts/stack/index.ts';
import { startSlotMigration } from '../../../scripts/stack/redis-slot-migration.ts';
import { createRedisCacheStore } from '../cache/redis.ts';
import { createRedisChangeLog } from '../change-log/redis.ts';
import { connectRedis } from './redis.ts';
import { slotOf, tagOf } from './shards.ts';
import { putValues, readValues } from './testing/cache-values.ts';
import { startClusterNodes } from './testing/cluster-nodes.ts';

test('scripts, deletes and the change log stay correct at each step of a slot migration to a new node', async () => {
  const nodes = await startClusterNodes(2);
  const redis = await connectRedis({ url: nodes[0].url, mode: 'cluster', namespace: 'test' });
  onTestFinished(redis.close);
  const [cache, log] = [createRedisCacheStore(redis), createRedisChangeLog(redis)];
  const logKey = redis.key('log', 'changes');
  const keys = Array.from({ length: 500 }, (_, index) => `key-${index}`);
  const [kept, moved, unmoved, missing] = keys.filter((key) => tagOf(key) === tagOf('changes'));
  await putValues(cache, [kept, moved, unmoved], 'value');
  const { position } = await log.fetch(undefined);

  // All keys are on the source.
  const migration = await startSlotMigration(nodes, slotOf(logKey));
  expect(await readValues(cache, [kept, moved])).toEqual(['value', 'value']);
  await log.append(Buffer.from('first'));
  expect((await log.fetch(position)).entries.map(String)).toEqual(['first']);

  // Both nodes have some keys.
  await migration.moveKeys((key) => key === redis.key('cache', moved) || key === logKey);
  await cache.delete([moved, unmoved, missing]);
  await log.append(Buffer.from('second'));
  const keysByNode = await Promise.all(nodes.map(({ url }) => askRedis<string[]>(url, 'keys', 'test:[cl]*')));
  expect(keysByNode).toEqual([[redis.key('cache', kept)], []]);
  expect(await readValues(cache, [kept])).toEqual(['value']);
  expect(redis.health).toMatchObject({ isUp: true, outages: 0 });

  // All keys are on the target, which is reached through ASK.
  await migration.moveKeys();
  await expect
    .poll(() => putValues(cache, [kept], 'on the target').then(() => readValues(cache, [kept])))
    .toEqual(['on the target']);

  await migration.finish();
  await expect.poll(() => putValues(cache, [missing], 'new').then(() => readValues(cache, [missing]))).toEqual(['new']);
  expect(await readValues(cache, [kept, moved, unmoved])).toEqual(['on the target']);
  expect((await log.fetch(position)).entries).toBeUndefined();
  expect(redis.serverOf(logKey)).toBe(`127.0.0.1:${nodes[1].ports[0]}`);
});
