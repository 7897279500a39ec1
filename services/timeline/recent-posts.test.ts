// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { idsOf } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { runInThePast, useWorld } from '../host/testing/world.ts';

describe.each(DEPLOYMENTS)('a first page with more recent posts than the inbox holds, %s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_INBOX_CAP: '10', FEEDMESH_SHADOW_EVERY: '0', FEEDMESH_WARM_RATE: '0' });

  test('reads no lower tier once the process has followed the log for that time, and a poll repeats nothing', async () => {
    const { author } = freshIds();
    const reader = await world.createWarmReader(author);
    const longRunning = await runInThePast(async () => {
      const replica = world.replica();
      await replica.firstPage(reader);
      return replica;
    }, 100_000);
    await world.api.postMany(author, 40);
    await world.settle();

    const readBlocks = vi.spyOn(world.stores.timelines, 'readBlocks');
    const pages = [await longRunning.timeline.getHomeTimeline({ userId: reader, pageSize: 5 })];
    expect(readBlocks).not.toHaveBeenCalled();
    pages.push(await world.replica().timeline.getHomeTimeline({ userId: reader, pageSize: 5 }));
    expect(readBlocks).toHaveBeenCalled();

    const newPostIds = await world.api.postMany(author, 1);
    for (const { newerPageToken: pageToken } of pages)
      expect(idsOf(await world.api.timeline.getHomeTimeline({ userId: reader, pageToken }))).toEqual(newPostIds);
  });
});
