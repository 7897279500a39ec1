// Test projects: cluster
import { AsyncLocalStorage } from 'node:async_hooks';
import { create, fromBinary } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { describe, expect, test, vi } from 'vitest';
import { TimelineService } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { startRoles } from '../host/roles.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { useWorld } from '../host/testing/world.ts';
import { Background } from '../platform/background.ts';
import { createLogger } from '../platform/logger.ts';

describe.each(DEPLOYMENTS)('the cost of a home page, %s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_SHADOW_EVERY: '0', FEEDMESH_WARM_RATE: '0' });

  test('with nothing in the process: 3 Redis round trips, no call or query, and no decoding', async ({
    onTestFinished,
  }) => {
    const { reader, first, second, liker } = freshIds();
    for (const authorId of [first, second]) await world.api.follow(reader, authorId);
    await world.api.postMany(first, 12);
    const [postId] = await world.api.postMany(second, 12);
    for (const userId of [reader, liker]) await world.api.interaction.like({ userId, postId });
    await world.settle();
    // Fills Redis. A new replica loads everything, whatever `world.api` holds in its process.
    await world.replica().firstPage(reader);
    await world.settle();

    // A process with empty caches, which has caught up with the change log.
    const background = new Background(createLogger('silent'));
    onTestFinished(() => background.stop());
    const roles = ['publish', 'graph', 'interaction', 'timeline'];
    const { routes } = startRoles({ ...world.stores, background }, { ...world.storage.settings, roles });
    const { method, handle } = routes.find((route) => route.method === TimelineService.method.getHomeTimeline);
    const readPage = (userId) => handle(create(method.input, { userId }), { abandoned: false });
    await readPage(freshIds().otherReader);
    await background.idle();
    const pageContext = new AsyncLocalStorage();
    const calls = [];
    for (const route of routes.filter((route) => 'handle' in route)) {
      const handleCall = route.handle;
      route.handle = (...args) => {
        if (pageContext.getStore()) calls.push(route.method.name);
        return handleCall(...args);
      };
    }
    for (const name of Object.keys(world.stores.timelines)) {
      const query = world.stores.timelines[name];
      vi.spyOn(world.stores.timelines, name).mockImplementation((...args) => {
        if (pageContext.getStore()) calls.push(name);
        return query(...args);
      });
    }
    // A request's depth is one more than that of the deepest request that had completed when it was sent.
    let depth = 0;
    for (const [store, name] of [
      [world.stores.cache, 'peek'],
      [world.stores.cache, 'lookUp'],
      [world.stores.inboxes, 'read'],
    ]) {
      const send = store[name];
      vi.spyOn(store, name).mockImplementation(async (...args) => {
        const requestDepth = depth + 1;
        const isOfPage = pageContext.getStore() || JSON.stringify(args).includes(reader);
        const reply = await send(...args);
        if (isOfPage) depth = Math.max(depth, requestDepth);
        return reply;
      });
    }
    const { tag } = BinaryReader.prototype;
    let decodedFieldCount = 0;
    vi.spyOn(BinaryReader.prototype, 'tag').mockImplementation(function () {
      if (pageContext.getStore()) decodedFieldCount++;
      return tag.call(this);
    });

    const reply = await pageContext.run(true, () => readPage(reader));
    expect({ depth, calls, decodedFieldCount }).toEqual({ depth: 3, calls: [], decodedFieldCount: 0 });
    const { items } = pageContext.run(true, () => fromBinary(method.output, reply));
    expect(decodedFieldCount).toBeGreaterThan(0);
    expect(items).toHaveLength(20);
    expect(items[0]).toMatchObject({ post: { id: postId }, counts: { likes: 2 }, viewer: { liked: true } });
  });
});
