// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PostStatus } from '../../../gen/feedmesh/v1/post_pb.ts';
import { Index, Source, targetOf } from '../../interaction/reaction-edges.ts';
import { BulkQueue } from '../../model/events.ts';
import { unpackKeys } from '../../model/key.ts';
import { getReaction, REACTION_KINDS } from '../../model/reaction-kinds.ts';
import { newest } from '../../model/slice.ts';
import { incomingOf, pendingOf } from '../../platform/edges/scan.ts';
import { isLive } from '../../platform/edges/versions.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import { startRoles } from '../roles.ts';
import { closeStores } from '../stores.ts';
import { idsOf, localApi, walkPages } from '../testing/api.ts';
import { createStorage, DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { itemsOf } from '../testing/steps.ts';
import { openTestStores, useWorld } from '../testing/world.ts';

const rowsOf = async (listing) => (await listing(undefined, 1000)).entries;
const keyOf = async ({ posts }, postId) => (await posts.lookUpIds([postId]))[0].claim.key;

async function reactInEveryWay(api, userId, postId) {
  for (const react of [api.interaction.like, api.interaction.bookmark, api.publish.repost])
    await react({ userId, postId });
  await api.interaction.recordView({ userId, postId, completed: true });
  return (await api.interaction.createComment({ userId, postId, text: 'text' })).comment.id;
}

/** Two friends who have reacted to each other's posts, and everything else that the leaver can have. */
async function entangle(api) {
  const { leaver, friend, other, waiting } = freshIds();
  await api.follow(leaver, friend);
  await api.follow(friend, leaver);
  await api.walk(leaver);
  const [kept, gone] = [await api.post(friend), await api.post(leaver)];
  await reactInEveryWay(api, other, kept);
  const commentIds = [await reactInEveryWay(api, leaver, kept), await reactInEveryWay(api, friend, gone)];
  await api.interaction.unbookmark({ userId: leaver, postId: gone });
  await api.graph.updateAccount({ userId: leaver, isPrivate: true });
  await api.follow(waiting, leaver);
  await api.graph.mute({ userId: leaver, targetId: other });
  await api.graph.setList({ userId: leaver, listId: 'list' });
  await api.graph.addListMember({ userId: leaver, listId: 'list', memberId: friend });
  await api.settle();
  return { leaver, friend, other, waiting, kept, gone, commentIds };
}

async function expectHidden(api, { leaver, friend, other, kept, gone }) {
  const query = { viewerId: friend, postId: kept };
  const userIds = (entries) => entries.map(({ userId }) => userId);
  expect(await api.walk(friend)).toEqual([kept]);
  for (const viewerId of [friend, leaver, '']) {
    expect(idsOf(await api.timeline.getUserTimeline({ viewerId, authorId: leaver }))).toEqual([]);
    expect(idsOf(await api.publish.batchGetPosts({ viewerId, postIds: [gone] }))).toEqual([]);
    expect(idsOf(await api.interaction.listLikedPosts({ viewerId, userId: leaver }))).toEqual([]);
  }
  expect(idsOf(await api.interaction.listBookmarks({ userId: friend }))).toEqual([]);
  expect(userIds((await api.interaction.listLikers(query)).users)).toEqual([other]);
  expect(userIds((await api.interaction.listComments(query)).comments)).toEqual([other]);
  for (const list of [api.graph.listFollowers, api.graph.listFollowing])
    expect((await list({ viewerId: friend, userId: friend })).users).toEqual([]);
}

async function expectErased({ api, stores }, scene) {
  const { leaver, friend, waiting, kept, gone, commentIds } = scene;
  await api.settle();
  await expectHidden(api, scene);
  const { item } = await api.publish.getPost({ postId: kept });
  expect(item.counts).toMatchObject({ likes: 1, comments: 1, reposts: 1, bookmarks: 1, views: 1, completions: 1 });
  expect(await api.graph.getFollowCounts({ userId: friend })).toMatchObject({ followers: 0, following: 0 });

  const { reactions, comments } = stores.interactions;
  const { follows } = stores.graph;
  const left = {
    reactions: await itemsOf(reactions.scanOutgoing(Source.reactions + leaver)),
    views: await itemsOf(reactions.scanOutgoing(Source.views + leaver)),
    likeIndex: await rowsOf(incomingOf(reactions, getReaction('like').indexPrefix + leaver)),
    bookmarkIndex: await rowsOf(incomingOf(reactions, getReaction('bookmark').indexPrefix + leaver)),
    commentIndex: await rowsOf(incomingOf(reactions, Index.commentsBy + leaver)),
    follows: (
      await Promise.all([leaver, friend, waiting].map((userId) => itemsOf(follows.scanOutgoing(userId))))
    ).flat(),
    followers: await rowsOf(incomingOf(follows, leaver)),
    requests: await rowsOf(pendingOf(follows, leaver)),
    outbox: (await stores.posts.readOutboxes([leaver], newest(10))).keys,
    posts: (await stores.posts.get([await keyOf(stores, gone)])).filter(Boolean),
    activity: (await stores.timelines.getActiveTimes([leaver])).filter(Boolean),
    coverage: await stores.timelines.coverage(leaver),
    inbox: (await stores.inboxes.exist([leaver])).filter(Boolean),
  };
  expect(Object.entries(left).filter(([, rows]) => rows.length > 0)).toEqual([]);
  await expect.poll(() => comments.get(commentIds)).toEqual([undefined, undefined]);
  const pages = await walkPages((pageToken) => api.admin.export({ userId: leaver, pageToken }));
  expect(pages.flatMap(({ records }) => records.map(({ fact }) => fact.case))).toEqual(['erasedAccount']);
}

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_FANOUT_CHUNK: '2' });
  const countsOf = async (postId) => {
    await world.settle();
    return (await world.api.publish.getPost({ postId })).item.counts;
  };

  describe('deleted accounts do not stay in counts', () => {
    test('the user is hidden at once on a warm replica, may add nothing, and then leaves no rows', async () => {
      const scene = await entangle(world.api);
      const { leaver: userId, friend, kept: postId, gone } = scene;
      const replica = world.replica();
      expect(await replica.walk(friend)).toEqual([gone, postId]);
      expect((await replica.interaction.listLikers({ postId })).users).toHaveLength(2);
      const job = hold(world.stores.bus, 'publish', { all: true, when: (queue) => queue === BulkQueue.erasures });
      await world.api.admin.eraseUser({ userId });
      await expectHidden(replica, scene);
      const writes = [
        () => replica.post(userId),
        () => replica.follow(userId, friend),
        () => replica.publish.repost({ userId, postId }),
        () => replica.interaction.like({ userId, postId }),
        () => replica.interaction.createComment({ userId, postId, text: 'text' }),
      ];
      for (const write of writes) expect((await refusalOf(write())).reason).toBe('ACCOUNT_ERASED');
      expect((await refusalOf(replica.follow(friend, userId))).reason).toBe('ACCOUNT_NOT_FOUND');
      job.release();
      await expectErased(world, scene);
    });

    test('when the server restarts midway', async () => {
      const storage = await createStorage(kind);
      const start = async () => {
        const stores = await openTestStores(storage.settings);
        return { stores, api: localApi(startRoles(stores, storage.settings).routes) };
      };
      let server = await start();
      onTestFinished(() => closeStores(server.stores).then(storage.remove));
      const scene = await entangle(server.api);
      fail(server.stores.posts, 'markIdDeleted');
      await server.api.admin.eraseUser({ userId: scene.leaver });
      await expect.poll(() => server.stores.posts.markIdDeleted).toHaveBeenCalled();
      await closeStores(server.stores);
      server = await start();
      await expectHidden(server.api, scene);
      await expectErased(server, scene);
    });

    test('when the bus loses the job midway, and there are more rows than one step takes', async () => {
      const scene = await entangle(world.api);
      const { leaver } = scene;
      const followees = Array.from({ length: ROWS_A_STEP + 10 }, () => freshIds().followee);
      const records = followees.map((targetId) => ({ fact: { case: 'follow', value: { userId: leaver, targetId } } }));
      await world.api.admin.import({ records });
      const { publish } = world.stores.bus;
      let steps = 0;
      vi.spyOn(world.stores.bus, 'publish').mockImplementation(async (queue, job) =>
        queue === BulkQueue.erasures && ++steps === 4 ? undefined : publish(queue, job),
      );
      await world.api.admin.eraseUser({ userId: leaver });
      await expectErased(world, scene);
      expect(await world.stores.graph.follows.totals(followees)).toEqual(followees.map(() => 0));
    });

    test('a like that was let through just before the erasure is removed later', async () => {
      const { userId, author } = freshIds();
      const postId = await world.api.post(author);
      const slow = hold(world.stores.interactions.reactions, 'lastSegments');
      const liking = world.api.interaction.like({ userId, postId });
      await slow.reached;
      await world.api.admin.eraseUser({ userId });
      await world.settle();
      slow.release();
      await liking;
      expect((await world.api.interaction.listLikers({ postId })).users).toEqual([]);
      // As if the erasure were an hour old.
      await world.stores.switches.set('erased', userId, Date.now() - 3_600_000);
      await expect
        .poll(() => itemsOf(world.stores.interactions.reactions.scanOutgoing(Source.reactions + userId)))
        .toEqual([]);
      expect(await countsOf(postId)).toMatchObject({ likes: 0 });
    });
  });

  test('a comment that is removed, deleted and then erased with its author counts down once', async () => {
    const { author, leaver, stayer } = freshIds();
    const postId = await world.api.post(author);
    const { interaction, admin } = world.api;
    const commentId = (await interaction.createComment({ userId: leaver, postId, text: 'text' })).comment.id;
    await interaction.createComment({ userId: stayer, postId, text: 'text' });
    const steps = [
      () => interaction.deleteComment({ userId: author, commentId }),
      () => interaction.deleteComment({ userId: leaver, commentId }),
      () => admin.eraseUser({ userId: leaver }),
    ];
    for (const step of steps) {
      await step();
      expect(await countsOf(postId)).toMatchObject({ comments: 1 });
    }
    const [left] = await world.stores.interactions.comments.get([commentId]);
    expect(left?.userId).not.toBe(leaver);
  });

  describe('clean-up after a delete', () => {
    async function authorWithReaders(count) {
      const { author } = freshIds();
      const readers = Array.from({ length: count }, () => freshIds().reader);
      for (const reader of readers) await world.api.follow(reader, author);
      for (const reader of readers) await world.api.walk(reader);
      await world.settle();
      return { author, readers };
    }
    /** For each reader, how many entries the inbox has. */
    async function entriesOf(readers) {
      const inboxes = await world.stores.inboxes.read(readers.map((userId) => ({ userId })));
      return inboxes.map(({ keys }) => unpackKeys(keys).length);
    }

    test.each([false, true])("takes the entry out of every follower's inbox (once in review: %s)", async (inReview) => {
      const { author, readers } = await authorWithReaders(5);
      const kept = await world.api.post(author);
      const postId = await world.api.post(author, { inReview });
      await world.api.admin.setPostStatus({ postId, status: PostStatus.PUBLISHED });
      await world.settle();
      expect(Math.min(...(await entriesOf(readers)))).toBeGreaterThan(1);
      await world.api.publish.deletePost({ authorId: author, postId });
      await expect.poll(() => entriesOf(readers)).toEqual(readers.map(() => 1));
      for (const reader of readers) expect(await world.api.walk(reader)).toEqual([kept]);
    });

    test("removes its reactions, however many, and its reposts' entries", async () => {
      const { author: reposter, readers } = await authorWithReaders(1);
      const { author } = freshIds();
      const postId = await world.api.post(author);
      const commentId = await reactInEveryWay(world.api, reposter, postId);
      const records = Array.from({ length: ROWS_A_STEP + 10 }, () => ({
        fact: { case: 'like', value: { userId: freshIds().fan, postId } },
      }));
      await world.api.admin.import({ records });
      await world.settle();
      const { reactions, comments } = world.stores.interactions;
      const key = await keyOf(world.stores, postId);
      const rows = async () => [
        ...(await reactions.countRows(REACTION_KINDS.map((each) => ({ targetId: targetOf(key, each), segment: 0 })))),
        (await itemsOf(reactions.scanOutgoing(Source.reactions + reposter))).filter(isLive).length,
        (await rowsOf(incomingOf(reactions, getReaction('like').indexPrefix + reposter))).length,
        (await comments.get([commentId])).filter(Boolean).length,
        ...(await entriesOf(readers)),
      ];
      expect(await rows()).not.toContain(0);
      await world.api.publish.deletePost({ authorId: author, postId });
      await expect.poll(async () => new Set(await rows())).toEqual(new Set([0]));
    });

    test("one account's mass delete delays nobody", async () => {
      const { author: purger, readers } = await authorWithReaders(1);
      const { other } = freshIds();
      await world.api.follow(readers[0], other);
      const posts = Array.from({ length: 100 }, () => ({
        id: freshIds().post,
        authorId: purger,
        createTime: timestampFromMs(Date.now()),
      }));
      await world.api.admin.import({ records: posts.map((value) => ({ fact: { case: 'post', value } })) });
      await world.settle();
      const backlog = hold(world.stores.inboxes, 'remove', { all: true });
      await Promise.all(posts.map(({ id }) => world.api.publish.deletePost({ authorId: purger, postId: id })));
      await backlog.reached;
      const news = await world.api.post(other);
      await world.settle();
      const [inbox] = await world.stores.inboxes.read([{ userId: readers[0] }]);
      expect(unpackKeys(inbox.keys)).toContain(await keyOf(world.stores, news));
      expect(await world.api.walk(readers[0])).toEqual([news]);
      backlog.release();
      await expect.poll(() => entriesOf(readers)).toEqual([1]);
    });
  });
});
