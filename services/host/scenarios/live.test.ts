// Test projects: embedded, cluster
import { describe, expect, test } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { SHOWN_KINDS } from '../../graph/store/graph-store.ts';
import { idsOf } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { refusalOf } from '../testing/refusal.ts';
import { openStream } from '../testing/streams.ts';
import { useWorld } from '../testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);
  const watch = (request, api = world.api) => openStream(api.timeline.watchHomeTimeline, request);
  const postsOf = (stream) => idsOf({ items: stream.all('items') });
  const arrival = (stream, postId) => expect.poll(() => postsOf(stream)).toContain(postId);

  describe('WatchHomeTimeline', () => {
    test('posts of pushed and pulled authors, reposts and own posts arrive once, on a replica, with delivery paused', async () => {
      const { reader, pushed, pulled, stranger } = freshIds();
      for (const author of [pushed, pulled]) await world.api.follow(reader, author);
      await world.api.admin.setDeliveryMode({ userId: pulled, mode: DeliveryMode.PULL });
      await world.api.post(pushed);
      const stream = await watch({ userId: reader }, world.replica());
      const expected = [];
      for (const isPaused of [false, true]) {
        if (isPaused) await world.api.admin.pauseDelivery({});
        for (const author of [pushed, pulled, reader]) {
          expected.push(await world.api.post(author));
          await arrival(stream, expected.at(-1));
        }
      }
      expected.push(await world.api.post(stranger));
      await world.api.publish.repost({ userId: pushed, postId: expected.at(-1) });
      await expect.poll(() => postsOf(stream)).toEqual(expected);
    });

    test('it follows changes to who may see what', async () => {
      const { reader, friend, muted, blocker, dropped, late } = freshIds();
      const { graph, admin } = world.api;
      for (const author of [friend, muted, blocker, dropped]) await world.api.follow(reader, author);
      const stream = await watch({ userId: reader });
      await graph.mute({ userId: reader, targetId: muted });
      await graph.block({ userId: blocker, targetId: reader });
      await world.api.unfollow(reader, dropped);
      for (const author of [muted, blocker, dropped]) await world.api.post(author);
      await world.api.post(friend, { visibility: Visibility.PRIVATE });
      const held = await world.api.post(friend, { inReview: true });
      await world.api.follow(reader, late);
      const shown = await world.api.post(late);
      await expect.poll(() => postsOf(stream)).toEqual([shown]);
      await admin.setPostStatus({ postId: held, status: PostStatus.PUBLISHED });
      await expect.poll(() => postsOf(stream)).toEqual([shown, held]);
    });

    test('a token brings the whole backlog, less what was deleted, and nothing twice; a loss of caches nothing again', async () => {
      const { reader, author } = freshIds();
      await world.api.follow(reader, author);
      const { newerPageToken } = await world.api.timeline.getHomeTimeline({ userId: reader });
      const early = await world.api.post(author);
      const first = await watch({ userId: reader, resumeToken: newerPageToken });
      await arrival(first, early);
      const resumeToken = await first.close();
      const [deleted, ...missed] = await world.api.postMany(author, 25);
      await world.api.publish.deletePost({ authorId: author, postId: deleted });
      const second = await watch({ userId: reader, resumeToken });
      await expect.poll(() => postsOf(second)).toEqual(missed);
      await world.flushCaches();
      const last = await world.api.post(author);
      await expect.poll(() => postsOf(second)).toEqual([...missed, last]);
    });

    test('degraded polls repeat nothing, hold nothing back, and leave the token where it was', async () => {
      const { reader, author } = freshIds();
      await world.api.follow(reader, author);
      await world.settle();
      await world.api.admin.pauseDelivery({});
      await world.api.postMany(freshIds().other, 2);
      const stream = await watch({ userId: reader }, world.replica({ maxUndelivered: 1 }));
      const expected = [];
      while (expected.length < 3) {
        expected.push(await world.api.post(author));
        await arrival(stream, expected.at(-1));
      }
      expect(stream.messages.at(-1).degraded).toBe(true);
      expect(postsOf(stream)).toEqual(expected);
      const resumeToken = await stream.close();
      expect(resumeToken).toBe(stream.messages[0].resumeToken);

      const resumed = await watch({ userId: reader, resumeToken }, world.replica({ maxUndelivered: 1, pageSize: 1 }));
      await expect.poll(() => postsOf(resumed)).toEqual(expected.toReversed());
    });

    test('more posts than a token remembers are not sent again', async () => {
      const { reader } = freshIds();
      const stream = await watch({ userId: reader, idsOnly: true });
      const expected = await Promise.all(Array.from({ length: 1050 }, () => world.api.post(reader)));
      for (let turn = 0; turn < 2; turn++) {
        await expect.poll(() => new Set(postsOf(stream)).size).toBe(expected.length);
        expected.push(await world.api.post(reader));
      }
      await arrival(stream, expected.at(-1));
      expect(postsOf(stream).sort()).toEqual(expected.sort());
    });

    test("a walk's token, another reader's token and a start time are refused", async () => {
      const { reader, other } = freshIds();
      await world.api.postMany(reader, 2);
      const page = await world.api.timeline.getHomeTimeline({ userId: reader, pageSize: 1 });
      const reasonOf = async (request) => (await refusalOf(watch(request))).reason;
      expect(await reasonOf({ userId: reader, resumeToken: page.nextPageToken })).toBe('INVALID_PAGE_TOKEN');
      expect(await reasonOf({ userId: other, resumeToken: page.newerPageToken })).toBe('INVALID_PAGE_TOKEN');
      expect(await reasonOf({ userId: reader, filter: { startTime: {} } })).toBe('INVALID_FIELD');
      expect(await reasonOf({})).toBe('INVALID_FIELD');
    });
  });

  describe('profiles', () => {
    test('items, reposts, quotes and comments carry them, and a change holds at once on a replica', async () => {
      const { reader, author, reposter } = freshIds();
      const { graph, publish, interaction } = world.api;
      const replica = world.replica();
      await graph.updateProfile({ userId: author, name: 'Ann', avatarUri: 'https://example.com/a', custom: { a: 1 } });
      await graph.updateProfile({ userId: reposter, name: 'Bob' });
      await world.api.follow(reader, reposter);
      const postId = await world.api.post(author);
      await publish.repost({ userId: reposter, postId });
      await world.api.post(reader, { quotedPostId: postId });
      await interaction.createComment({ userId: reposter, postId, text: 'text' });
      const read = async (fields = {}) => (await replica.timeline.getHomeTimeline({ userId: reader, ...fields })).items;

      const [quote, repost] = await read();
      expect([quote.author, quote.quoted.author.name]).toEqual([undefined, 'Ann']);
      expect(repost).toMatchObject({ author: { userId: author, custom: { a: 1 } }, reposter: { name: 'Bob' } });
      expect((await interaction.listComments({ postId })).comments[0].author.name).toBe('Bob');
      expect((await read({ idsOnly: true })).map((item) => item.author ?? item.reposter)).toEqual([
        undefined,
        undefined,
      ]);

      const { profile } = await graph.updateProfile({
        userId: author,
        name: 'Anna',
        updateMask: { paths: ['name', 'avatar_uri'] },
      });
      expect(profile).toMatchObject({ name: 'Anna', avatarUri: '', custom: { a: 1 } });
      expect((await read())[1].author).toEqual(profile);
    });

    test('concurrent changes to different parts both stand', async () => {
      const { userId } = freshIds();
      const { graph } = world.api;
      await Promise.all([
        graph.updateProfile({ userId, name: 'Ann' }),
        graph.updateProfile({ userId, custom: { a: 1 } }),
      ]);
      const { profiles } = await graph.batchGetProfiles({ userIds: [userId] });
      expect(profiles).toMatchObject([{ name: 'Ann', custom: { a: 1 } }]);
    });

    test('a block hides one, an erasure removes it, and an export brings it back whole', async () => {
      const { viewer, blocker, leaver, plain, copy } = freshIds();
      const { graph, admin } = world.api;
      for (const userId of [blocker, leaver]) await graph.updateProfile({ userId, name: userId, custom: { a: 1 } });
      await graph.block({ userId: blocker, targetId: viewer });
      const names = async (viewerId) =>
        (await graph.batchGetProfiles({ viewerId, userIds: [blocker, plain, leaver, copy] })).profiles.map(
          ({ name }) => name,
        );
      expect([await names(''), await names(viewer)]).toEqual([[blocker, leaver], [leaver]]);

      const { records } = await admin.export({ userId: leaver });
      expect(records).toMatchObject([{ fact: { case: 'profile', value: { name: leaver, custom: { a: 1 } } } }]);
      await admin.eraseUser({ userId: leaver });
      await world.settle();
      expect(await world.stores.graph.marks.ofKinds([leaver], SHOWN_KINDS)).toHaveLength(1);
      records[0].fact.value.userId = copy;
      expect((await admin.import({ records })).outcome).toMatchObject({ added: 1, unchanged: 0 });
      expect((await admin.import({ records })).outcome).toMatchObject({ added: 0, unchanged: 1 });
      expect(await names('')).toEqual([blocker, leaver]);
    });

    test.each([
      [{ name: 'é'.repeat(129) }, 'name'],
      [{ avatarUri: 'a'.repeat(2049) }, 'avatar_uri'],
      [{ custom: { a: 'a'.repeat(1024) } }, 'custom'],
      [{ name: 'a', updateMask: { paths: ['user_id'] } }, 'update_mask'],
      [{}, 'update_mask'],
    ])('a bad one is refused (%#)', async (fields, field) => {
      expect(await refusalOf(world.api.graph.updateProfile({ userId: 'user', ...fields }))).toMatchObject({ field });
    });
  });

  test('GetStatus has every replica, the lanes, the stores and the big authors', async () => {
    const { reader, author, star } = freshIds();
    const { admin } = world.api;
    await admin.setDeliveryMode({ userId: star, mode: DeliveryMode.PULL });
    await world.api.follow(reader, star);
    await world.api.post(star);
    await world.settle();
    const replica = world.replica();
    for (let turn = 0; turn < 3; turn++) await replica.firstPage(reader);
    await admin.pauseDelivery({});
    await world.api.post(author);

    const totalsOf = ({ inboxHits, inboxMisses, postHits, postMisses }) => [
      inboxHits,
      inboxMisses,
      postHits,
      postMisses,
    ];
    await expect
      .poll(async () => {
        const status = await admin.getStatus({});
        return { ...status, reads: status.reads.map(totalsOf) };
      })
      .toMatchObject({
        reads: expect.arrayContaining([[2, 1, 2, 1]]),
        lanes: [
          { name: 'inbox_small', jobs: 1, lagSeconds: expect.toSatisfy((lag) => lag > 0) },
          { jobs: 0, lagSeconds: 0 },
        ],
        stores: (kind === 'cluster' ? ['Cassandra', 'Redis', 'NATS'] : ['SQLite']).map((name) => ({
          name,
          isUp: true,
        })),
        bigAuthors: expect.arrayContaining([expect.objectContaining({ userId: star, followers: 1 })]),
        deliveryPaused: true,
      });
  });
});
