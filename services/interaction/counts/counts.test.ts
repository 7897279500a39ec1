// Test projects: embedded, cluster
import { afterEach, describe, expect, test, vi } from 'vitest';
import { startRoles } from '../../host/roles.ts';
import { localApi, walkPages } from '../../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { fail, hold, releaseAll } from '../../host/testing/hold.ts';
import { useWorld } from '../../host/testing/world.ts';
import { Background } from '../../platform/background.ts';
import { createLogger } from '../../platform/logger.ts';
import { targetOf } from '../reaction-edges.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  // No timer and no sweep saves a count here, unless a test starts a replica that has one.
  const world = useWorld(kind, { FEEDMESH_COUNT_SAVE_MS: '60000', FEEDMESH_SWEEP_INTERVAL_MS: '600000' });
  afterEach(async () => {
    releaseAll();
    vi.restoreAllMocks();
    await world.settle();
  });

  async function newPost() {
    const postId = await world.api.post(freshIds().author);
    const [{ claim }] = await world.stores.posts.lookUpIds([postId]);
    const targetId = targetOf(claim.key, 'like');
    const { reactions } = world.stores.interactions;
    return {
      postId,
      targetId,
      /** Returns the new likers. */
      async like(count, api = world.api) {
        const users = Array.from({ length: count }, () => freshIds().fan);
        await Promise.all(users.map((userId) => api.interaction.like({ userId, postId })));
        return users;
      },
      shown: async (api = world.api) => (await api.publish.getPost({ postId })).item.counts.likes,
      saved: async () => (await reactions.totals([targetId]))[0],
      async segmentSizes() {
        const [last] = await reactions.lastSegments([targetId]);
        return reactions.countRows(Array.from({ length: last.segment + 1 }, (_, segment) => ({ targetId, segment })));
      },
    };
  }

  // First, as the counter's threshold is on the changes to all posts.
  test('is saved at the 1,000th change, and those cost the shared cache few writes', async () => {
    const post = await newPost();
    const adds = vi.spyOn(world.stores.cache, 'add');
    await post.like(999);
    await expect.poll(() => post.shown()).toBe(999);
    expect(await post.saved()).toBe(0);
    expect(adds.mock.calls.length).toBeLessThan(20);
    await post.like(1);
    await expect.poll(post.saved).toBe(1000);
    await expect.poll(() => post.shown()).toBe(1000);
  });

  test('a count is live before it is saved, within a second on a warm replica, up and down', async () => {
    const post = await newPost();
    const replica = world.replica();
    expect(await post.shown(replica)).toBe(0);
    const [userId] = await post.like(3);
    await expect.poll(() => post.shown(replica), { timeout: 1000 }).toBe(3);
    await world.api.interaction.like({ userId, postId: post.postId });
    for (const _ of [1, 2]) await world.api.interaction.unlike({ userId, postId: post.postId });
    await expect.poll(() => post.shown(replica), { timeout: 1000 }).toBe(2);
    expect(await post.saved()).toBe(0);
  });

  test("two replicas' unsaved changes add up, on a post that nobody has read yet", async () => {
    const post = await newPost();
    await Promise.all([post.like(2), post.like(3, world.replica())]);
    await expect.poll(() => post.shown()).toBe(5);
    expect(await post.saved()).toBe(0);
  });

  test('a warm read asks no store for its counts', async () => {
    const post = await newPost();
    await post.like(2);
    await world.settle();
    await post.shown();
    const spies = [vi.spyOn(world.stores.cache, 'lookUp'), vi.spyOn(world.stores.interactions.reactions, 'totals')];
    expect(await post.shown()).toBe(2);
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });

  test('is saved when its time is up', async () => {
    const post = await newPost();
    await post.like(2, world.replica({ countSaveMs: 200 }));
    await expect.poll(post.saved).toBe(2);
  });

  test('a flush of the caches falls back to the saved count, and the next save makes it exact', async () => {
    const post = await newPost();
    const replica = world.replica();
    const [userId] = await post.like(3);
    await world.settle();
    await post.like(2);
    await expect.poll(() => post.shown(replica)).toBe(5);
    await world.flushCaches();
    expect(await post.shown(replica)).toBe(3);
    await post.like(4);
    await world.api.interaction.unlike({ userId, postId: post.postId });
    await world.settle();
    expect([await post.shown(replica), await post.saved()]).toEqual([8, 8]);
  });

  test('changes that a stopped process had not saved are counted by the next', async () => {
    const post = await newPost();
    const background = new Background(createLogger('silent'));
    const settings = { ...world.storage.settings, roles: ['publish', 'graph', 'interaction'] };
    await post.like(3, localApi(startRoles({ ...world.stores, background }, settings).routes));
    await background.stop();
    await world.flushCaches();
    expect(await post.shown()).toBe(0);
    world.replica({ countSaveMs: 100 });
    await expect.poll(() => post.shown()).toBe(3);
    expect(await post.saved()).toBe(3);
  });

  test('a segment that cannot be counted holds up no other, and is counted later', async () => {
    const [failing, other] = [await newPost(), await newPost()];
    const { reactions } = world.stores.interactions;
    const isFailing = (segments) => segments.some(({ targetId }) => targetId === failing.targetId);
    const restoreStore = fail(reactions, 'countRows', isFailing);
    const api = world.replica({ countSaveMs: 100 });
    await Promise.all([failing.like(1, api), other.like(2, api)]);
    await expect.poll(other.saved).toBe(2);
    expect(await failing.saved()).toBe(0);
    restoreStore();
    await expect.poll(failing.saved).toBe(1);
  });

  test('a save that cannot reach the cache is not repeated, and resets the live count once it can', async () => {
    const post = await newPost();
    const { cache, interactions } = world.stores;
    expect(await post.shown()).toBe(0);
    const restoreAdd = fail(cache, 'add');
    await post.like(2);
    await world.stores.background.idle();
    restoreAdd();
    const restoreDelete = fail(cache, 'delete', (keys) => keys.some((key) => key.startsWith('counts:')));
    const append = vi.spyOn(world.stores.events, 'append');
    const storeCounts = vi.spyOn(interactions.reactions, 'storeCounts');
    await world.api.settle();
    expect([await post.shown(), await post.saved()]).toEqual([0, 2]);
    expect([storeCounts.mock.calls.flat(2).length, append.mock.calls.length]).toEqual([1, 0]);
    restoreDelete();
    await expect.poll(() => post.shown()).toBe(2);
  });

  test('a save that fails is tried again by its own process', async () => {
    const post = await newPost();
    const { reactions } = world.stores.interactions;
    const mend = fail(reactions, 'storeCounts');
    await post.like(2, world.replica({ countSaveMs: 100 }));
    await expect.poll(() => reactions.storeCounts).toHaveBeenCalled();
    mend();
    await expect.poll(post.saved).toBe(2);
  });

  test.each([
    ['countRows', 'after'],
    ['storeCounts', 'before'],
  ])('an old save that lands late, held at %s, does not replace a newer count', async (step, at) => {
    const post = await newPost();
    const { reactions } = world.stores.interactions;
    const landed = hold(reactions, 'storeCounts', { at: 'after', when: ([count]) => count?.size === 1 });
    const late = hold(reactions, step, { at, when: ([segment]) => segment?.targetId === post.targetId });
    await post.like(1, world.replica({ countSaveMs: 100 }));
    await late.reached;
    const replica = world.replica();
    await post.like(2, replica);
    // WaitForDelivery runs the replica's counter without the lease, which the held one has.
    await replica.settle();
    expect(await post.saved()).toBe(3);
    late.release();
    await landed.reached;
    expect(await post.saved()).toBe(3);
    landed.release();
    await world.settle();
    expect([await post.shown(), await post.saved()]).toEqual([3, 3]);
  });

  test('a delta that reaches the live count after a save is corrected by the next save', async () => {
    const post = await newPost();
    const update = hold(world.stores.cache, 'add');
    await post.like(1);
    await update.reached;
    await post.like(1, world.replica({ countSaveMs: 100 }));
    await expect.poll(post.saved).toBe(2);
    await post.shown();
    update.release();
    await world.settle();
    expect(await post.shown(world.replica())).toBe(2);
  });

  test('a load of the saved count that a save overtook is not kept', async () => {
    const post = await newPost();
    const replica = world.replica();
    const load = hold(world.stores.interactions.reactions, 'totals', { at: 'after' });
    const early = post.shown(replica);
    await load.reached;
    await post.like(2);
    await world.api.settle();
    load.release();
    await early;
    await world.settle();
    for (const api of [replica, world.replica()]) expect(await post.shown(api)).toBe(2);
  });

  test('likes fill bounded segments, which are listed and counted as one', async () => {
    const post = await newPost();
    const api = world.replica({ segmentSize: 4 });
    const likers = [];
    for (const count of [3, 3, 7]) {
      likers.push(...(await post.like(count, api)));
      await world.settle();
    }
    expect(await post.segmentSizes()).toEqual([4, 4, 4, 1]);
    await api.interaction.unlike({ userId: likers.shift(), postId: post.postId });
    await api.interaction.like({ userId: likers[0], postId: post.postId });
    await world.settle();
    expect(await post.segmentSizes()).toEqual([3, 4, 4, 1]);
    expect(await post.shown()).toBe(12);
    const pages = await walkPages((pageToken) =>
      api.interaction.listLikers({ postId: post.postId, pageSize: 5, pageToken }),
    );
    expect(pages.flatMap(({ users }) => users.map(({ userId }) => userId)).sort()).toEqual(likers.sort());
  });

  test('a segment takes about 2,000 likes, though the setting allows followers more', async () => {
    const post = await newPost();
    for (const count of [2000, 10]) {
      await post.like(count);
      await world.settle();
    }
    expect(await post.segmentSizes()).toEqual([2000, 10]);
  });
});
