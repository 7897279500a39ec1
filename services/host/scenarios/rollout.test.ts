// Test projects: embedded, cluster
import { afterEach, describe, expect, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const STEPS = [0, 1, 10, 50, 100];
const GATE_CLOSED = { code: 'FailedPrecondition', reason: 'ROLLOUT_GATE_CLOSED' };

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_INBOX_CAP: '4' });
  const force = (percent, newUsers = false) => world.api.admin.setRollout({ percent, newUsers, force: true });
  const state = async () => (await world.api.admin.getRollout({})).rollout;
  afterEach(() => force(100));

  /** Whether a read is served from an inbox, seen in that it builds one where there is none. */
  async function useInboxes(readers, api = world.api) {
    await Promise.all(readers.map((reader) => world.stores.inboxes.drop(reader).then(() => api.firstPage(reader))));
    return world.stores.inboxes.exist(readers);
  }

  async function warmReader() {
    const { reader, author } = freshIds();
    await world.api.follow(reader, author);
    await world.api.walk(reader);
    await world.stores.background.idle();
    const posts = await world.api.postMany(author, 2);
    await world.settle();
    return { reader, author, posts };
  }

  async function readerWithHole() {
    const { reader, posts } = await warmReader();
    await world.stores.inboxes.remove([reader], await world.getPostKey(posts[0]));
    return { reader, posts };
  }

  test('everyone is served from inboxes until an operator says otherwise', async () => {
    expect(await state()).toMatchObject({ percent: 100, newUsers: false });
    for (const request of [{}, { percent: 101 }])
      expect(await refusalOf(world.api.admin.setRollout(request))).toMatchObject({ field: 'percent' });
  });

  test('feeds are the same at every step, forward and back', async () => {
    const { api } = world;
    const { small, big, muted, stranger } = freshIds();
    const readers = Array.from({ length: 6 }, (_, index) => `stepper-${index}`);
    await api.admin.setDeliveryMode({ userId: big, mode: DeliveryMode.PULL });
    await Promise.all(
      readers.map(async (userId) => {
        for (const author of [small, big, muted]) await api.follow(userId, author);
        await api.graph.mute({ userId, targetId: muted });
      }),
    );
    const feed = [];
    for (const percent of [...STEPS, 10, 100]) {
      await force(percent);
      const [deleted, , reposted] = await Promise.all([small, muted, stranger].map((author) => api.post(author)));
      await api.publish.repost({ userId: small, postId: reposted });
      feed.unshift(...[reposted, await api.post(big), await api.post(small)].reverse());
      await api.publish.deletePost({ authorId: small, postId: deleted });
      expect(await Promise.all(readers.map((reader) => api.walk(reader, 5)))).toEqual(readers.map(() => feed));
    }
  });

  test('a share has all of a smaller one, and is about its size', async () => {
    const readers = Array.from({ length: 200 }, (_, index) => `user-${index}`);
    const { author } = freshIds();
    const postId = await world.api.post(author);
    const records = readers.map((userId) => ({ fact: { case: 'follow', value: { userId, targetId: author } } }));
    await world.api.admin.import({ records });
    const bounds = { 0: [0, 0], 1: [1, 6], 10: [10, 32], 50: [80, 120], 100: [200, 200] };
    let smaller = [];
    for (const percent of STEPS) {
      await force(percent);
      const answers = await Promise.all(readers.map((userId) => world.api.admin.explain({ userId, postId })));
      const share = readers.filter((_, index) => answers[index].delivery !== Delivery.ROLLOUT);
      expect(share).toEqual(expect.arrayContaining(smaller));
      expect(share.length).toBeGreaterThanOrEqual(bounds[percent][0]);
      expect(share.length).toBeLessThanOrEqual(bounds[percent][1]);
      const sample = [...share.slice(0, 3), ...readers.slice(0, 5)].filter((id, at, all) => all.indexOf(id) === at);
      expect(await useInboxes(sample)).toEqual(sample.map((reader) => share.includes(reader)));
      smaller = share;
    }
  });

  test('new users come first, and stay in at the next step', async () => {
    const { author, other } = freshIds();
    const [veteran, newcomer] = ['veteran', 'newcomer'];
    await world.api.follow(veteran, author);
    await force(0);
    expect(await force(0, true)).toMatchObject({ rollout: { percent: 0, newUsers: true } });
    for (const reader of [veteran, newcomer]) await world.api.follow(reader, other);
    expect(await useInboxes([veteran, newcomer])).toEqual([false, true]);
    await force(1, true);
    expect(await useInboxes([veteran, newcomer])).toEqual([false, true]);
    await force(1);
    expect(await useInboxes([veteran, newcomer])).toEqual([false, false]);
  });

  test('a running replica follows, and so does one that starts later', async () => {
    const { reader } = await warmReader();
    const running = world.replica();
    expect(await useInboxes([reader], running)).toEqual([true]);
    await force(0);
    for (const replica of [running, world.replica()])
      await expect.poll(() => useInboxes([reader], replica)).toEqual([false]);
  });

  test('a roll-back stops using inboxes, and keeps them whole for the way forward', async () => {
    const holed = await readerWithHole();
    const { reader, author, posts } = await warmReader();
    expect(await world.api.walk(holed.reader)).toEqual(holed.posts.slice(1));
    const builds = vi.spyOn(world.stores.inboxes, 'beginBuild');
    await world.api.admin.setRollout({ percent: 0 });
    expect(await world.api.walk(holed.reader)).toEqual(holed.posts);
    posts.unshift(await world.api.post(author));
    await world.settle();
    expect(await world.api.walk(reader)).toEqual(posts);

    await force(100);
    expect(await world.api.admin.explain({ userId: reader, postId: posts[0] })).toMatchObject({
      delivery: Delivery.INBOX,
    });
    expect(await world.api.walk(reader)).toEqual(posts);
    expect(builds).not.toHaveBeenCalled();
  });

  test('shadow reads count matches and mismatches, for all replicas and for their own step only', async () => {
    const sound = await warmReader();
    const holed = await readerWithHole();
    await force(0);
    const replicas = [world.replica({ shadowEvery: 1 }), world.replica({ shadowEvery: 1 })];
    for (const replica of replicas) await replica.admin.getRollout({});
    for (const replica of [...replicas, replicas[0], world.api]) await replica.firstPage(sound.reader);
    expect(await replicas[1].firstPage(holed.reader)).toEqual(holed.posts);
    await world.settle();
    await expect.poll(state).toMatchObject({ compared: 4, mismatched: 1, mismatchRate: 0.25, mayAdvance: false });

    await force(1);
    for (const { admin } of replicas) expect((await admin.getRollout({})).rollout).toMatchObject({ compared: 0 });
  });

  test('once inboxes are in use, a match counts only if the inbox was not built for it', async () => {
    const { reader: userId } = await warmReader();
    await force(1);
    await world.stores.inboxes.drop(userId);
    for (const compared of [0, 1]) {
      await world.api.admin.verify({ userId });
      expect(await state()).toMatchObject({ compared });
    }
  });

  test('the gate needs 1,000 comparisons with under 0.1% mismatches, anew at each step', async () => {
    const { admin } = world.api;
    const holed = await readerWithHole();
    const { idle } = freshIds();
    await world.api.walk(idle);
    await admin.setRollout({ percent: 0 });
    for (const step of [{ percent: 1 }, { percent: 0, newUsers: true }])
      expect(await refusalOf(admin.setRollout(step))).toMatchObject(GATE_CLOSED);

    const compare = (userId) => admin.verify({ userId });
    // As another replica would store them. A thousand real ones take many seconds.
    const { switches } = world.stores;
    await switches.set('rollout_tallies', `${await switches.get('rollout', 'id')} compared elsewhere`, 998);
    await compare(idle);
    expect(await state()).toMatchObject({ percent: 0, compared: 999, mismatched: 0, mayAdvance: false });
    await compare(holed.reader);
    expect(await refusalOf(admin.setRollout({ percent: 1 }))).toMatchObject({
      ...GATE_CLOSED,
      message: expect.stringContaining('1 in 1000'),
    });
    await compare(idle);
    expect(await state()).toMatchObject({ compared: 1001, mismatched: 1, mayAdvance: true });

    // The second is a retry.
    for (let call = 0; call < 2; call++)
      expect((await admin.setRollout({ percent: 1 })).rollout).toMatchObject({ percent: 1, compared: 0 });
    expect(await refusalOf(admin.setRollout({ percent: 10 }))).toMatchObject(GATE_CLOSED);
  });
});
