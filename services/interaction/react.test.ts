// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { idsOf, walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { fail, hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';
import { Topic } from '../model/events.ts';
import { newEntryId } from '../platform/journal/journal.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);
  const reactions = () => world.stores.interactions.reactions;

  const itemOf = async ({ userId, postId }, api = world.api) =>
    (await api.publish.getPost({ viewerId: userId, postId })).item;
  const setLike = (like, isOn, { interaction } = world.api) => (isOn ? interaction.like : interaction.unlike)(like);
  async function newLike() {
    const { userId, author } = freshIds();
    return { userId, postId: await world.api.post(author) };
  }
  /** The flag, the count and both listings agree, once all is quiet. */
  async function expectLiked(like, liked) {
    await world.settle();
    const { userId, postId } = like;
    expect(await itemOf(like)).toMatchObject({ viewer: { liked }, counts: { likes: Number(liked) } });
    expect((await world.api.interaction.listLikers({ postId })).users).toMatchObject(liked ? [{ userId }] : []);
    expect(idsOf(await world.api.interaction.listLikedPosts({ userId }))).toEqual(liked ? [postId] : []);
  }

  describe('fast toggling ends in the right state', () => {
    test('each call shows at once on a warm replica, and its events may come again in reverse', async () => {
      const like = await newLike();
      const replica = world.replica();
      await itemOf(like, replica);
      const { journal } = world.stores;
      const recorded = vi.spyOn(journal, 'record');
      for (const isOn of [true, true, false, true]) {
        await setLike(like, isOn);
        expect((await itemOf(like, replica)).viewer.liked).toBe(isOn);
      }
      const intents = recorded.mock.calls.filter(([topic]) => topic === Topic.reactions).map(([, , intent]) => intent);
      expect(intents).toHaveLength(4);
      for (const intent of [...intents, ...intents].reverse())
        await journal.record(Topic.reactions, newEntryId(), intent);
      await expectLiked(like, true);
    });

    test('when many users toggle on two replicas at once', async () => {
      const { postId } = await newLike();
      const users = Array.from({ length: 12 }, () => freshIds().user);
      const apis = [world.api, world.replica()];
      const step = fc.tuple(fc.constantFrom(...users), fc.boolean(), fc.constantFrom(...apis.keys()));
      for (const round of await fc.sample(fc.array(step, { minLength: 40, maxLength: 40 }), { seed: 7, numRuns: 5 }))
        await Promise.all(round.map(([userId, isOn, index]) => setLike({ userId, postId }, isOn, apis[index])));
      await world.settle();
      const likers = (await world.api.interaction.listLikers({ postId })).users.map(({ userId }) => userId);
      expect(new Set(likers).size).toBe(likers.length);
      for (const userId of users) {
        const liked = likers.includes(userId);
        for (const api of apis)
          expect(await itemOf({ userId, postId }, api)).toMatchObject({
            viewer: { liked },
            counts: { likes: likers.length },
          });
        expect(idsOf(await world.api.interaction.listLikedPosts({ userId }))).toEqual(liked ? [postId] : []);
      }
    });

    test.each([
      { name: 'two first likes count once', wasLiked: false, rivals: [true] },
      { name: 'a slow repeat does not undo an unlike', wasLiked: true, rivals: [false] },
      { name: 'a slow like does not undo a like and an unlike', wasLiked: false, rivals: [true, false] },
    ])('$name', async ({ wasLiked, rivals }) => {
      const like = await newLike();
      if (wasLiked) await setLike(like, true);
      const rows = hold(reactions(), 'addIncoming');
      const slow = setLike(like, true, world.replica());
      await rows.reached;
      // The order of writes within one millisecond is arbitrary.
      const heldAt = Date.now();
      await vi.waitUntil(() => Date.now() > heldAt + 1, { interval: 1 });
      for (const isOn of rivals) await setLike(like, isOn);
      rows.release();
      await slow;
      await expectLiked(like, rivals.at(-1));
    });
  });

  describe('a writer that dies', () => {
    test('before the journal leaves nothing', async () => {
      const like = await newLike();
      const mend = fail(world.stores.journal, 'record');
      await expect(setLike(like, true)).rejects.toThrow('unavailable');
      mend();
      await expectLiked(like, false);
    });

    test.each([
      { isOn: true, step: 'addIncoming' },
      { isOn: true, step: 'addOutgoing' },
      { isOn: false, step: 'removeIncoming' },
      { isOn: false, step: 'removeOutgoing' },
    ])('at $step is completed by the relay (like: $isOn)', async ({ isOn, step }) => {
      const like = await newLike();
      await setLike(like, !isOn);
      await expectLiked(like, !isOn);
      const mend = fail(reactions(), step);
      await expect(setLike(like, isOn)).rejects.toThrow('unavailable');
      mend();
      await expectLiked(like, isOn);
    });

    test('after the acknowledgement, before it has looked for a race, counts two first likes once', async () => {
      const like = await newLike();
      const record = hold(world.stores.journal, 'record');
      const slow = setLike(like, true, world.replica());
      await record.reached;
      await setLike(like, true);
      await world.settle();
      const restoreStore = fail(reactions(), 'versions');
      record.release();
      await slow;
      await expect.poll(() => reactions().versions).toHaveBeenCalled();
      restoreStore();
      await expectLiked(like, true);
    });

    test('between its two rows does not undo an unlike that was acknowledged since', async () => {
      const like = await newLike();
      const mend = fail(reactions(), 'addOutgoing', (edges) => edges.some(({ segment }) => segment >= 0));
      await expect(setLike(like, true)).rejects.toThrow('unavailable');
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 5000 });
      await setLike(like, false);
      vi.useRealTimers();
      mend();
      await expectLiked(like, false);
    });

    test.each([
      ['cache', 'delete'],
      ['cache', 'add'],
      ['log', 'append'],
      ['journal', 'markAnnounced'],
      ['events', 'append'],
      ['reactions', 'countRows'],
      ['reactions', 'storeCounts'],
      ['switches', 'raise'],
    ])('after the acknowledgement, at %s.%s, loses no like', async (name, step) => {
      const like = await newLike();
      await expectLiked(like, false);
      const store = name === 'reactions' ? reactions() : world.stores[name];
      const mend = fail(store, step);
      await setLike(like, true, world.replica({ countSaveMs: 300 }));
      await expect.poll(() => store[step]).toHaveBeenCalled();
      mend();
      await expectLiked(like, true);
    });
  });

  describe("a user's own reactions", () => {
    test('are exact beyond the rows that are cached, wherever those end', async () => {
      const { userId, author } = freshIds();
      const start = Date.now() - 100_000;
      const postIds = Array.from({ length: 90 }, () => freshIds().post);
      const flags = postIds.map((_, index) => ({
        liked: index % 7 !== 0,
        bookmarked: index % 7 !== 0 && index % 5 !== 0,
        reposted: index % 7 !== 0,
      }));
      const facts = { liked: 'like', bookmarked: 'bookmark', reposted: 'repost' };
      const records = postIds.flatMap((postId, index) => {
        const time = timestampFromMs(start + index * 1000);
        const own = Object.keys(facts).filter((flag) => flags[index][flag]);
        return [
          { fact: { case: 'post', value: { id: postId, authorId: author, createTime: time } } },
          ...own.map((flag) => ({ fact: { case: facts[flag], value: { userId, postId } }, time })),
        ];
      });
      expect(records.length - postIds.length).toBeGreaterThan(200);
      await world.api.admin.import({ records });
      await world.settle();
      const replica = world.replica();
      // Each new row moves the end of the cached ones, so that it falls on each of a post's three.
      for (const index of [84, 77, 70]) {
        await setLike({ userId, postId: postIds[index] }, true);
        await setLike({ userId, postId: postIds[1] }, index === 77);
        flags[index].liked = true;
        flags[1].liked = index === 77;
        for (const _ of ['cold', 'warm']) {
          const { items } = await replica.publish.batchGetPosts({ viewerId: userId, postIds });
          expect(items.map(({ viewer }) => viewer)).toMatchObject(flags);
          await world.settle();
        }
      }
    });

    test('are not overwritten in the cache by a load that a like overtook', async () => {
      const like = await newLike();
      const load = hold(reactions(), 'lastOutgoing', { at: 'after' });
      const early = itemOf(like);
      await load.reached;
      await setLike(like, true);
      load.release();
      await early;
      await expectLiked(like, true);
    });

    test('are exact while the caches are down', async () => {
      const like = await newLike();
      await expectLiked(like, false);
      for (const store of [world.stores.log, world.stores.cache])
        for (const method of Object.keys(store)) fail(store, method);
      await setLike(like, true);
      expect((await itemOf(like)).viewer.liked).toBe(true);
      vi.restoreAllMocks();
      await expectLiked(like, true);
    });
  });

  test.each([
    ['like', 'listLikedPosts'],
    ['bookmark', 'listBookmarks'],
  ])('a %s listing pages by when the action happened, which a repeat does not move', async (action, listing) => {
    const { userId, author, old } = freshIds();
    const { interaction, admin } = world.api;
    const value = { id: old, authorId: author, createTime: timestampFromMs(1_000_000_000_000) };
    await admin.import({ records: [{ fact: { case: 'post', value } }] });
    const [last, first] = await world.api.postMany(author, 2);
    for (const postId of [first, old, last, first]) {
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 5 });
      await interaction[action]({ userId, postId });
    }
    vi.useRealTimers();
    const pages = await walkPages((pageToken) => interaction[listing]({ userId, pageSize: 2, pageToken }));
    expect(pages.map(idsOf)).toEqual([[last, old], [first]]);
  });

  test('ids that a double cannot tell apart are different posts', async () => {
    const { userId, author } = freshIds();
    const postIds = ['9007199254740992', '9007199254740993'];
    for (const postId of postIds) await world.api.post(author, { postId });
    await setLike({ userId, postId: postIds[1] }, true);
    await expectLiked({ userId, postId: postIds[1] }, true);
    expect((await itemOf({ userId, postId: postIds[0] })).viewer.liked).toBe(false);
  });

  test('each viewer counts once, and a completion is a view too', async () => {
    const { postId } = await newLike();
    const { skimmer, finisher, both } = freshIds();
    const views = [{ userId: skimmer }, { userId: finisher, completed: true }, { userId: both }];
    for (const view of [...views, { userId: both, completed: true }, ...views])
      await world.api.interaction.recordView({ ...view, postId });
    await world.settle();
    expect((await itemOf({ postId })).counts).toMatchObject({ views: 3, completions: 2, likes: 0 });
  });

  test('a suspended user may take a like back, but not give one', async () => {
    const like = await newLike();
    await setLike(like, true);
    await world.api.admin.setAccountStatus({ userId: like.userId, status: AccountStatus.SUSPENDED });
    await setLike(like, false);
    expect((await refusalOf(setLike(like, true))).reason).toBe('ACCOUNT_SUSPENDED');
    await world.api.admin.setAccountStatus({ userId: like.userId, status: AccountStatus.ACTIVE });
    await expectLiked(like, false);
  });
});
