// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { useWorld } from '../testing/world.ts';

const SEGMENT = 3;
const WINDOW_MS = 7 * 86_400_000;

const via = (postId, userId) => `${postId} via ${userId}`;
const shownIn = (page) => page.items.map(({ post, repostedBy }) => (repostedBy ? via(post.id, repostedBy) : post.id));

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_INBOX_CAP: '4', FEEDMESH_SEGMENT_SIZE: String(SEGMENT) });

  /** In a millisecond of its own, as the order within one is arbitrary. */
  async function repost(userId, postId) {
    await world.api.publish.repost({ userId, postId });
    const now = Date.now();
    await vi.waitUntil(() => Date.now() > now + 1, { interval: 1 });
  }
  const undo = (userId, postId) => world.api.publish.undoRepost({ userId, postId });
  const page = (userId, pageToken = '', pageSize = 20, api = world.api) =>
    api.timeline.getHomeTimeline({ userId, pageToken, pageSize });
  const walk = async (userId, { pageSize = 20, from = '', api = world.api } = {}) =>
    (await walkPages((token) => page(userId, token, pageSize, api), from)).flatMap(shownIn);
  async function expectEveryWalk(userId, expected) {
    for (const next of [() => {}, world.settle, world.flushCaches]) {
      await next();
      for (const pageSize of [1, 20]) expect(await walk(userId, { pageSize })).toEqual(expected);
    }
  }
  /** A reader who follows two others, and a stranger's post. */
  async function scene() {
    const { reader, first, second, author } = freshIds();
    for (const followee of [first, second]) await world.api.follow(reader, followee);
    await walk(reader);
    return { reader, first, second, author, postId: await world.api.post(author) };
  }

  test('follow backfill does not duplicate a repost', async () => {
    const { reader, first, second, author } = freshIds();
    const postId = await world.api.post(author);
    await repost(first, postId);
    const between = await world.api.postMany(second, 5);
    await repost(second, postId);
    await world.api.follow(reader, second);
    await expectEveryWalk(reader, [via(postId, second), ...between]);
    await world.api.follow(reader, first);
    await expectEveryWalk(reader, [...between, via(postId, first)]);
  });

  test("a followee's own post stays where it is, however often it is reposted", async () => {
    const { reader, first, second } = await scene();
    const [newer, postId] = await world.api.postMany(first, 2);
    for (const user of [first, second, reader]) await repost(user, postId);
    await expectEveryWalk(reader, [newer, postId]);
  });

  test('reposts are ordered by when they happened, not by the age of their posts', async () => {
    const { reader, first, author } = await scene();
    const [newest, middle, oldest] = await world.api.postMany(author, 3);
    for (const postId of [middle, oldest, newest]) await repost(first, postId);
    expect(await walk(reader, { pageSize: 2 })).toEqual([newest, oldest, middle].map((id) => via(id, first)));
  });

  describe('the window', () => {
    const start = Date.now() - 3 * WINDOW_MS;
    async function importHistory({ author, old }, postedAt, reposts) {
      const records = [
        { fact: { case: 'post', value: { id: old, authorId: author, createTime: timestampFromMs(postedAt) } } },
        ...reposts.map(([userId, timeMs]) => ({
          fact: { case: 'repost', value: { userId, postId: old } },
          time: timestampFromMs(timeMs),
        })),
      ];
      expect((await world.api.admin.import({ records })).outcome.added).toBe(records.length);
    }

    test.each([
      [0, false],
      [1, true],
    ])('a repost 7 days and %i ms after another: shown %s', async (pastMs, isShown) => {
      const { reader, first, second, author } = await scene();
      const { old } = freshIds();
      await importHistory({ author, old }, start - 1000, [
        [second, start + WINDOW_MS + pastMs],
        [first, start],
      ]);
      await expectEveryWalk(reader, [...(isShown ? [via(old, second)] : []), via(old, first)]);
    });

    test.each([
      [0, false],
      [1, true],
    ])("a repost 7 days and %i ms after a followee's post: shown %s", async (pastMs, isShown) => {
      const { reader, first, second } = await scene();
      const { old } = freshIds();
      await importHistory({ author: first, old }, start, [[second, start + WINDOW_MS + pastMs]]);
      await expectEveryWalk(reader, [...(isShown ? [via(old, second)] : []), old]);
    });
  });

  describe('the next repost takes over', () => {
    const ENDINGS = {
      'is undone': ({ first, postId }) => undo(first, postId),
      'is by someone who is then unfollowed': ({ reader, first }) => world.api.unfollow(reader, first),
      'is by someone who is then muted': ({ reader, first }) =>
        world.api.graph.mute({ userId: reader, targetId: first }),
    };
    test.each(Object.keys(ENDINGS))('when the earliest %s', async (name) => {
      const cast = await scene();
      const { reader, first, second, postId } = cast;
      for (const user of [first, second]) await repost(user, postId);
      const api = world.replica();
      expect(await walk(reader, { api })).toEqual([via(postId, first)]);
      await ENDINGS[name](cast);
      expect(await walk(reader, { api })).toEqual([via(postId, second)]);
      await expectEveryWalk(reader, [via(postId, second)]);
    });

    test('and keeps its place when the earliest is made again', async () => {
      const { reader, first, second, postId } = await scene();
      for (const user of [first, second]) await repost(user, postId);
      await walk(reader);
      await undo(first, postId);
      await repost(first, postId);
      await expectEveryWalk(reader, [via(postId, second)]);
      await undo(second, postId);
      await expectEveryWalk(reader, [via(postId, first)]);
    });
  });

  test.each([DeliveryMode.PUSH, DeliveryMode.PULL])(
    'a poll brings the first repost, and neither a repeat of it nor a later one (mode %i)',
    async (mode) => {
      const { reader, first, second, postId } = await scene();
      for (const userId of [first, second]) await world.api.admin.setDeliveryMode({ userId, mode });
      const head = await page(reader);
      await repost(first, postId);
      const poll = await page(reader, head.newerPageToken);
      expect(shownIn(poll)).toEqual([via(postId, first)]);
      for (const user of [first, second]) await repost(user, postId);
      const news = await world.api.post(second);
      await world.settle();
      expect(await walk(reader, { from: poll.newerPageToken })).toEqual([news]);
    },
  );

  test('a new repost moves nothing during a walk', async () => {
    const { reader, first, second, postId } = await scene();
    await repost(first, postId);
    const [top, next] = await world.api.postMany(first, 2);
    const head = await page(reader, '', 1);
    for (const id of [postId, top, next]) await repost(second, id);
    const rest = await walk(reader, { pageSize: 1, from: head.nextPageToken });
    expect([...shownIn(head), ...rest]).toEqual([top, next, via(postId, first)]);
  });

  test.each([
    ['the earliest', [0], 1],
    ['the two earliest', [0, 1], 2],
    ['the middle one', [1], 0],
    ['all', [0, 1, 2], undefined],
  ])(
    'undoing %s of three reposts between pages neither skips nor repeats the post',
    async (_, undone, expectedIndex) => {
      for (const isPoll of [false, true]) {
        const { reader, first, second, postId } = await scene();
        const reposters = [first, second, reader];
        const { newerPageToken } = await page(reader);
        await repost(first, postId);
        await repost(second, postId);
        const [upper, lower] = await world.api.postMany(first, 2);
        await repost(reader, postId);
        const head = await page(reader, isPoll ? newerPageToken : '', 1);
        for (const index of undone) await undo(reposters[index], postId);
        const rest = await walk(reader, { pageSize: 1, from: head.nextPageToken });
        const expectedReposts = expectedIndex === undefined ? [] : [via(postId, reposters[expectedIndex])];
        expect([...shownIn(head), ...rest]).toEqual([upper, lower, ...expectedReposts]);
      }
    },
  );

  test('a repost that an earlier page has shown replaces no undone one', async () => {
    const { reader, first, second, author, postId } = await scene();
    const oldMs = Date.now() - 2 * WINDOW_MS;
    const toRecord = (userId, timeMs) => ({
      fact: { case: 'repost', value: { userId, postId } },
      time: timestampFromMs(timeMs),
    });
    const between = { id: `${postId}-between`, authorId: first, text: 'text', createTime: timestampFromMs(oldMs + 2) };
    await world.api.admin.import({
      records: [
        toRecord(first, oldMs),
        toRecord(second, oldMs + 3),
        { fact: { case: 'post', value: between } },
        { fact: { case: 'post', value: { ...between, id: author, createTime: timestampFromMs(oldMs + 1) } } },
      ],
    });
    await repost(reader, postId);
    const head = await page(reader, '', 2);
    for (const user of [first, second]) await undo(user, postId);
    expect([...shownIn(head), ...(await walk(reader, { from: head.nextPageToken }))]).toEqual([
      via(postId, reader),
      between.id,
      author,
    ]);
  });

  test('undoing a repost that a page has shown does not repeat the post', async () => {
    const { reader, first, second, postId } = await scene();
    const oldest = await world.api.post(first);
    for (const user of [first, second]) await repost(user, postId);
    const head = await page(reader, '', 1);
    await undo(first, postId);
    expect([...shownIn(head), ...(await walk(reader, { from: head.nextPageToken }))]).toEqual([
      via(postId, first),
      oldest,
    ]);
  });

  test('a post with more reposters than a segment holds appears once', async () => {
    const { reader, first, second, postId } = await scene();
    const warm = world.replica();
    for (const user of [first, second]) await repost(user, postId);
    await walk(reader, { api: warm });
    const crowd = Array.from({ length: 3 * SEGMENT }, () => freshIds().reposter);
    for (const user of crowd) await repost(user, postId);
    await world.api.follow(reader, crowd.at(-1));
    const expectShownBy = async (user) => {
      for (const api of [warm, world.replica()])
        expect(await walk(reader, { api, pageSize: 1 })).toEqual([via(postId, user)]);
    };
    await expectShownBy(first);
    await world.settle();
    await undo(first, postId);
    await expectShownBy(second);
    await undo(second, postId);
    await expectShownBy(crowd.at(-1));
  });

  test("a list's timeline collapses its own members' reposts only", async () => {
    const { reader, first, second, postId } = await scene();
    const { third } = freshIds();
    const list = { userId: reader, listId: 'list' };
    await world.api.graph.setList(list);
    for (const memberId of [second, third]) await world.api.graph.addListMember({ ...list, memberId });
    for (const user of [first, second, third]) await repost(user, postId);
    expect(shownIn(await world.api.timeline.getListTimeline(list))).toEqual([via(postId, second)]);
  });

  describe('races and crashes', () => {
    async function expectReposted({ reader, first, postId }, reposted) {
      await world.settle();
      const { item } = await world.api.publish.getPost({ viewerId: first, postId });
      expect(item).toMatchObject({ counts: { reposts: Number(reposted) }, viewer: { reposted } });
      expect(await walk(reader)).toEqual(reposted ? [via(postId, first)] : []);
    }

    test.each(['put', 'addToOutbox'])('an undo that overtakes its repost at %s wins', async (step) => {
      const cast = await scene();
      const row = hold(world.stores.posts, step);
      const reposting = repost(cast.first, cast.postId);
      await row.reached;
      await undo(cast.first, cast.postId);
      row.release();
      await reposting;
      await expectReposted(cast, false);
    });

    test('concurrent reposts from two replicas leave one entry, which one undo removes', async () => {
      const cast = await scene();
      const request = { userId: cast.first, postId: cast.postId };
      await Promise.all(
        [world.api, world.replica()].flatMap(({ publish }) => [1, 2].map(() => publish.repost(request))),
      );
      await expectReposted(cast, true);
      await undo(cast.first, cast.postId);
      await expectReposted(cast, false);
    });

    test('a retry of an undo that failed at the outbox removes the entry before it returns', async () => {
      const { reader, first, postId } = await scene();
      await repost(first, postId);
      const restore = fail(world.stores.posts, 'erase');
      for (const _ of [1, 2]) await expect(undo(first, postId)).rejects.toThrow('unavailable');
      restore();
      await undo(first, postId);
      expect(await walk(reader)).toEqual([]);
    });

    test('the relay completes a repost, and an undo, whose writer died before the outbox', async () => {
      const cast = await scene();
      let mend = fail(world.stores.posts, 'addToOutbox');
      await expect(repost(cast.first, cast.postId)).rejects.toThrow('unavailable');
      mend();
      await expectReposted(cast, true);
      mend = fail(world.stores.posts, 'erase');
      await expect(undo(cast.first, cast.postId)).rejects.toThrow('unavailable');
      mend();
      await expectReposted(cast, false);
      const pages = await walkPages((pageToken) => world.api.admin.export({ userId: cast.first, pageToken }));
      const records = pages.flatMap((each) => each.records);
      expect(records.filter(({ fact }) => fact.case === 'repost')).toMatchObject([{ removed: true }]);
    });
  });
});
