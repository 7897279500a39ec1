// Test projects: embedded, cluster

import { describe, expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../host/server.ts';
import { closeStores, openStores } from '../../host/stores.ts';
import { localApi } from '../../host/testing/api.ts';
import { API_KEY, createStorage, DEPLOYMENTS } from '../../host/testing/deployment.ts';
import { CacheName } from '../../model/cache-names.ts';
import { keyHex } from '../../model/key.ts';
import { Background } from '../../platform/background.ts';
import { storeKeyOf } from '../../platform/cache/shared-cache.ts';
import { createLogger } from '../../platform/logger.ts';
import { stampAbove } from '../../platform/stamp.ts';
import { targetOf } from '../reaction-edges.ts';

const logger = createLogger('silent');

async function corrupt(settings, likesByPost) {
  const stores = await openStores(settings, new Background(logger));
  const { reactions } = stores.interactions;
  for (const [postId, size] of Object.entries(likesByPost)) {
    const [{ claim }] = await stores.posts.lookUpIds([postId]);
    const [count] = await reactions.lastSegments([targetOf(claim.key, 'like')]);
    await reactions.storeCounts([{ ...count, size, stamp: stampAbove(count.stamp) }]);
    await stores.cache.delete([storeKeyOf(CacheName.counts, keyHex(claim.key))]);
  }
  await closeStores(stores);
}

describe.each(DEPLOYMENTS)('%s', (kind) => {
  test('the audit mends saved counts that are wrong, and shows the drift at /metrics to holders of the key', async () => {
    const storage = await createStorage(kind, { FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0' });
    let server = await startServer(storage.settings, logger);
    onTestFinished(() => server.stop().then(storage.remove));
    const postIds = ['high', 'low', 'right'];
    const likes = async () =>
      (await localApi(server.routes).publish.batchGetPosts({ postIds })).items.map(({ counts }) => counts.likes);
    const scrape = (headers) => fetch(`http://127.0.0.1:${server.httpPort}/metrics`, { headers });
    const metric = async (name) => {
      const text = await (await scrape({ authorization: `Bearer ${API_KEY}` })).text();
      return Number(new RegExp(`^${name} (\\d+)$`, 'm').exec(text)?.[1]);
    };

    const api = localApi(server.routes);
    for (const postId of postIds) {
      await api.post('author', { postId });
      for (const userId of ['a', 'b', 'c']) await api.interaction.like({ userId, postId });
    }
    await api.settle();
    await server.stop();
    await corrupt(storage.settings, { high: 10, low: 1 });

    // The audit gives a suspect the time of two saves, in which the wrong counts get into every cache.
    server = await startServer({ ...storage.settings, countAuditMs: 300, countSaveMs: 1000 }, logger);
    expect(await likes()).toEqual([10, 1, 3]);
    await expect.poll(likes).toEqual([3, 3, 3]);
    await expect.poll(() => metric('feedmesh_count_drift_total')).toBe(7 + 2);
    expect(await metric('feedmesh_count_drifted_segments_total')).toBe(2);
    expect(await metric('feedmesh_count_audited_segments_total')).toBeGreaterThanOrEqual(postIds.length);

    for (const headers of [{}, { authorization: 'Bearer wrong' }]) {
      const refused = await scrape(headers);
      expect(refused.status).toBe(401);
      expect(await refused.text()).not.toContain('feedmesh_count');
    }
  });
});
