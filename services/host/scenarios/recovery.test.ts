// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { BulkQueue, Topic } from '../../model/events.ts';
import { GRACE_MS } from '../../platform/journal/journal.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { itemsOf } from '../testing/steps.ts';
import { useWorld } from '../testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_COUNT_SAVE_MS: '200' });

  test('a log that was out of reach is not taken for unbroken', async () => {
    const { reader, author } = freshIds();
    await world.api.follow(reader, author);
    await world.api.walk(reader);
    await world.settle();
    // Appends keep failing, as if the relay had not got to this post yet.
    fail(world.stores.log, 'append');
    const restore = fail(world.stores.log, 'fetch');
    const post = await world.api.post(author);
    expect(await world.api.walk(reader)).toEqual([post]);
    restore();
    expect(await world.api.walk(reader)).toEqual([post]);
  });

  test('a slow write is announced even if the relay finished its entry first', async () => {
    const { reader, author } = freshIds();
    await world.api.follow(reader, author);
    const post = await world.api.post(author);
    await world.settle();
    const row = hold(world.stores.graph.follows, 'addOutgoing');
    const unfollowing = world.api.unfollow(reader, author);
    await row.reached;
    await world.settle();
    expect(await world.api.walk(reader)).toEqual([post]);

    const restore = fail(world.stores.log, 'append');
    row.release();
    await unfollowing;
    restore();
    await world.settle();
    expect(await world.api.walk(reader)).toEqual([]);
  });

  test('a job for a post that is delivered already pushes nothing', async () => {
    const { author } = freshIds();
    const { bus, inboxes, journal } = world.stores;
    const publish = vi.spyOn(bus, 'publish');
    await world.api.post(author);
    await world.settle();
    const [queue, job] = publish.mock.calls.find(([name]) => name === 'inbox_small');
    const [push, isFinished] = [vi.spyOn(inboxes, 'push'), vi.spyOn(journal, 'isFinished')];
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + GRACE_MS, shouldAdvanceTime: true });
    await bus.publish(queue, job);
    await expect.poll(() => bus.backlog(queue)).toBe(0);
    expect(isFinished).toHaveBeenCalledWith(Topic.posts, expect.anything());
    expect(push).not.toHaveBeenCalled();
  });

  test('counts are saved while the caches are out of reach', async () => {
    const { author, fan } = freshIds();
    const postId = await world.api.post(author);
    await world.settle();
    for (const method of ['lookUp', 'delete', 'add']) fail(world.stores.cache, method);
    for (const method of ['append', 'fetch']) fail(world.stores.log, method);
    await world.api.interaction.like({ userId: fan, postId });
    await world.api.follow(fan, author);
    await expect.poll(async () => (await world.api.publish.getPost({ postId })).item.counts.likes).toBe(1);
    await expect.poll(async () => (await world.api.graph.getFollowCounts({ userId: author })).followers).toBe(1);
  });

  test('an erasure removes the comments on its posts even if their clean-up is lost', async () => {
    const { leaver, other } = freshIds();
    const { reactions, comments } = world.stores.interactions;
    const postIds = await world.api.postMany(leaver, 2);
    const created = postIds.map((postId) => world.api.interaction.createComment({ userId: other, postId, text: 'hi' }));
    const ids = (await Promise.all(created)).map(({ comment }) => comment.id);
    const kept = await world.api.post(other);
    fail(world.stores.bus, 'publish', (queue) => queue === BulkQueue.reactions);
    await world.api.admin.eraseUser({ userId: leaver });
    await world.settle();
    expect(await comments.get(ids)).toEqual([undefined, undefined]);

    await world.api.interaction.unlike({ userId: leaver, postId: kept });
    await world.api.unfollow(leaver, other);
    expect([
      await itemsOf(reactions.scanOutgoing(`r${leaver}`)),
      await itemsOf(world.stores.graph.follows.scanOutgoing(leaver)),
    ]).toEqual([[], []]);
  });

  test("a deleted post's comments are removed even if the bus loses the clean-up job", async () => {
    const { author, other } = freshIds();
    const { bus, interactions } = world.stores;
    const postId = await world.api.post(author);
    const { comment } = await world.api.interaction.createComment({ userId: other, postId, text: 'text' });
    const restore = fail(bus, 'publish', (queue) => queue === BulkQueue.reactions);
    await world.api.publish.deletePost({ authorId: author, postId });
    await world.settle();
    expect(await interactions.comments.get([comment.id])).toMatchObject([{ text: 'text' }]);
    restore();
    await expect.poll(() => interactions.comments.get([comment.id])).toEqual([undefined]);
  });

  test('being blocked adds nothing to what an account reads', async () => {
    const { blocker, blocked } = freshIds();
    await world.api.graph.block({ userId: blocker, targetId: blocked });
    expect(await itemsOf(world.stores.graph.follows.scanOutgoing(blocked))).toEqual([]);
  });

  // Last, as the journal's checkpoints stay ahead of the clock.
  test('the relay does not queue a waiting post again', async () => {
    const { bus } = world.stores;
    await world.api.admin.pauseDelivery({});
    const publish = vi.spyOn(bus, 'publish');
    await world.api.post(freshIds().author);
    await world.stores.background.idle();
    const sweeps = vi.spyOn(bus, 'oldest');
    const countSweeps = () => sweeps.mock.calls.filter(([queue]) => queue === 'inbox_small').length;
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 125_000, shouldAdvanceTime: true });
    await expect.poll(countSweeps).toBeGreaterThan(1);
    expect(publish.mock.calls.filter(([queue]) => queue === 'inbox_small')).toHaveLength(1);
  });
});
