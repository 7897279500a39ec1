// Test projects: embedded, cluster
import { describe, expect, test } from 'vitest';
import { idsOf } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);

  test('without Redis a pull is whole if it fits, and else has the 100 followees who posted last and says so', async () => {
    const { reader, author } = freshIds();
    const [roomy, tight] = [world.replica(), world.replica({ pullBudget: 104 })];
    const authors = Array.from({ length: 105 }, (_, index) => `${author}-${index}`);
    // The quiet ones are followed last, so that only their posts' times can leave them out.
    const [quiet, busy] = [authors.slice(0, 5), authors.slice(5)];
    const posts = [];
    for (const group of [busy, quiet]) await Promise.all(group.map((id) => world.api.follow(reader, id)));
    const { newerPageToken } = await tight.timeline.getHomeTimeline({ userId: reader });
    for (const group of [quiet, busy]) posts.push(await Promise.all(group.map((id) => world.api.post(id))));
    await tight.firstPage(reader);

    const restore = fail(world.stores.log, 'fetch');
    expect((await roomy.walk(reader, 100)).sort()).toEqual(posts.flat().sort());
    expect(await roomy.timeline.getHomeTimeline({ userId: reader })).toMatchObject({ degraded: false });
    expect((await tight.walk(reader, 100)).sort()).toEqual(posts[1].sort());
    const poll = await tight.timeline.getHomeTimeline({ userId: reader, pageToken: newerPageToken });
    expect(poll).toMatchObject({ degraded: true, nextPageToken: '', newerPageToken });

    restore();
    expect((await tight.walk(reader, 100, poll.newerPageToken)).sort()).toEqual(posts.flat().sort());
  });

  test('cold reads that hang are limited, and hold up no warm one', async () => {
    const { warm, cold, author } = freshIds();
    const api = world.replica({ coldReads: 1 });
    await api.follow(warm, author);
    const post = await api.post(author);
    await api.firstPage(warm);
    const stuck = hold(world.stores.timelines, 'coverage', { all: true });
    const reads = Array.from({ length: 10 }, (_, index) => api.firstPage(`${cold}-${index}`));
    expect(await refusalOf(Promise.race(reads))).toMatchObject({ reason: 'OVERLOADED' });
    expect(await api.firstPage(warm)).toEqual([post]);
    stuck.release();
    expect((await Promise.allSettled(reads)).filter(({ status }) => status === 'fulfilled')).toHaveLength(9);
  });

  test("one user's cold reads do not delay another's", async () => {
    const { busy, other, author } = freshIds();
    const api = world.replica({ coldReads: 2 });
    for (const userId of [busy, other]) await api.follow(userId, author);
    const postId = await api.post(author);
    // Without the change log, every read is a cold read.
    fail(world.stores.log, 'fetch');
    const blockedCall = hold(world.stores.posts, 'readOutboxes', { all: true, when: (ids) => ids.includes(busy) });
    const busyReads = Array.from({ length: 10 }, () => api.firstPage(busy));
    await blockedCall.reached;
    expect(await api.firstPage(other)).toEqual([postId]);
    blockedCall.release();
    await Promise.all(busyReads);
  });

  test("one user's pulls do not exhaust the pull budget of another", async () => {
    const { busy, other, third, author } = freshIds();
    const api = world.replica({ pullBudget: 150 });
    const records = [busy, other, third].flatMap((userId) =>
      Array.from({ length: 101 }, (_, index) => ({
        fact: { case: 'follow', value: { userId, targetId: `${author}-${index}` } },
      })),
    );
    await api.admin.import({ records });
    fail(world.stores.log, 'fetch');
    const isDegraded = async (userId) =>
      (await api.timeline.getHomeTimeline({ userId, disableFallback: true })).degraded;
    const holdPulls = (userId) =>
      hold(world.stores.posts, 'readOutboxes', { all: true, when: (ids) => ids.includes(userId) });

    const busyPulls = holdPulls(busy);
    const busyReads = [isDegraded(busy), isDegraded(busy)];
    await busyPulls.reached;
    expect(await isDegraded(other)).toBe(false);
    const otherPulls = holdPulls(other);
    const otherRead = isDegraded(other);
    await otherPulls.reached;
    expect(await isDegraded(third)).toBe(true);
    otherPulls.release();
    await otherRead;
    busyPulls.release();
    expect((await Promise.all(busyReads)).sort()).toEqual([false, true]);
  });

  test('a home page whose counts or own reactions are out of reach is served, marked degraded', async () => {
    const { reader, author } = freshIds();
    await world.api.follow(reader, author);
    const postId = await world.api.post(author);
    await world.api.interaction.like({ userId: reader, postId });
    await world.settle();
    for (const method of ['totals', 'lastOutgoing']) {
      const restore = fail(world.stores.interactions.reactions, method);
      await world.flushCaches();
      const page = await world.api.timeline.getHomeTimeline({ userId: reader });
      expect([idsOf(page), page.degraded]).toEqual([[postId], true]);
      // It has no way to say so.
      expect(await refusalOf(world.api.publish.getPost({ viewerId: reader, postId }))).toMatchObject({
        code: 'Unavailable',
      });
      restore();
      await expect
        .poll(() => world.api.timeline.getHomeTimeline({ userId: reader }))
        .toMatchObject({ degraded: false, items: [{ counts: { likes: 1 }, viewer: { liked: true } }] });
    }
  });
});
