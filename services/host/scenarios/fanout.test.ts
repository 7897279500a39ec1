// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { firstKeyAt, MAX_KEY } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { SETTLING_MS } from '../../timeline/coverage.ts';
import { DEPLOYMENTS, EMBEDDED_ONLY, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { runInThePast, useWorld } from '../testing/world.ts';

const CHUNK = 4;
const THRESHOLD = 12;
const ROUND_MS = SETTLING_MS + 5000;

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, {
    FEEDMESH_INBOX_CAP: '25',
    FEEDMESH_FANOUT_CHUNK: String(CHUNK),
    FEEDMESH_PULL_THRESHOLD: String(THRESHOLD),
  });

  async function warmFollowers(author, count) {
    const followers = Array.from({ length: count }, () => freshIds().follower);
    await Promise.all(followers.map((follower) => world.api.follow(follower, author)));
    await Promise.all(followers.map((follower) => world.api.walk(follower)));
    await world.settle();
    return followers;
  }
  const watchOutboxes = () => {
    const reads = vi.spyOn(world.stores.posts, 'readOutboxes');
    return () => [...new Set(reads.mock.calls.flatMap(([authorIds]) => authorIds))];
  };

  test("once delivery has settled, a warm first page reads no ordinary author's outbox", async () => {
    const { small, medium, big } = freshIds();
    const [reader] = await warmFollowers(big, THRESHOLD + 1);
    await warmFollowers(medium, THRESHOLD - 1);
    for (const author of [small, medium]) await world.api.follow(reader, author);
    await world.api.walk(reader);
    await world.settle();
    const pushes = vi.spyOn(world.stores.inboxes, 'push');
    const ids = [];
    for (let index = 0; index < 30; index++) ids.unshift(await world.api.post([small, medium, big][index % 3]));
    await world.settle();
    expect(pushes.mock.calls.filter(([userIds]) => userIds.includes(reader))).toHaveLength(20);

    const outboxesRead = watchOutboxes();
    const timelines = vi.spyOn(world.stores.timelines, 'readBlocks');
    for (const api of [world.api, world.replica()]) expect(await api.firstPage(reader)).toEqual(ids.slice(0, 20));
    expect(outboxesRead()).toEqual([big]);
    expect(timelines).not.toHaveBeenCalled();
  });

  /** A reader with 70 posts, of which fan-out has put the 60 oldest in blocks. */
  async function createReaderWithBlocks() {
    const { author } = freshIds();
    const { inboxes, timelines } = world.stores;
    const [reader] = await runInThePast(() => warmFollowers(author, 1), 8 * ROUND_MS);
    const [{ basis }] = await inboxes.read([{ userId: reader }]);
    const readCeilingMs = async () => (await timelines.readBlocks(reader, basis, MAX_KEY, 1))[0].ceilingMs;
    const ids = [];
    // Each round's pushes make the inbox due a block, which then has the posts of the round before.
    for (let round = 0; round < 7; round++) {
      const previousMs = await readCeilingMs();
      const publishRound = async () => {
        ids.unshift(...(await world.api.postMany(author, 10)));
        await world.settle();
        if (round > 0) await expect.poll(readCeilingMs).toBeGreaterThan(previousMs);
      };
      await runInThePast(publishRound, (6 - round) * ROUND_MS);
    }
    return { reader, author, ids, ceiling: firstKeyAt(await readCeilingMs()) };
  }

  test('blocks refill a lost inbox and serve deeper pages, and survive a follow and an unfollow', async () => {
    const lateRows = vi.spyOn(world.stores.timelines, 'addLateRows');
    const { reader, author, ids, ceiling } = await createReaderWithBlocks();
    expect(lateRows).not.toHaveBeenCalled();
    const { other } = freshIds();
    const otherId = await runInThePast(() => world.api.post(other).finally(world.settle), 7 * ROUND_MS);
    const reads = vi.spyOn(world.stores.posts, 'readOutboxes');
    /** Reads the whole feed in one page, and returns the outbox reads that reached into the range of the posts. */
    async function readFeed(expected) {
      reads.mockClear();
      const { items } = await world.api.timeline.getHomeTimeline({ userId: reader, pageSize: 100 });
      expect(items.map(({ post }) => post.id)).toEqual(expected);
      await world.settle();
      const oldest = firstKeyAt(Date.now() - DAY_MS);
      return reads.mock.calls
        .filter(([, range]) => range.before > oldest)
        .map(([authorIds, { floor }]) => [authorIds, floor]);
    }

    await world.flushCaches();
    expect(await readFeed(ids)).toEqual([[[reader, author], ceiling]]);

    await world.api.follow(reader, other);
    reads.mockClear();
    expect(await world.api.firstPage(reader)).toEqual(ids.slice(0, 20));
    await world.settle();
    expect(new Set(reads.mock.calls.flatMap(([authorIds]) => authorIds))).toEqual(new Set([other]));
    expect(await readFeed([...ids, otherId])).toEqual([]);

    await world.api.unfollow(reader, other);
    reads.mockClear();
    expect(await world.api.firstPage(reader)).toEqual(ids.slice(0, 20));
    await world.settle();
    expect(reads).not.toHaveBeenCalled();
    expect(await readFeed(ids)).toEqual([]);
  });

  test('one merge of outboxes serves many deep pages', async () => {
    const { author, load } = freshIds();
    const posts = Array.from({ length: 150 }, (_, index) => ({
      authorId: author,
      createTime: { seconds: BigInt(1_700_000_000 + index) },
    }));
    await world.api.admin.bulkLoad({ loadId: load, posts });
    await world.api.admin.finishBulkLoad({ loadId: load });
    const [reader] = await warmFollowers(author, 1);
    const replica = world.replica();
    const reads = vi.spyOn(world.stores.posts, 'readOutboxes');
    expect(await replica.walk(reader, 5)).toHaveLength(150);
    expect(reads).toHaveBeenCalledTimes(1);
  });

  test("a large audience's backlog does not delay a small one", async () => {
    const { large, small } = freshIds();
    const crowd = await warmFollowers(large, THRESHOLD);
    const [friend] = await warmFollowers(small, 3);
    const backlog = hold(world.stores.inboxes, 'push', {
      all: true,
      when: (ids) => ids.some((id) => crowd.includes(id)),
    });
    await world.api.postMany(large, 40);
    await backlog.reached;
    await world.api.post(small);
    await expect.poll(async () => (await world.stores.inboxes.read([{ userId: friend }]))[0].keys).toHaveLength(16);
    backlog.release();
    await world.settle();
  });

  test('a chunk that fails is retried without the chunks before it', async () => {
    const { author } = freshIds();
    const followers = await warmFollowers(author, 3 * CHUNK);
    const chunks = [];
    fail(world.stores.inboxes, 'push', (userIds) => chunks.push(userIds) === 2);
    await world.api.post(author);
    await world.settle();
    expect(chunks.map((userIds) => userIds.length)).toEqual([CHUNK + 1, CHUNK, CHUNK, CHUNK]);
    expect(chunks[2]).toEqual(chunks[1]);
    expect(new Set(chunks.flat())).toEqual(new Set([author, ...followers]));
  });

  test('nothing is pushed while delivery is paused, and the mode is judged when it resumes', async () => {
    const { author } = freshIds();
    const [reader] = await warmFollowers(author, THRESHOLD);
    await world.api.admin.pauseDelivery({});
    const pushes = vi.spyOn(world.stores.inboxes, 'push');
    const id = await world.api.post(author);
    await world.api.follow(freshIds().latecomer, author);
    await expect
      .poll(async () => (await world.api.graph.getFollowCounts({ userId: author })).followers)
      .toBe(THRESHOLD + 1);
    await world.api.admin.resumeDelivery({});
    await world.settle();
    expect(pushes).not.toHaveBeenCalled();
    expect(await world.api.walk(reader)).toEqual([id]);
  });

  test('a late push writes a row for a follower who has read, even without an inbox, and for no other', async () => {
    const { author, neverRead } = freshIds();
    const [reader] = await warmFollowers(author, 1);
    await world.api.follow(neverRead, author);
    await world.stores.inboxes.drop(reader);
    const lateRows = vi.spyOn(world.stores.timelines, 'addLateRows');
    const post = { id: freshIds().post, authorId: author, createTime: timestampFromMs(Date.now() - DAY_MS) };
    await world.api.admin.import({ records: [{ fact: { case: 'post', value: post } }] });
    await world.settle();
    expect(new Set(lateRows.mock.calls.flatMap(([userIds]) => userIds))).toEqual(new Set([reader]));
  });
});

