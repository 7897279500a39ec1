// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { encodeChange } from '../../model/events.ts';
import { keyBytes, MAX_KEY, MIN_KEY, timeOf, unpackKeys } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { recordTopology } from '../../platform/redis/failovers.ts';
import { getCeilingMs, SETTLING_MS } from '../../timeline/coverage.ts';
import { ROLES } from '../settings.ts';
import { idsOf } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { runInThePast, useWorld } from '../testing/world.ts';

const CAP = 4;

// Each test holds one side of a race still. The rules are those of docs/architecture.md.
describe.each(DEPLOYMENTS)('%s', (kind) => {
  // Notification reads every new post in the background, and would be the side that is held.
  const roles = ROLES.filter((role) => role !== 'notification').join();
  const world = useWorld(kind, { FEEDMESH_INBOX_CAP: String(CAP), FEEDMESH_ROLES: roles });

  /** A reader with an inbox and a persistent timeline, who follows an author with one post. */
  async function warmReader() {
    const { reader, author, other } = freshIds();
    await world.api.follow(reader, author);
    const old = await world.api.post(author);
    await world.settle();
    await world.api.walk(reader);
    await world.settle();
    return { reader, author, other, old };
  }
  /** A write follows the log too, to check its author, so it would wait behind a round that is held. */
  const elsewhere = (roles = []) => world.replica({ roles: ['publish', 'graph', ...roles] });
  const shiftClock = (ms) => vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms, shouldAdvanceTime: true });
  const keyOf = async (postId) => (await world.stores.posts.lookUpIds([postId]))[0].claim.key;
  /** Whether `key` is in the range of one of the reader's blocks, and whether one has it. */
  async function inspectBlocks(userId, key) {
    const [{ basis }] = await world.stores.inboxes.read([{ userId }]);
    const blocks = await world.stores.timelines.readBlocks(userId, basis, MAX_KEY, 100);
    return {
      isCovered: blocks.some(({ floor, ceilingMs }) => floor <= key && timeOf(key) < ceilingMs),
      isInBlock: blocks.some(({ keys }) => unpackKeys(keys).includes(key)),
    };
  }
  async function importPost(authorId, timeMs, api = world.api) {
    const value = { id: freshIds().post, authorId, createTime: timestampFromMs(timeMs) };
    await api.admin.import({ records: [{ fact: { case: 'post', value } }] });
    return value.id;
  }
  /** Reads from the inbox, and then from one that is rebuilt from blocks. */
  async function expectFeedInBothTiers(reader, expected) {
    await world.settle();
    expect(await world.api.walk(reader)).toEqual(expected);
    await world.settle();
    await world.stores.inboxes.drop(reader);
    expect(await world.api.walk(reader)).toEqual(expected);
  }

  describe('writing', () => {
    test('the order is journal, rows, invalidation, log, acknowledge', async () => {
      const { author } = freshIds();
      const { journal, posts, cache, log } = world.stores;
      const steps = [
        [journal, 'record'],
        [posts, 'claimId'],
        [posts, 'lookUpIds'],
        [posts, 'addToOutbox'],
        [cache, 'delete'],
        [log, 'append'],
      ];
      const events = [];
      const holds = steps.map(([store, method]) => hold(store, method, { at: 'after' }));
      for (const [index, { reached }] of holds.entries()) reached.then(() => events.push(steps[index][1]));
      const posting = world.api.post(author).then(() => events.push('acknowledged'));
      for (const [index, { reached, release }] of holds.entries()) {
        await reached;
        // A round trip to the store, in which a later step that did not wait would get there.
        await world.stores.switches.get('any', 'any');
        expect(events).toEqual(steps.slice(0, index + 1).map(([, method]) => method));
        release();
      }
      await posting;
    });

    test('a retry of a post that finds nothing to change repeats every step', async () => {
      const { reader, author, old } = await warmReader();
      const first = hold(world.stores.cache, 'delete');
      const stuck = world.api.post(author, { requestId: 'r' });
      await first.reached;
      const id = await world.api.post(author, { requestId: 'r' });
      expect(await world.api.walk(reader)).toEqual([id, old]);
      first.release();
      expect(await stuck).toBe(id);
    });

    test("a retry that loses the claim stores the first attempt's content from the journal", async () => {
      const { reader, author, old } = await warmReader();
      const { postId } = freshIds();
      const claim = hold(world.stores.posts, 'claimId', { at: 'after' });
      const firstAttempt = world.api.post(author, { postId, text: 'first' });
      await claim.reached;
      const { post } = await world.replica().publish.createPost({ authorId: author, postId, text: 'second' });
      expect(post.text).toBe('first');
      expect(await world.api.walk(reader)).toEqual([postId, old]);
      claim.release();
      await firstAttempt;
    });

    test('a retry of a follow that finds nothing to change repeats every step', async () => {
      const { reader, other, old } = await warmReader();
      const id = await world.api.post(other);
      await world.settle();
      const first = hold(world.stores.log, 'append');
      const stuck = world.api.follow(reader, other);
      await first.reached;
      await world.api.follow(reader, other);
      expect(await world.api.walk(reader)).toEqual([id, old]);
      first.release();
      await stuck;
    });

    test.each(['put', 'claimId', 'addToOutbox'])('the relay completes a post whose writer died at %s', async (step) => {
      const { reader, author, old } = await warmReader();
      const { postId } = freshIds();
      const mend = fail(world.stores.posts, step);
      await expect(world.api.post(author, { postId })).rejects.toThrow('unavailable');
      mend();
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([postId, old]);
    });

    test('the relay completes a follow whose writer died between its two rows', async () => {
      const { reader, author } = freshIds();
      const mend = fail(world.stores.graph.follows, 'addOutgoing');
      await expect(world.api.follow(reader, author)).rejects.toThrow('unavailable');
      mend();
      await world.settle();
      expect(await world.api.graph.getFollowCounts({ userId: author })).toMatchObject({ followers: 1 });
      expect(await world.api.graph.getFollowCounts({ userId: reader })).toMatchObject({ following: 1 });
    });

    test('the relay copies the current row, and does not undo a later unfollow made on a slower clock', async () => {
      const { reader, author } = freshIds();
      const mend = fail(world.stores.graph.follows, 'addOutgoing');
      await expect(world.api.follow(reader, author)).rejects.toThrow('unavailable');
      const relay = hold(world.stores.graph.follows, 'versions', { all: true, when: () => !vi.isFakeTimers() });
      mend();
      shiftClock(-5000);
      await world.api.unfollow(reader, author);
      vi.useRealTimers();
      relay.release();
      await world.settle();
      expect(await world.api.graph.getFollowCounts({ userId: reader })).toMatchObject({ following: 0 });
      expect((await world.api.graph.listFollowers({ userId: author })).users).toEqual([]);
    });

    test('a write that could not reach the log stands, and the relay announces it', async () => {
      const { reader, author, old } = await warmReader();
      const mend = fail(world.stores.log, 'append');
      const id = await world.api.post(author);
      await world.api.publish.deletePost({ authorId: author, postId: old });
      mend();
      await expect.poll(() => world.api.walk(reader)).toEqual([id]);
    });
  });

  describe('stamps', () => {
    test('a write takes a stamp above the one it replaces, whatever its clock says', async () => {
      const { reader, author, old } = await warmReader();
      shiftClock(-9000);
      await world.api.unfollow(reader, author);
      expect(await world.api.walk(reader)).toEqual([]);
      await world.api.follow(reader, author);
      expect(await world.api.walk(reader)).toEqual([old]);
    });

    test('a post never moves, though a retry comes later', async () => {
      const { reader, author, old } = await warmReader();
      const first = await world.api.post(author, { requestId: 'r' });
      const second = await world.api.post(author);
      await world.api.post(author, { requestId: 'r' });
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([second, first, old]);
    });
  });

  describe('coverage', () => {
    test('a follow writes the follower row first', async () => {
      const { reader, other, old } = await warmReader();
      const row = hold(world.stores.graph.follows, 'addIncoming');
      const following = world.api.follow(reader, other);
      await row.reached;
      // Were the follow visible now, this read would build tiers for it that fan-out does not reach.
      await world.flushCaches();
      await world.api.walk(reader);
      await world.stores.background.idle();
      const finished = hold(world.stores.journal, 'finishJob', { at: 'after', when: (topic) => topic === 'posts' });
      const id = await world.api.post(other);
      await finished.reached;
      finished.release();
      row.release();
      await following;
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([id, old]);
    });

    test('tiers built for one version of a follow do not cover the next', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.unfollow(reader, author);
      const missed = await world.api.post(author);
      await world.settle();
      await world.api.follow(reader, author);
      expect(await world.api.walk(reader)).toEqual([missed, old]);
    });

    test('a reader whose inbox and blocks have expired misses nothing', async () => {
      const { reader, author, old } = await warmReader();
      await world.makeDormant(reader);
      const missed = await world.api.post(author);
      await expectFeedInBothTiers(reader, [missed, old]);
    });
  });

  describe('blocks', () => {
    const createSettledReader = () => runInThePast(warmReader, 3 * SETTLING_MS);
    /** Does what a worker does for an inbox that is due a block. */
    async function checkpoint(reader) {
      await world.stores.timelines.addBlocks(await world.stores.inboxes.takeBlocks([reader], getCeilingMs()));
    }
    /** A reader with a block that covers the time of an undelivered post, and lacks it. `publish` creates that post. */
    async function createReaderWithHole(publish) {
      const { reader, author, old } = await createSettledReader();
      const pushed = await runInThePast(() => world.api.post(author).finally(world.settle), 2.5 * SETTLING_MS);
      const id = await runInThePast(() => publish(author));
      await checkpoint(reader);
      expect(await inspectBlocks(reader, await keyOf(id))).toEqual({ isCovered: true, isInBlock: false });
      return { reader, feed: [id, pushed, old] };
    }

    test('a push that begins on time and completes after a checkpoint is late', async () => {
      let push: ReturnType<typeof hold>;
      const { reader, feed } = await createReaderWithHole((author) => {
        push = hold(world.stores.inboxes, 'push', { all: true });
        return world.api.post(author).finally(() => push.reached);
      });
      push.release();
      await expectFeedInBothTiers(reader, feed);
    });

    test('a post that the relay replays after a checkpoint is late', async () => {
      let restoreBus: () => void;
      const { reader, feed } = await createReaderWithHole((author) => {
        restoreBus = fail(world.stores.bus, 'publish');
        return world.api.post(author);
      });
      restoreBus();
      await expectFeedInBothTiers(reader, feed);
    });

    test('a backdated import is delivered only when its late row is written', async () => {
      const { reader, author, old } = await warmReader();
      const row = hold(world.stores.timelines, 'addLateRows', { all: true });
      const id = await importPost(author, Date.now() - DAY_MS);
      await row.reached;
      expect(await inspectBlocks(reader, await keyOf(id))).toEqual({ isCovered: true, isInBlock: false });
      await world.stores.inboxes.drop(reader);
      expect(await world.api.walk(reader)).toEqual([old, id]);
      row.release();
      await expectFeedInBothTiers(reader, [old, id]);
    });

    test('a first build registers the reader before it reads outboxes, so a backdated import reaches them', async () => {
      const { reader, author } = freshIds();
      await world.api.follow(reader, author);
      const outboxes = hold(world.stores.posts, 'readOutboxes', { at: 'after' });
      const building = world.api.walk(reader);
      await outboxes.reached;
      const id = await importPost(author, Date.now() - DAY_MS);
      await world.api.settle();
      outboxes.release();
      await building;
      await expectFeedInBothTiers(reader, [id]);
    });

    test('a build takes its ceiling before it reads outboxes', async () => {
      const { reader, author } = freshIds();
      await world.api.follow(reader, author);
      const outboxes = hold(world.stores.posts, 'readOutboxes', { at: 'after' });
      let building: Promise<unknown>;
      const id = await runInThePast(async () => {
        building = world.api.walk(reader);
        await outboxes.reached;
        return world.api.post(author).finally(world.api.settle);
      });
      outboxes.release();
      await building;
      await expectFeedInBothTiers(reader, [id]);
    });

    test('an inbox that is evicted while its block is being written leaves no hole, and nor does a lost block', async () => {
      const { reader, author, old } = await createSettledReader();
      const write = hold(world.stores.timelines, 'addBlocks', { when: (blocks) => blocks.length > 0 });
      const writing = checkpoint(reader);
      await write.reached;
      await world.stores.inboxes.drop(reader);
      const missed = await runInThePast(() => world.api.post(author).finally(world.api.settle), SETTLING_MS / 2);
      const restoreStore = fail(world.stores.timelines, 'addBlocks');
      expect(await world.api.walk(reader)).toEqual([missed, old]);
      await world.settle();
      restoreStore();
      write.release();
      await writing;
      await expectFeedInBothTiers(reader, [missed, old]);
    });

    test('a block that is written after a follow does not cover the new followee', async () => {
      const { reader, other, old } = await createSettledReader();
      const id = await runInThePast(() => world.api.post(other).finally(world.settle));
      const write = hold(world.stores.timelines, 'addBlocks', { when: (blocks) => blocks.length > 0 });
      const writing = checkpoint(reader);
      await write.reached;
      await world.api.follow(reader, other);
      expect(await world.api.walk(reader)).toEqual([id, old]);
      write.release();
      await writing;
      await expectFeedInBothTiers(reader, [id, old]);
    });

    test('blocks that were written during a Redis failover are ignored, and older ones are not', async () => {
      const { switches, inboxes, log } = world.stores;
      const { reader, author, old } = await runInThePast(warmReader, 10 * SETTLING_MS);
      await runInThePast(() => checkpoint(reader), 8 * SETTLING_MS);
      const publishTwo = () => world.api.postMany(author, 2).finally(world.settle);
      const ids = await runInThePast(publishTwo, 4 * SETTLING_MS);
      // One process has moved to the new primary, whose inbox lacks a push that another sent to the old one.
      await runInThePast(() => recordTopology(switches, [], ['old']), DAY_MS);
      await runInThePast(() => recordTopology(switches, [], ['new']), 4 * SETTLING_MS);
      await inboxes.remove([reader], await keyOf(ids[0]));
      await runInThePast(() => checkpoint(reader), 2.5 * SETTLING_MS);
      expect(await inspectBlocks(reader, await keyOf(ids[0]))).toEqual({ isCovered: true, isInBlock: false });

      await recordTopology(switches, ['old'], ['new']);
      onTestFinished(async () => {
        for (const name of (await switches.list('redis_failovers')).keys())
          await switches.set('redis_failovers', name, 0);
        await log.restart();
      });
      await world.flushCaches();
      expect(await world.api.admin.explain({ userId: reader, postId: old })).toMatchObject({
        delivery: Delivery.TIMELINE,
      });
      expect(await world.api.walk(reader)).toEqual([...ids, old]);
    });
  });

  describe('merging a follow', () => {
    test.each([
      ['inboxes', 'beginBuild', 'before'],
      ['posts', 'readOutboxes', 'after'],
    ])('keeps the posts that are delivered while %s.%s is held', async (store, method, at) => {
      const { reader, author, other, old } = await warmReader();
      const history = await world.api.post(other);
      await world.settle();
      await world.api.follow(reader, other);
      const reads = vi.spyOn(world.stores.posts, 'readOutboxes');
      const step = hold(world.stores[store], method, { at });
      const merging = world.api.walk(reader);
      await step.reached;
      const ids = [await world.api.post(author), await world.api.post(other)].reverse();
      await world.api.settle();
      step.release();
      await merging;
      expect(reads.mock.calls[0][0]).toEqual([other]);
      await expectFeedInBothTiers(reader, [...ids, history, old]);
    });

    test('builds from outboxes if the stored coverage is not that of the inbox', async () => {
      const { inboxes } = world.stores;
      const { reader, other, old } = await warmReader();
      const [{ basis }] = await inboxes.read([{ userId: reader }]);
      const id = await world.api.post(other);
      await world.api.follow(reader, other);
      await world.api.walk(reader);
      await world.settle();
      // A replica that read the follows earlier builds last.
      await inboxes.beginBuild(reader, 'replica1', basis, getCeilingMs());
      await inboxes.finishBuild(reader, 'replica1', { keys: [await keyOf(old)], floor: MIN_KEY });
      await expectFeedInBothTiers(reader, [id, old]);
    });
  });

  describe('delivering', () => {
    test('an unpushed post raises its pull mark before it counts as delivered', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.setDeliveryMode({ userId: author, mode: DeliveryMode.PULL });
      const mark = hold(world.stores.timelines, 'raisePullMark');
      const id = await world.api.post(author);
      await mark.reached;
      const early = world.replica();
      expect(await early.walk(reader)).toEqual([id, old]);
      mark.release();
      await world.settle();
      for (const api of [early, world.replica()]) expect(await api.walk(reader)).toEqual([id, old]);
    });

    test('every unpushed post raises the mark, also after a time of pushing', async () => {
      const { reader, author, old } = await warmReader();
      const ids = [old];
      for (const mode of [DeliveryMode.PULL, DeliveryMode.PUSH, DeliveryMode.PULL, DeliveryMode.PUSH]) {
        await world.api.admin.setDeliveryMode({ userId: author, mode });
        ids.unshift(...(await world.api.postMany(author, CAP + 1)));
        await world.settle();
        for (const api of [world.api, world.replica()]) expect(await api.walk(reader, 2)).toEqual(ids);
      }
    });
  });

  describe('reading', () => {
    test('a read uses a log fetch sent after it arrived', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.pauseDelivery({});
      const postsOf = async () => idsOf(await world.api.timeline.getUserTimeline({ authorId: author }));
      await postsOf();
      const fetch = hold(world.stores.log, 'fetch', { at: 'after' });
      const earlier = world.api.walk(reader);
      await fetch.reached;
      const id = await elsewhere().post(author);
      const later = [world.api.walk(reader), postsOf()];
      fetch.release();
      for (const read of later) expect(await read).toEqual([id, old]);
      await earlier;
    });

    test('a read keeps a post whose delivery it learned of after asking for the inbox', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.pauseDelivery({});
      const id = await world.api.post(author);
      await world.api.walk(reader);
      // The inbox is read at once, and the log of the same round only after the delivery.
      const inbox = hold(world.stores.inboxes, 'read', { at: 'after' });
      const real = world.stores.log.fetch;
      const delivered = inbox.reached.then(() => world.api.admin.resumeDelivery({})).then(world.api.settle);
      const asked = vi.spyOn(world.stores.inboxes, 'read');
      const fetch = vi.spyOn(world.stores.log, 'fetch').mockImplementation(async (position) => {
        await Promise.resolve();
        if (asked.mock.calls.length > 0) {
          // The workers fetch the log too.
          fetch.mockRestore();
          await delivered;
        }
        return real(position);
      });
      const reading = world.api.walk(reader);
      await delivered;
      inbox.release();
      expect(await reading).toEqual([id, old]);
    });
  });

  describe('building an inbox', () => {
    test('a push never creates one', async () => {
      const { reader, author, old } = await warmReader();
      await world.stores.inboxes.drop(reader);
      const id = await world.api.post(author);
      await world.settle();
      expect(await world.stores.inboxes.exist([reader])).toEqual([false]);
      expect(await world.api.walk(reader)).toEqual([id, old]);
    });

    test('a post delivered during the build is kept', async () => {
      const { reader, author, old } = await warmReader();
      await world.stores.inboxes.drop(reader);
      const below = hold(world.stores.posts, 'readOutboxes', { at: 'after' });
      const building = world.api.walk(reader);
      await below.reached;
      const id = await world.api.post(author);
      await world.api.settle();
      below.release();
      await building;
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([id, old]);
    });

    test('a build fetches the log afresh, and takes in a post that was pushed just before it began', async () => {
      const { reader, author, old } = await warmReader();
      await world.stores.inboxes.drop(reader);
      const begin = hold(world.stores.inboxes, 'beginBuild');
      const building = world.api.walk(reader);
      await begin.reached;
      // No round but the build's own may bring news of the post.
      const rounds = hold(world.stores.log, 'fetch', { at: 'after' });
      await rounds.reached;
      const rows = hold(world.stores.timelines, 'addLateRows', { all: true });
      const id = await importPost(author, Date.now() - DAY_MS, elsewhere(['admin', 'interaction']));
      await rows.reached;
      const begun = hold(world.stores.inboxes, 'read');
      begin.release();
      await expect.poll(() => world.stores.inboxes.exist([reader])).toEqual([true]);
      rounds.release();
      begun.release();
      await building;
      rows.release();
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([old, id]);
    });

    test('a build finishes only its own inbox, and reads are whole while it is stuck', async () => {
      const { reader, author, old } = await warmReader();
      await world.stores.inboxes.drop(reader);
      const slow = hold(world.stores.inboxes, 'finishBuild');
      const slowRead = world.api.walk(reader);
      await slow.reached;
      const [second, third] = [world.replica(), world.replica()];
      expect(await second.walk(reader)).toEqual([old]);

      await world.stores.inboxes.drop(reader);
      const id = await world.api.post(author);
      await world.api.settle();
      const next = hold(world.stores.inboxes, 'finishBuild');
      const nextRead = second.walk(reader);
      await next.reached;
      slow.release();
      await slowRead;
      expect(await third.walk(reader)).toEqual([id, old]);
      next.release();
      await nextRead;
      expect(await third.walk(reader)).toEqual([id, old]);
    });
  });

  describe('filling a cache', () => {
    test('a load that a delete overtook is not joined, not kept, and does not land in the shared cache', async () => {
      const { author } = freshIds();
      const id = await world.api.post(author);
      await world.settle();
      const postsOf = async (api) => idsOf(await api.timeline.getUserTimeline({ authorId: author }));
      // The outbox keeps the key, so only the post's own absence can hide it.
      vi.spyOn(world.stores.posts, 'readOutboxes').mockResolvedValue({ keys: [await keyOf(id)], floor: MIN_KEY });
      const load = hold(world.stores.posts, 'get', { at: 'after' });
      const slowRead = postsOf(world.api);
      await load.reached;
      await world.api.publish.deletePost({ authorId: author, postId: id });
      expect(await postsOf(world.api)).toEqual([]);
      load.release();
      expect(await slowRead).toEqual([id]);
      await world.settle();
      for (const api of [world.api, world.replica()]) expect(await postsOf(api)).toEqual([]);
    });

    test('a thousand concurrent misses on one post cause one load', async () => {
      const { author } = freshIds();
      const postId = await world.api.post(author);
      await world.settle();
      const apis = [world.api, world.replica()];
      await Promise.all(apis.map((api) => api.publish.batchGetPosts({})));
      const loads = vi.spyOn(world.stores.posts, 'get');
      const replies = await Promise.all(
        Array.from({ length: 1000 }, (_, n) => apis[n % 2].publish.getPost({ postId })),
      );
      expect(new Set(replies.map(({ item }) => item.post.id))).toEqual(new Set([postId]));
      expect(loads).toHaveBeenCalledTimes(1);
    });
  });

  describe('a gap in the log', () => {
    test('empties the caches and finds the undelivered posts in the journal', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.pauseDelivery({});
      const rounds = hold(world.stores.log, 'fetch');
      await rounds.reached;
      const id = await elsewhere().post(author);
      await world.api.publish.deletePost({ authorId: author, postId: old });
      await world.stores.log.restart();
      rounds.release();
      expect(await world.api.walk(reader)).toEqual([id]);
    });

    test('fetches the inbox again, as a post may be delivered before the journal is read', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.pauseDelivery({});
      const id = await world.api.post(author);
      // The new replica's first round is this read's, and its first look at the pull marks follows the journal's.
      const real = world.stores.journal.unfinished;
      const inbox = hold(world.stores.inboxes, 'read', { at: 'after' });
      const reading = world.replica().walk(reader);
      await inbox.reached;
      await world.api.admin.resumeDelivery({});
      await world.api.settle();
      const unfinished = [];
      for await (const entries of real(['posts'])) unfinished.push(...entries);
      expect(unfinished).toEqual([]);
      inbox.release();
      expect(await reading).toEqual([id, old]);
    });

    test('reads the pull marks after the journal', async () => {
      const { reader, author, old } = await warmReader();
      await world.api.admin.setDeliveryMode({ userId: author, mode: DeliveryMode.PULL });
      await world.api.admin.pauseDelivery({});
      const id = await world.api.post(author);
      const marks = hold(world.stores.timelines, 'pullMarks', { at: 'after' });
      const reading = world.replica().walk(reader);
      await marks.reached;
      await world.api.admin.resumeDelivery({});
      await world.api.settle();
      marks.release();
      expect(await reading).toEqual([id, old]);
    });
  });

  describe('undelivered posts', () => {
    test('are forgotten once the journal no longer has them', async () => {
      const { reader, other, old } = await warmReader();
      const id = await world.api.post(other);
      await world.settle();
      await world.api.follow(reader, other);
      await world.api.walk(reader);
      const ghost = `${(await keyOf(id)).slice(0, 8)}unsorted`;
      const loads = vi.spyOn(world.stores.posts, 'get');
      /** Whether a read looks for the ghost, after its cached absence is dropped. */
      const isTracked = async () => {
        await world.stores.cache.delete([`post:${keyBytes(ghost).toString('hex')}`]);
        await world.stores.log.append(encodeChange({ case: 'deleted', value: { key: keyBytes(ghost) } }));
        loads.mockClear();
        expect(await world.api.walk(reader)).toEqual([id, old]);
        return loads.mock.calls.flat(2).includes(ghost);
      };
      await expect
        .poll(async () => {
          await world.stores.log.append(
            encodeChange({ case: 'posted', value: { key: keyBytes(ghost), authorId: other } }),
          );
          return isTracked();
        })
        .toBe(true);
      await expect.poll(isTracked).toBe(false);
    });

    test('past their cap make pages degraded, until delivery catches up', async () => {
      const { reader, author, old } = await warmReader();
      const replica = world.replica({ maxUndelivered: 2 });
      await world.api.admin.pauseDelivery({});
      const ids = await world.api.postMany(author, 3);
      const page = () => replica.timeline.getHomeTimeline({ userId: reader });
      expect((await page()).degraded).toBe(true);
      await world.api.admin.resumeDelivery({});
      await expect.poll(async () => (await page()).degraded).toBe(false);
      expect(idsOf(await page())).toEqual([...ids, old]);
    });
  });
});
