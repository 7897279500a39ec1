// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { useWorld } from '../testing/world.ts';

const CAP = 10;

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_INBOX_CAP: String(CAP), FEEDMESH_FANOUT_CHUNK: '5' });

  const page = (userId, pageToken = '', pageSize = 20) =>
    world.api.timeline.getHomeTimeline({ userId, pageToken, pageSize });

  describe('whole feed', () => {
    test('has no wall at the inbox cap, backwards or forwards', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const { newerPageToken } = await page(reader);
      const ids = await world.api.postMany(author, 35);
      await world.settle();
      expect(await world.api.walk(reader, 7)).toEqual(ids);
      expect(await world.api.walk(reader, 7, newerPageToken)).toEqual(ids);
    });

    test('a new follow brings its history, from years back', async () => {
      const { author, other, load } = freshIds();
      const reader = await world.createWarmReader(other);
      const posts = Array.from({ length: 250 }, (_, index) => ({
        id: `${author}-${index}`,
        authorId: author,
        createTime: { seconds: BigInt(Math.floor(Date.now() / 1000) - (index + 1) * 5 * 86_400) },
      }));
      await world.api.admin.bulkLoad({ loadId: load, posts });
      await world.api.admin.finishBulkLoad({ loadId: load });
      await world.api.walk(reader);
      await world.api.follow(reader, author);
      const ids = posts.map(({ id }) => id);
      for (const pageSize of [3, 100]) expect(await world.api.walk(reader, pageSize)).toEqual(ids);
    });

    test('has no hole where pushes were skipped', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const first = await world.api.post(author);
      await world.settle();
      const skipped = hold(world.stores.inboxes, 'push');
      const second = await world.api.post(author);
      await skipped.reached;
      const third = await world.api.post(author);
      expect(await world.api.walk(reader, 1)).toEqual([third, second, first]);
    });

    test('posts of one millisecond come once each, in one order', async () => {
      const { a, b } = freshIds();
      const reader = await world.createWarmReader(a, b);
      vi.useFakeTimers({ toFake: ['Date'] });
      const ids = [];
      for (let index = 0; index < 30; index++) ids.unshift(await world.api.post(index % 2 ? a : b));
      vi.useRealTimers();
      await world.settle();
      for (const pageSize of [1, 7]) {
        expect(await world.api.walk(reader, pageSize)).toEqual(ids);
        await world.flushCaches();
        expect(await world.api.walk(reader, pageSize)).toEqual(ids);
      }
    });
  });

  describe('seen at once', () => {
    test.each([DeliveryMode.PUSH, DeliveryMode.PULL])(
      'on every replica while fan-out is stopped (mode %i)',
      async (mode) => {
        const { author } = freshIds();
        await world.api.admin.setDeliveryMode({ userId: author, mode });
        const reader = await world.createWarmReader(author);
        const replica = world.replica();
        for (const user of [reader, author]) await replica.walk(user);
        await world.api.admin.pauseDelivery({});
        const id = await world.api.post(author);
        for (const api of [replica, world.api, world.replica()]) {
          for (const user of [reader, author]) expect(await api.firstPage(user)).toEqual([id]);
        }
      },
    );
  });

  describe('gone means gone', () => {
    test('after a delete or an unfollow, on a replica with warm caches', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const own = await world.api.post(reader);
      const kept = await world.api.post(author, { visibility: Visibility.FOLLOWERS });
      const gone = await world.api.post(author);
      await world.settle();
      const replica = world.replica();
      const surfaces = async () => [
        await replica.walk(reader),
        idsOf(await replica.timeline.getUserTimeline({ viewerId: reader, authorId: author })),
        idsOf(await replica.publish.batchGetPosts({ viewerId: reader, postIds: [gone, kept] })),
      ];
      expect(await surfaces()).toEqual([
        [gone, kept, own],
        [gone, kept],
        [gone, kept],
      ]);
      await world.api.admin.pauseDelivery({});
      await world.api.publish.deletePost({ authorId: author, postId: gone });
      expect(await surfaces()).toEqual([[kept, own], [kept], [kept]]);
      await world.api.unfollow(reader, author);
      expect(await surfaces()).toEqual([[own], [], []]);
      await world.api.follow(reader, author);
      expect(await surfaces()).toEqual([[kept, own], [kept], [kept]]);
    });

    test('when the delete overtakes the create', async () => {
      const { author, postId } = freshIds();
      const reader = await world.createWarmReader(author);
      const outbox = hold(world.stores.posts, 'addToOutbox');
      const creating = world.api.post(author, { postId });
      await outbox.reached;
      await world.api.publish.deletePost({ authorId: author, postId });
      outbox.release();
      await creating;
      for (const next of [() => {}, world.settle, world.flushCaches]) {
        await next();
        expect(await world.api.walk(reader)).toEqual([]);
        await expect(world.api.publish.getPost({ postId })).rejects.toThrow('not_found');
      }
    });
  });

  describe('stable paging', () => {
    test('posts that arrive or vanish during a walk cause no repeat and no skip', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const ids = await world.api.postMany(author, 25);
      const pages = await walkPages(async (token) => {
        const result = await page(reader, token, 4);
        await world.api.post(author);
        await world.api.publish.deletePost({ authorId: author, postId: idsOf(result).at(-1) });
        return result;
      });
      expect(pages.flatMap(idsOf)).toEqual(ids);
    });

    test('a run of hidden posts longer than the scan budget gives an empty page, not the end', async () => {
      const { author, load } = freshIds();
      const reader = await world.createWarmReader(author);
      const posts = Array.from({ length: 2600 }, (_, index) => ({
        id: `${author}-${index}`,
        authorId: author,
        visibility: index === 0 ? Visibility.PUBLIC : Visibility.PRIVATE,
        createTime: { seconds: BigInt(1_700_000_000 + index) },
      }));
      for (const part of [posts.slice(0, 1300), posts.slice(1300)])
        await world.api.admin.bulkLoad({ loadId: load, posts: part });
      await world.api.admin.finishBulkLoad({ loadId: load });
      expect((await walkPages((token) => page(reader, token))).map(idsOf)).toEqual([[], [`${author}-0`]]);
    });

    test("one reader's token is refused for another", async () => {
      const { author, stranger } = freshIds();
      await world.api.postMany(author, 2);
      const { nextPageToken } = await page(author, '', 1);
      await expect(page(stranger, nextPageToken)).rejects.toThrow('belongs to another query');
    });
  });

  describe('no missed news', () => {
    test.each([DeliveryMode.PUSH, DeliveryMode.PULL])(
      'a post stored 60 s late is polled once (mode %i)',
      async (mode) => {
        const { slow, quick } = freshIds();
        await world.api.admin.setDeliveryMode({ userId: slow, mode });
        const reader = await world.createWarmReader(slow, quick);
        const rows = hold(world.stores.posts, 'claimId', { all: true, when: (_, claim) => claim.authorId === slow });
        const late = world.api.post(slow);
        await rows.reached;
        vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
        const newer = await world.api.post(quick);
        const head = await page(reader);
        expect(idsOf(head)).toEqual([newer]);
        const empty = await page(reader, head.newerPageToken);
        expect(idsOf(empty)).toEqual([]);
        rows.release();
        const id = await late;
        const poll = await page(reader, empty.newerPageToken);
        expect(idsOf(poll)).toEqual([id]);
        expect(idsOf(await page(reader, poll.newerPageToken))).toEqual([]);
        // Fan-out must end before the clock goes back, or its entries would be from the future.
        await world.settle();
      },
    );

    test('a client that only ever follows the newer token gets each post once', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      await world.api.postMany(author, 8);
      let latest = await page(reader, '', 3);
      const ids = await world.api.postMany(author, 8);
      const polled = [];
      for (let polls = 0; polls < 8; polls++) {
        latest = await page(reader, latest.newerPageToken, 3);
        polled.push(...idsOf(latest));
        if (polls === 0) ids.push(await world.api.post(author));
      }
      expect(polled).toEqual(ids);
    });
  });

  describe('acknowledged is durable', () => {
    test('a post whose event was never sent is delivered, though every cache is lost too', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const mend = fail(world.stores.bus, 'publish');
      const id = await world.api.post(author);
      await world.stores.background.idle();
      await world.flushCaches();
      expect(await world.api.walk(reader)).toEqual([id]);
      const deliveries = vi.spyOn(world.stores.inboxes, 'push');
      mend();
      await world.settle();
      expect(deliveries.mock.calls.flatMap(([userIds]) => userIds)).toContain(reader);
    });
  });

  describe('safe to retry', () => {
    test('five stalled attempts and a later one give one post', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const stall = hold(world.stores.posts, 'put', { all: true });
      const attempts = Array.from({ length: 5 }, () => world.api.post(author, { requestId: 'r' }));
      await stall.reached;
      stall.release();
      const ids = [...(await Promise.all(attempts)), await world.api.post(author, { requestId: 'r' })];
      expect(new Set(ids).size).toBe(1);
      for (const api of [world.api, world.replica()]) expect(await api.walk(reader)).toEqual([ids[0]]);
    });

    test('every event may come twice', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const { publish } = world.stores.bus;
      vi.spyOn(world.stores.bus, 'publish').mockImplementation((queue, job) =>
        publish(queue, job).then(() => publish(queue, job)),
      );
      const ids = await world.api.postMany(author, 5);
      await world.settle();
      expect(await world.api.walk(reader, 2)).toEqual(ids);
    });
  });

  describe('degrades, never blanks', () => {
    test('with the caches down, feeds are whole and writes go on', async () => {
      const { author } = freshIds();
      const reader = await world.createWarmReader(author);
      const [gone, kept] = await world.api.postMany(author, 2);
      await world.api.walk(reader);
      const { log, cache, inboxes } = world.stores;
      for (const store of [log, cache, inboxes]) for (const method of Object.keys(store)) fail(store, method);
      const added = await world.api.post(author);
      await world.api.publish.deletePost({ authorId: author, postId: gone });
      expect(await world.api.walk(reader, 1)).toEqual([added, kept]);
    });

    test('with the tables down, a warm page is served and a cold one is UNAVAILABLE', async () => {
      const { author, stranger } = freshIds();
      const reader = await world.createWarmReader(author);
      const ids = await world.api.postMany(author, 3);
      await world.settle();
      await world.api.walk(reader);
      const { posts, graph, interactions, timelines } = world.stores;
      const tables = [posts, timelines, ...Object.values(graph), ...Object.values(interactions)];
      for (const store of tables) for (const method of Object.keys(store)) fail(store, method);
      expect(await world.api.walk(reader)).toEqual(ids);
      await expect(world.api.walk(stranger)).rejects.toThrow('unavailable');
    });
  });
});