describe.each(EMBEDDED_ONLY)('a worker with a rate limit', () => {
  const world = useWorld('embedded', { FEEDMESH_FANOUT_RATE: '1' });

  test('waits a second for each inbox past its allowance, while feeds stay whole', async () => {
    const { author } = freshIds();
    const readers = Array.from({ length: 20 }, () => freshIds().reader);
    await Promise.all(readers.map((reader) => world.api.follow(reader, author)));
    const pushes = vi.spyOn(world.stores.inboxes, 'push');
    const wait = hold(world.stores.background, 'pause', { when: (ms) => ms > 19_000 && ms < 20_001 });
    const postId = await world.api.post(author);
    await wait.reached;
    expect(await world.api.walk(readers[0])).toEqual([postId]);
    expect(pushes).not.toHaveBeenCalled();
  });
});

describe.each(EMBEDDED_ONLY)('with chunks of several pages', () => {
  const world = useWorld('embedded', { FEEDMESH_FANOUT_CHUNK: '2500' });

  test('each follower is written to once', async () => {
    const { author } = freshIds();
    const followers = Array.from({ length: 3300 }, (_, index) => `${author}-${index}`);
    await world.api.admin.bulkLoad({
      loadId: author,
      follows: followers.map((userId) => ({ userId, targetId: author })),
    });
    await world.api.admin.finishBulkLoad({ loadId: author });
    const pushes = vi.spyOn(world.stores.inboxes, 'push');
    await world.api.post(author);
    await world.settle();
    const pages = pushes.mock.calls.map(([userIds]) => userIds);
    expect(pages.map(({ length }) => length)).toEqual([1001, 1000, 500, 800]);
    expect(new Set(pages.flat())).toEqual(new Set([author, ...followers]));
  });
});
