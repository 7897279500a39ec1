// Test projects: embedded, cluster
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { Delivery, DeliverySchema, Verdict, VerdictSchema } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { BulkQueue, FanoutQueue } from '../../model/events.ts';
import { MAX_KEY } from '../../model/key.ts';
import { DEFAULT_RETRIES } from '../../platform/bus/bus.ts';
import { getCeilingMs, SETTLING_MS } from '../../timeline/coverage.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { runInThePast, useWorld } from '../testing/world.ts';

const namesIn = (schema) => schema.values.slice(1).map(({ localName }) => localName);

describe.each(DEPLOYMENTS)('%s', (kind) => {
  // No sweep, which would send a dead letter's job again by itself.
  const world = useWorld(kind, { FEEDMESH_SWEEP_INTERVAL_MS: '600000' });

  /** Explain's answer by name, once a walk has agreed with it. */
  async function explain(userId, postId) {
    const { inFeed, verdict, delivery, repostedBy, explanation } = await world.api.admin.explain({ userId, postId });
    expect((await world.api.walk(userId)).includes(postId)).toBe(inFeed);
    expect(inFeed).toBe(verdict === Verdict.SHOWN);
    expect(inFeed).toBe(delivery !== Delivery.UNSPECIFIED);
    expect(explanation).toMatch(/^[A-Z].*\.$/);
    return { verdict: Verdict[verdict], delivery: Delivery[delivery], repostedBy };
  }

  async function warmReader() {
    const { reader, author, post } = freshIds();
    await world.api.follow(reader, author);
    await world.api.walk(reader);
    await world.stores.background.idle();
    return { reader, author, post };
  }

  /** What turns a post in the feed into one with that verdict. */
  const verdicts = {
    SHOWN: async () => {},
    NO_SUCH_POST: ({ publish }, { author, post }) => publish.deletePost({ authorId: author, postId: post }),
    NOT_FOLLOWED: (api, { reader, author }) => api.unfollow(reader, author),
    AUTHOR_SUSPENDED: ({ admin }, { author }) =>
      admin.setAccountStatus({ userId: author, status: AccountStatus.SUSPENDED }),
    AUTHOR_ERASED({ admin }, { author }) {
      // Once the erasure has removed the post, there is no such post.
      hold(world.stores.bus, 'publish', { all: true, when: (queue) => queue === 'bulk_erasures' });
      return admin.eraseUser({ userId: author });
    },
    IN_REVIEW: ({ admin }, { post }) => admin.setPostStatus({ postId: post, status: PostStatus.IN_REVIEW }),
    HIDDEN: ({ admin }, { post }) => admin.setPostStatus({ postId: post, status: PostStatus.HIDDEN }),
    BLOCKED: ({ graph }, { reader, author }) => graph.block({ userId: author, targetId: reader }),
    MUTED: ({ graph }, { reader, author }) => graph.mute({ userId: reader, targetId: author }),
    async PRIVATE_ACCOUNT(api, { reader, author }) {
      await api.graph.updateAccount({ userId: author, isPrivate: true });
      await api.unfollow(reader, author);
    },
    async FOLLOWERS_ONLY(api, { reader, author, post }) {
      await api.publish.updatePost({ authorId: author, postId: post, visibility: Visibility.FOLLOWERS });
      await api.unfollow(reader, author);
    },
    async READER_SUSPENDED({ admin, publish }, { reader, author, post }) {
      await publish.updatePost({ authorId: author, postId: post, visibility: Visibility.FOLLOWERS });
      await admin.setAccountStatus({ userId: reader, status: AccountStatus.SUSPENDED });
    },
    PRIVATE_POST: ({ publish }, { author, post }) =>
      publish.updatePost({ authorId: author, postId: post, visibility: Visibility.PRIVATE }),
  };

  test.each(namesIn(VerdictSchema))('the verdict %s agrees with a walk', async (verdict) => {
    const ids = await warmReader();
    await world.api.post(ids.author, { postId: ids.post });
    expect(await explain(ids.reader, ids.post)).toMatchObject({ verdict: 'SHOWN' });
    await verdicts[verdict](world.api, ids);
    expect(await explain(ids.reader, ids.post)).toMatchObject({ verdict, repostedBy: '' });
  });

  const deliver = ({ author, post }) => world.api.post(author, { postId: post }).then(world.settle);
  /** What makes a post reach a warm reader that way. */
  const deliveries = {
    INBOX: deliver,
    async TIMELINE(ids) {
      await runInThePast(() => deliver(ids));
      await world.api.admin.rebuildInbox({ userId: ids.reader });
      await world.settle();
      await world.stores.inboxes.drop(ids.reader);
    },
    QUEUED: ({ author, post }) =>
      world.api.admin.pauseDelivery({}).then(() => world.api.post(author, { postId: post })),
    PULLED: (ids) =>
      world.api.admin.setDeliveryMode({ userId: ids.author, mode: DeliveryMode.PULL }).then(() => deliver(ids)),
    OUTBOX: (ids) => world.makeDormant(ids.reader).then(() => deliver(ids)),
    async ROLLOUT(ids) {
      onTestFinished(() => world.api.admin.setRollout({ percent: 100, force: true }));
      await world.api.admin.setRollout({ percent: 0 });
      await deliver(ids);
    },
    NO_CACHES: (ids) => deliver(ids).then(() => fail(world.stores.log, 'fetch')),
  };

  test.each(namesIn(DeliverySchema))('the delivery %s agrees with a walk', async (delivery) => {
    const ids = await warmReader();
    await deliveries[delivery](ids);
    expect(await explain(ids.reader, ids.post)).toEqual({ verdict: 'SHOWN', delivery, repostedBy: '' });
  });

  test('it names the reposter whom the feed shows, for as long as one is left', async () => {
    const { reader, author: first } = await warmReader();
    const { second, stranger } = freshIds();
    await world.api.follow(reader, second);
    const postId = await world.api.post(stranger);
    for (const userId of [first, second]) await world.api.publish.repost({ userId, postId });
    for (const reposter of [first, second]) {
      expect(await explain(reader, postId)).toMatchObject({ verdict: 'SHOWN', repostedBy: reposter });
      await world.api.graph.mute({ userId: reader, targetId: reposter });
    }
    expect(await explain(reader, postId)).toMatchObject({ verdict: 'NOT_FOLLOWED' });
  });

  test('it builds no inbox, and wakes no reader', async () => {
    const { reader, author, unknown } = freshIds();
    await world.api.follow(reader, author);
    const postId = await world.api.post(author);
    await world.settle();
    expect(await world.api.admin.explain({ userId: reader, postId })).toMatchObject({ delivery: Delivery.OUTBOX });
    await world.settle();
    expect(await world.stores.inboxes.exist([reader])).toEqual([false]);
    expect(await world.stores.timelines.getActiveTimes([reader])).toEqual([undefined]);
    expect(await explain(reader, unknown)).toMatchObject({ verdict: 'NO_SUCH_POST' });
  });

  test('it refuses a missing id and an erased reader', async () => {
    const { admin } = world.api;
    const { erased } = freshIds();
    await admin.eraseUser({ userId: erased });
    expect(await refusalOf(admin.explain({ postId: 'post' }))).toMatchObject({ field: 'user_id' });
    expect(await refusalOf(admin.explain({ userId: 'user' }))).toMatchObject({ field: 'post_id' });
    expect(await refusalOf(admin.explain({ userId: erased, postId: 'post' }))).toMatchObject({
      reason: 'ACCOUNT_ERASED',
    });
    await world.settle();
  });

  test('only the embedded deployment makes backups', async () => {
    const outcome = await world.api.admin.backup({}).then(
      () => 'made',
      ({ reason }) => ErrorReason[reason],
    );
    expect(outcome).toBe(kind === 'embedded' ? 'made' : 'NOT_EMBEDDED');
  });

  test('a dead letter that is replayed after a block has covered its time is in the rebuilt inbox', async () => {
    const { inboxes, timelines } = world.stores;
    const { reader, author, post } = await runInThePast(warmReader, 3 * SETTLING_MS);
    vi.spyOn(DEFAULT_RETRIES, 'maxAttempts', 'get').mockReturnValue(1);
    const restoreStore = fail(inboxes, 'push');
    await runInThePast(async () => {
      await world.api.post(author, { postId: post });
      await expect.poll(async () => (await world.api.admin.listDeadLetters({})).total).toBe(1);
    });
    const [{ basis }] = await inboxes.read([{ userId: reader }]);
    const [block] = await timelines.readBlocks(reader, basis, MAX_KEY, 1);
    await timelines.addBlocks([{ ...block, ceilingMs: getCeilingMs() }]);
    await inboxes.drop(reader);
    expect(await explain(reader, post)).toMatchObject({ delivery: 'QUEUED' });

    restoreStore();
    await world.api.admin.replayDeadLetters({});
    await world.settle();
    await inboxes.drop(reader);
    expect(await explain(reader, post)).toMatchObject({ delivery: 'TIMELINE' });
  });

  test('dead letters are listed with what they are about, stay in feeds, and are delivered by a replay', async () => {
    const { admin } = world.api;
    const { reader, author } = await warmReader();
    const { erased, early, late } = freshIds();
    await world.settle();
    vi.spyOn(DEFAULT_RETRIES, 'maxAttempts', 'get').mockReturnValue(1);
    const mends = [fail(world.stores.inboxes, 'push'), fail(world.stores.timelines, 'eraseUser')];
    const doomed = [
      () => world.api.post(author, { postId: early }),
      () => world.api.post(author, { postId: late }),
      () => admin.eraseUser({ userId: erased }),
      () => world.stores.bus.publish(FanoutQueue.inbox.large, Buffer.of(0xff)),
    ];
    for (const [index, send] of doomed.entries()) {
      await send();
      await expect.poll(async () => (await admin.listDeadLetters({})).total).toBe(index + 1);
    }
    const letters = [
      { queue: FanoutQueue.inbox.small, userId: author, postId: early },
      { queue: FanoutQueue.inbox.small, userId: author, postId: late },
      { queue: BulkQueue.erasures, userId: erased, postId: '' },
      { queue: FanoutQueue.inbox.large, userId: '', postId: '' },
    ];
    expect(await admin.listDeadLetters({})).toMatchObject({ deadLetters: letters });
    expect(await admin.listDeadLetters({ limit: 1 })).toMatchObject({ deadLetters: [letters[0]], total: 4 });
    expect(await explain(reader, early)).toMatchObject({ delivery: 'QUEUED' });

    for (const mend of mends) mend();
    expect(await admin.replayDeadLetters({ limit: 1 })).toMatchObject({ replayed: 1 });
    await expect.poll(() => explain(reader, early)).toMatchObject({ delivery: 'INBOX' });
    expect(await explain(reader, late)).toMatchObject({ delivery: 'QUEUED' });
    expect(await admin.replayDeadLetters({})).toMatchObject({ replayed: 3 });
    await world.settle();
    expect(await explain(reader, late)).toMatchObject({ delivery: 'INBOX' });
    await expect.poll(() => admin.listDeadLetters({})).toMatchObject({ deadLetters: [letters[3]], total: 1 });
  });
});
