// Test projects: embedded, cluster
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { FindingKind } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { LiveCounts } from '../../interaction/counts/live.ts';
import { targetOf } from '../../interaction/reaction-edges.ts';
import { MAX_KEY, packKeys, unpackKeys } from '../../model/key.ts';
import { Background } from '../../platform/background.ts';
import { createLogger } from '../../platform/logger.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import { stampAbove } from '../../platform/stamp.ts';
import { READER_PARTS } from '../../timeline/store/timeline-store.ts';
import { startRoles } from '../roles.ts';
import { localApi, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { itemsOf } from '../testing/steps.ts';
import { runInThePast, useWorld } from '../testing/world.ts';

const CAP = 4;
const ODD_IDS = ['\0', ' ', "'; --", '\x7f', '\x80', 'zoë', '\uffff', '😀', '\u{10ffff}', 'x'.repeat(128)];

describe.each(DEPLOYMENTS)('%s', (kind) => {
  // The main process never takes a rebuild up by itself, so a test chooses which replica does.
  const world = useWorld(kind, {
    FEEDMESH_INBOX_CAP: String(CAP),
    FEEDMESH_SWEEP_INTERVAL_MS: '600000',
    FEEDMESH_COUNT_SAVE_MS: '100',
  });

  async function verify(request) {
    const pages = await walkPages((pageToken) => world.api.admin.verify({ ...request, pageToken }));
    const sum = (field) => pages.reduce((total, page) => total + page[field], 0);
    return { findings: pages.flatMap((page) => page.findings), users: sum('usersChecked'), posts: sum('postsChecked') };
  }
  /** With `minActiveAt` 0, also the authors whom Verify has registered. */
  async function allReaders(minActiveAt = 1) {
    const parts = Array.from({ length: READER_PARTS }, (_, part) => itemsOf(world.stores.timelines.scanReaders(part)));
    return (await Promise.all(parts))
      .flat()
      .flatMap(({ userId, activeAt }) => (activeAt >= minActiveAt ? [userId] : []));
  }

  /** Warm readers of one author, with more posts pushed to them than an inbox holds. */
  async function audience(count = 1) {
    const { author } = freshIds();
    // Embedded, the first character picks a reader's part.
    const readers = Array.from(
      { length: count },
      (_, index) => String.fromCharCode(48 + 2 * index) + freshIds().reader,
    );
    await Promise.all(readers.map((reader) => world.api.follow(reader, author).then(() => world.api.walk(reader))));
    await world.stores.background.idle();
    const posts = await world.api.postMany(author, 2 * CAP);
    await world.settle();
    return { author, readers, reader: readers[0], posts };
  }

  /** A reader whose posts are all in one block, and the newest CAP of them in the inbox. */
  async function createReaderWithBlock() {
    const { reader, posts } = await runInThePast(audience);
    await world.api.admin.rebuildInbox({ userId: reader });
    await world.settle();
    const { timelines, inboxes } = world.stores;
    const [{ basis }] = await inboxes.read([{ userId: reader }]);
    const [block] = await timelines.readBlocks(reader, basis, MAX_KEY, 1);
    const keys = await Promise.all(posts.map(world.getPostKey));
    await timelines.deleteBlocks(reader);
    await timelines.addBlocks([{ ...block, floor: keys.at(-1), keys: packKeys(keys) }]);
    return { reader, posts };
  }

  async function removeFromBlock(userId, key) {
    const { timelines, inboxes } = world.stores;
    const [{ basis }] = await inboxes.read([{ userId }]);
    const [block] = await timelines.readBlocks(userId, basis, MAX_KEY, 1);
    await timelines.addBlocks([{ ...block, keys: packKeys(unpackKeys(block.keys).filter((other) => other !== key)) }]);
  }

  /** Each check leaves the fault as it is, until one is told to repair it. */
  async function expectFoundAndRepaired(userId, finding, isRight) {
    expect((await verify({ userId })).findings).toMatchObject([{ ...finding, userId, repaired: false }]);
    expect(await isRight()).toBe(false);
    expect((await verify({ userId, repair: true })).findings).toMatchObject([{ ...finding, userId, repaired: true }]);
    expect(await isRight()).toBe(true);
    expect((await verify({ userId })).findings).toEqual([]);
  }

  async function miscount(edges, targetId, size) {
    const [count] = await edges.lastSegments([targetId]);
    await edges.storeCounts([{ ...count, size, stamp: stampAbove(count.stamp) }]);
  }

  describe('Verify', () => {
    test('finds nothing in sound data, also amid writes', async () => {
      const { api } = world;
      const { author, readers, posts } = await audience(3);
      const { big, stranger, erased } = freshIds();
      await api.admin.setDeliveryMode({ userId: big, mode: DeliveryMode.PULL });
      for (const reader of [...readers, erased]) await api.follow(reader, big);
      await api.postMany(big, 2);
      await api.walk(erased);
      await api.admin.eraseUser({ userId: erased });
      await api.publish.repost({ userId: author, postId: await api.post(stranger) });
      await api.publish.deletePost({ authorId: author, postId: posts[1] });
      await api.graph.mute({ userId: readers[1], targetId: big });
      await world.settle();
      expect(await verify({ everyone: true })).toEqual({ findings: [], users: 6, posts: posts.length + 2 });
      expect(await verify({ userId: erased })).toMatchObject({ findings: [] });

      let isChecking = true;
      const write = async (step) => {
        for (let turn = 0; isChecking; turn++) await step(turn);
      };
      const writing = Promise.all([
        write(async (turn) => {
          const authorId = turn % 3 ? author : big;
          const postId = await api.post(authorId);
          if (turn % 4) await api.publish.deletePost({ authorId, postId });
        }),
        write(async (turn) => {
          if (turn === 1) await api.unfollow(readers[2], big);
          await api.follow(`fan-${turn}`, author);
          await api.interaction.like({ userId: `fan-${turn}`, postId: posts[2] });
        }),
      ]);
      const { findings } = await verify({ everyone: true }).finally(() => {
        isChecking = false;
      });
      await writing;
      expect(findings).toEqual([]);
      await world.settle();
    });

    test.each([
      ['an inbox', 1, (reader, key) => world.stores.inboxes.remove([reader], key)],
      ['a persistent timeline', 2 * CAP - 2, removeFromBlock],
    ])('finds and repairs a hole in %s', async (_, index, remove) => {
      const { reader, posts } = await createReaderWithBlock();
      await remove(reader, await world.getPostKey(posts[index]));
      const finding = { kind: FindingKind.FEED, postId: posts[index], detail: 'missing from the feed' };
      await expectFoundAndRepaired(reader, finding, async () => (await world.api.walk(reader)).length === posts.length);
      await world.settle();
      await world.flushCaches();
      expect(await world.api.walk(reader)).toEqual(posts);
    });

    test.each([
      ['saved', 'likes: 1 shown, 7 saved, 1 rows'],
      ['live', 'likes: 7 shown, 1 saved, 1 rows'],
    ])('finds and repairs a wrong %s count', async (which, detail) => {
      const { author, fan } = freshIds();
      const { reactions } = world.stores.interactions;
      const postId = await world.api.post(author);
      await world.api.interaction.like({ userId: fan, postId });
      await world.settle();
      const key = await world.getPostKey(postId);
      const target = targetOf(key, 'like');
      const shown = async () => (await world.api.publish.getPost({ postId })).item.counts.likes;
      const counts = async () => [await shown(), ...(await reactions.totals([target]))];
      await expect.poll(counts).toEqual([1, 1]);

      if (which === 'saved') await miscount(reactions, target, 7);
      else
        await new LiveCounts(world.stores, reactions)
          .add([{ edge: { targetId: target }, delta: 6 }])
          .then(() => world.stores.background.idle());
      await expectFoundAndRepaired(author, { kind: FindingKind.POST_COUNT, postId, detail }, async () =>
        (await counts()).every((count) => count === 1),
      );
    });

    test('finds and repairs a wrong follower count', async () => {
      const { author, fan } = freshIds();
      await world.api.follow(fan, author);
      await world.settle();
      await miscount(world.stores.graph.follows, author, 5);
      await expectFoundAndRepaired(
        author,
        { kind: FindingKind.FOLLOWER_COUNT, detail: 'followers: 5 saved, 1 rows' },
        async () => (await world.api.graph.getFollowCounts({ userId: author })).followers === 1,
      );
    });

    test('wakes no reader who is dormant', async () => {
      const { author, reader } = await audience();
      await world.makeDormant(reader);
      await world.api.post(author).then(world.settle);
      const before = await world.stores.timelines.getActiveTimes([reader]);
      expect(await verify({ userId: reader })).toMatchObject({ findings: [], users: 1 });
      expect(await world.stores.timelines.getActiveTimes([reader])).toEqual(before);
      // The rebuilds below count on everyone being recent.
      await world.api.walk(reader);
    });

    test('refuses both or neither of a user and everyone, and the token of another check', async () => {
      const { admin } = world.api;
      for (const call of [admin.verify, admin.rebuildInbox]) {
        for (const request of [{}, { userId: 'user', everyone: true }])
          expect(await refusalOf(call(request))).toMatchObject({ reason: 'INVALID_FIELD', field: 'user_id' });
      }
      const { nextPageToken: pageToken } = await admin.verify({ userId: 'user' });
      expect(await refusalOf(admin.verify({ everyone: true, pageToken }))).toMatchObject({
        reason: 'INVALID_PAGE_TOKEN',
      });
    });
  });

  describe('a rebuild', () => {
    const progress = async () => (await world.api.admin.getRebuild({})).progress;
    async function finished() {
      await expect.poll(progress, { timeout: 45_000 }).toMatchObject({ running: false });
      return progress();
    }
    function watchBuilds() {
      const builds = vi.spyOn(world.stores.inboxes, 'finishBuild');
      return () => builds.mock.calls.map(([userId]) => userId);
    }
    /** Stops the rebuild with some of these readers behind it, and some ahead. */
    async function holdAmid(readers) {
      const middle = (await allReaders()).filter((userId) => readers.includes(userId))[readers.length >> 1];
      return hold(world.stores.inboxes, 'beginBuild', { when: (userId) => userId === middle });
    }
    /** A replica that a test can stop, and whose waits it can see. */
    function startReplica(settings = {}) {
      const background = new Background(createLogger('silent'));
      onTestFinished(() => background.stop());
      const roles = ['publish', 'graph', 'interaction', 'timeline', 'admin'];
      const all = { ...world.storage.settings, roles, ...settings };
      return { background, admin: localApi(startRoles({ ...world.stores, background }, all).routes).admin };
    }

    test('of one reader mends both tiers', async () => {
      const { reader, posts } = await createReaderWithBlock();
      const key = await world.getPostKey(posts[1]);
      await world.stores.inboxes.remove([reader], key);
      await removeFromBlock(reader, key);
      expect(await world.api.walk(reader)).not.toContain(posts[1]);
      expect(await world.api.admin.rebuildInbox({ userId: reader })).toMatchObject({
        progress: { running: false, percent: 100, inboxes: 1 },
      });
      expect(await world.api.walk(reader)).toEqual(posts);
      await world.settle();
      await world.stores.inboxes.drop(reader);
      expect(await world.api.walk(reader)).toEqual(posts);
    });

    test('of all shows its progress, keeps feeds whole, and builds each recent reader once', async () => {
      const { author, readers, posts } = await audience(8);
      const [dormant, holed, lost] = readers;
      await world.makeDormant(dormant);
      await world.stores.inboxes.remove([holed], await world.getPostKey(posts[0]));
      await world.stores.inboxes.drop(lost);
      const built = watchBuilds();
      const held = await holdAmid(readers.slice(1));
      expect((await world.api.admin.rebuildInbox({ everyone: true })).progress.running).toBe(true);
      await held.reached;
      const midway = await progress();
      expect(midway.running).toBe(true);
      expect(midway.percent).toBeGreaterThan(0);
      expect(midway.percent).toBeLessThan(100);
      expect(midway.inboxes).toBeGreaterThan(0);
      expect((await world.api.admin.rebuildInbox({ everyone: true })).progress).toEqual(midway);
      posts.unshift(await world.api.post(author));
      await world.api.settle();
      held.release();

      const recent = (await allReaders()).filter((userId) => userId !== dormant);
      expect(await finished()).toMatchObject({ percent: 100, inboxes: recent.length });
      expect(built().sort()).toEqual(recent.sort());
      await world.settle();
      expect(await world.stores.inboxes.exist([dormant, lost])).toEqual([false, true]);
      for (const reader of readers) expect(await world.api.walk(reader)).toEqual(posts);
    });

    test('stops when it is cancelled', async () => {
      await audience(3);
      const built = watchBuilds();
      const held = hold(world.stores.inboxes, 'beginBuild');
      await world.api.admin.rebuildInbox({ everyone: true });
      await held.reached;
      expect((await world.api.admin.cancelRebuild({})).progress.running).toBe(false);
      held.release();
      await world.settle();
      const { running, percent, inboxes } = await progress();
      expect([running, inboxes]).toEqual([false, built().length]);
      expect(percent).toBeLessThan(100);
      expect(inboxes).toBeLessThan((await allReaders()).length);
    });

    test('goes on in another replica from where the first one stopped', async () => {
      const { readers } = await audience(8);
      const first = startReplica();
      const built = watchBuilds();
      const held = await holdAmid(readers);
      await first.admin.rebuildInbox({ everyone: true });
      await held.reached;
      const earliest = built()[0];
      const stopping = first.background.stop();
      held.release();
      await stopping;

      expect(await progress()).toMatchObject({ running: true });
      world.replica({ sweepIntervalMs: 100 });
      expect(await finished()).toMatchObject({ percent: 100 });
      expect(new Set(built())).toEqual(new Set(await allReaders()));
      expect(built().filter((userId) => userId === earliest)).toHaveLength(1);
    });

    test('waits for as long as its rate asks for the keys that it wrote', async () => {
      const rebuildRate = 2;
      await audience(3);
      const { admin, background } = startReplica({ rebuildRate });
      // The clock stands still and no wait is served, so the longest wait is the price of all keys.
      vi.spyOn(performance, 'now').mockReturnValue(Math.ceil(performance.now()));
      const pause = background.pause.bind(background);
      const isPrice = () => new Error().stack.includes('RateLimit');
      const waits = [];
      vi.spyOn(background, 'pause').mockImplementation(async (ms) => (isPrice() ? waits.push(ms) : pause(ms)));
      const builds = vi.spyOn(world.stores.inboxes, 'finishBuild');
      await admin.rebuildInbox({ everyone: true });
      expect(await finished()).toMatchObject({ percent: 100 });

      const keys = builds.mock.calls.reduce((sum, [, , slice]) => sum + Math.max(1, slice.keys.length), 0);
      // The first second's worth is free.
      expect(Math.max(...waits)).toBe((1000 * keys) / rebuildRate - 1000);
    });
  });

  test('the scan of readers has each once, and Verify reaches them all, whatever their ids', async () => {
    const { timelines } = world.stores;
    const known = await allReaders();
    await timelines.setActiveAt(ODD_IDS, Date.now());
    for (const userId of ODD_IDS) await miscount(world.stores.graph.follows, userId, 1);
    const { findings, users } = await verify({ everyone: true });
    expect(findings.map(({ userId }) => userId).sort()).toEqual(ODD_IDS.toSorted());
    expect(users).toBe((await allReaders(0)).length);

    // Embedded, these fill one part for more than two steps.
    const crowd = Array.from({ length: 2 * ROWS_A_STEP + 1 }, (_, index) => `crowd\0${index}`);
    await timelines.setActiveAt(crowd, Date.now());
    expect((await allReaders()).sort()).toEqual([...known, ...ODD_IDS, ...crowd].sort());
  });
});
