// Test projects: embedded, cluster
import { create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test } from 'vitest';
import { PostSchema, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { idsOf, walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);
  const read = (request) => world.api.timeline.getUserTimeline(request);
  const pages = (request) => walkPages((pageToken) => read({ ...request, pageToken }), request.pageToken);
  const walk = async (request) => (await pages(request)).flatMap(idsOf);

  test("a walk gives the author's own posts once each, past the cached head, warm and cold", async () => {
    const { authorId, other } = freshIds();
    await world.api.follow(authorId, other);
    await world.api.post(other);
    const ids = await world.api.postMany(authorId, 105);
    for (const pageSize of [1, 7, 40, 41, 42]) expect(await walk({ authorId, pageSize })).toEqual(ids);
    await world.flushCaches();
    expect((await pages({ authorId, pageSize: 1000 })).map(idsOf)).toEqual([ids.slice(0, 100), ids.slice(100)]);
    expect(idsOf(await read({ authorId }))).toEqual(ids.slice(0, 20));
  });

  test('posts that arrive or vanish during a walk cause no repeat and no skip', async () => {
    const { authorId } = freshIds();
    const ids = await world.api.postMany(authorId, 5);
    const { nextPageToken: pageToken } = await read({ authorId, pageSize: 2 });
    await world.api.post(authorId);
    for (const postId of ids.slice(1, 3)) await world.api.publish.deletePost({ authorId, postId });
    expect(await walk({ authorId, pageSize: 1, pageToken })).toEqual(ids.slice(3));
  });

  test('each viewer gets a full page of what they may see, from behind many hidden posts', async () => {
    const { authorId, follower, stranger } = freshIds();
    await world.api.follow(follower, authorId);
    const open = await world.api.post(authorId);
    const limited = await world.api.post(authorId, { visibility: Visibility.FOLLOWERS });
    await Promise.all(Array.from({ length: 45 }, () => world.api.post(authorId, { visibility: Visibility.PRIVATE })));
    const firstPage = async (viewerId) => idsOf(await read({ viewerId, authorId, pageSize: 2 }));

    expect(await walk({ viewerId: authorId, authorId })).toHaveLength(47);
    expect(await firstPage(follower)).toEqual([limited, open]);
    expect(await firstPage(stranger)).toEqual([open]);
    expect(await firstPage('')).toEqual([open]);
    await world.api.unfollow(follower, authorId);
    expect(await firstPage(follower)).toEqual([open]);
  });

  test('ids_only gives the id, the author and the time, and still filters', async () => {
    const { authorId } = freshIds();
    const { post } = await world.api.publish.createPost({ authorId, kind: 'k', text: 't', custom: { a: 1 } });
    await world.api.post(authorId, { visibility: Visibility.PRIVATE });
    const postsOf = async (idsOnly) => (await read({ authorId, idsOnly })).items.map((item) => item.post);
    expect(await postsOf(true)).toEqual([create(PostSchema, { id: post.id, authorId, createTime: post.createTime })]);
    expect(await postsOf(false)).toEqual([post]);
  });

  test('polls from an empty timeline on give each new post once', async () => {
    const { authorId } = freshIds();
    let pageToken = (await read({ authorId })).newerPageToken;
    for (const count of [0, 5, 0, 1]) {
      const ids = await world.api.postMany(authorId, count);
      const poll = await pages({ authorId, pageSize: 2, pageToken });
      expect(poll.flatMap(idsOf)).toEqual(ids);
      pageToken = poll.at(-1).newerPageToken;
    }
  });

  test('a poll leaves out what was there before, also below the first page', async () => {
    const { authorId } = freshIds();
    await world.api.postMany(authorId, 4);
    const { newerPageToken: pageToken } = await read({ authorId, pageSize: 1 });
    const news = await world.api.post(authorId);
    expect(await walk({ authorId, pageToken })).toEqual([news]);
  });

  test('a token works only for its own viewer, author and call', async () => {
    const { authorId, other } = freshIds();
    await world.api.postMany(authorId, 2);
    const { nextPageToken: pageToken } = await read({ viewerId: authorId, authorId, pageSize: 1 });
    const refusals = await Promise.all([
      refusalOf(read({ viewerId: other, authorId, pageToken })),
      refusalOf(read({ viewerId: authorId, authorId: other, pageToken })),
      refusalOf(world.api.timeline.getHomeTimeline({ userId: authorId, pageToken })),
    ]);
    expect(refusals.map(({ reason }) => reason)).toEqual(Array(3).fill('INVALID_PAGE_TOKEN'));
  });

  test('a closed account gives not even a token, and a mute does not close one', async () => {
    const { graph } = world.api;
    const { authorId, viewerId } = freshIds();
    const ids = await world.api.postMany(authorId, 2);
    await graph.mute({ userId: viewerId, targetId: authorId });
    expect(await walk({ viewerId, authorId })).toEqual(ids);
    const { newerPageToken } = await read({ viewerId, authorId });
    await graph.updateAccount({ userId: authorId, isPrivate: true });
    const closed = await read({ viewerId, authorId, pageSize: 1 });
    expect(closed).toMatchObject({ items: [], nextPageToken: '' });
    // A poll's token grows with each recent post that it has passed.
    expect(closed.newerPageToken.length).toBeLessThan(newerPageToken.length);
  });

  async function createList(userId, ...memberIds) {
    const list = { userId, listId: freshIds().list };
    await world.api.graph.setList(list);
    for (const memberId of memberIds) await world.api.graph.addListMember({ ...list, memberId });
    return list;
  }

  describe('a list', () => {
    async function walkList(list, api = world.api) {
      const getPage = (pageToken) => api.timeline.getListTimeline({ ...list, pageSize: 2, pageToken });
      return (await walkPages(getPage, list.pageToken)).flatMap(idsOf);
    }

    test("has its members' posts and nobody else's, and a warm replica follows each change at once", async () => {
      const { graph, timeline } = world.api;
      const { owner, a, b, followed } = freshIds();
      await world.api.follow(owner, followed);
      const [a1, b1, a2] = [await world.api.post(a), await world.api.post(b), await world.api.post(a)];
      await Promise.all([world.api.post(owner), world.api.post(followed)]);
      const list = await createList(owner);
      const replica = world.replica();
      expect(await walkList(list, replica)).toEqual([]);
      for (const memberId of [a, b]) await graph.addListMember({ ...list, memberId });
      expect(await walkList(list, replica)).toEqual([a2, b1, a1]);

      const { newerPageToken: pageToken } = await timeline.getListTimeline(list);
      const b2 = await world.api.post(b);
      expect(await walkList({ ...list, pageToken }, replica)).toEqual([b2]);
      await graph.removeListMember({ ...list, memberId: a });
      expect(await walkList(list, replica)).toEqual([b2, b1]);
      await graph.deleteList(list);
      expect(await refusalOf(walkList(list, replica))).toMatchObject({
        code: 'NotFound',
        reason: 'LIST_NOT_FOUND',
        field: 'list_id',
      });
      await graph.setList(list);
      expect(await walkList(list, replica)).toEqual([]);
    });

    test('shows only what its owner may see, and a post once however many members reposted it', async () => {
      const { graph, publish } = world.api;
      const { owner, open, closed, muted, blocking, outsider } = freshIds();
      const list = await createList(owner, open, closed, muted, blocking);
      const ids = [];
      for (const member of [open, closed, muted, blocking]) ids.push(await world.api.post(member));
      await world.api.post(open, { visibility: Visibility.FOLLOWERS });
      const postId = await world.api.post(outsider);
      for (const userId of [closed, open, muted]) await publish.repost({ userId, postId });
      expect(await walkList(list)).toEqual([postId, ...ids.toReversed()]);
      await graph.updateAccount({ userId: closed, isPrivate: true });
      await graph.mute({ userId: owner, targetId: muted });
      await graph.block({ userId: blocking, targetId: owner });
      const { items } = await world.api.timeline.getListTimeline(list);
      expect(items).toMatchObject([{ post: { id: postId }, repostedBy: open }, { post: { id: ids[0] } }]);
    });

    test('belongs to its owner, and its tokens to it', async () => {
      const { owner, member } = freshIds();
      await world.api.postMany(member, 2);
      const [list, other] = [await createList(owner, member), await createList(owner, member)];
      const { nextPageToken: pageToken } = await world.api.timeline.getListTimeline({ ...list, pageSize: 1 });
      expect(await refusalOf(walkList({ ...other, pageToken }))).toMatchObject({ reason: 'INVALID_PAGE_TOKEN' });
      expect(await refusalOf(walkList({ ...list, userId: member }))).toMatchObject({ reason: 'LIST_NOT_FOUND' });
      expect(await refusalOf(walkList({ ...list, listId: '' }))).toMatchObject({
        reason: 'INVALID_FIELD',
        field: 'list_id',
      });
    });
  });

  describe.each(['getHomeTimeline', 'getUserTimeline', 'getListTimeline'])('a filter on %s', (call) => {
    const media = [{ uri: 'u' }];

    /** A timeline that has one author's entries. */
    async function open() {
      const { reader, authorId } = freshIds();
      await world.api.follow(reader, authorId);
      const query = { ...(await createList(reader, authorId)), authorId, viewerId: reader };
      const get = (filter, pageToken = '') => world.api.timeline[call]({ ...query, filter, pageSize: 1, pageToken });
      const idsWith = async (filter, from = '') =>
        (await walkPages((token) => get(filter, token), from)).flatMap(idsOf);
      return { authorId, get, idsWith };
    }

    test('takes what passes all its parts, and judges a repost by its post', async () => {
      const { authorId, idsWith } = await open();
      const { post } = world.api;
      const reposted = await post(freshIds().other, { kind: 'photo', media });
      await world.api.publish.repost({ userId: authorId, postId: reposted });
      await world.settle();
      const plain = await post(authorId);
      const photo = await post(authorId, { kind: 'photo', media });
      const clip = await post(authorId, { kind: 'clip', media });
      const quote = await post(authorId, { kind: 'photo', quotedPostId: reposted });
      for (const [filter, ids] of [
        [{}, [quote, clip, photo, plain, reposted]],
        [{ excludeReposts: true }, [quote, clip, photo, plain]],
        [{ mediaOnly: true }, [clip, photo, reposted]],
        [{ kinds: ['photo'] }, [quote, photo, reposted]],
        [{ kinds: ['', 'clip', 'Photo'] }, [clip, plain]],
        [{ excludeReposts: true, mediaOnly: true, kinds: ['photo'] }, [photo]],
      ]) {
        expect(await idsWith(filter), JSON.stringify(filter)).toEqual(ids);
      }
    });

    test('holds in a poll, and follows an edit', async () => {
      const { authorId, get, idsWith } = await open();
      const filter = { mediaOnly: true, kinds: ['photo'] };
      const { newerPageToken } = await get(filter);
      const photo = await world.api.post(authorId, { kind: 'photo', media });
      const postId = await world.api.post(authorId);
      expect(await idsWith(filter, newerPageToken)).toEqual([photo]);
      await world.api.publish.updatePost({ authorId, postId, kind: 'photo', media });
      expect(await idsWith(filter)).toEqual([postId, photo]);
    });

    test('starts at a time, that very millisecond included, and offers no poll', async () => {
      const { authorId, get, idsWith } = await open();
      const old = { id: freshIds().post, authorId, createTime: timestampFromMs(1.6e12) };
      await world.api.admin.import({ records: [{ fact: { case: 'post', value: old } }] });
      const { post } = await world.api.publish.createPost({ authorId });
      const timeMs = timestampMs(post.createTime);
      for (const [startMs, ids] of [
        [2.5e14, [post.id, old.id]],
        [timeMs, [post.id, old.id]],
        [timeMs - 1, [old.id]],
        [1.6e12 - 1, []],
        [-1e12, []],
      ]) {
        const filter = { startTime: timestampFromMs(startMs) };
        expect(await idsWith(filter), `from ${startMs}`).toEqual(ids);
        expect((await get(filter)).newerPageToken).toBe('');
      }
    });

    test('is part of what a token belongs to, but for the order of its kinds', async () => {
      const { authorId, get, idsWith } = await open();
      const older = await world.api.post(authorId, { kind: 'a', media });
      await world.api.post(authorId, { kind: 'b', media });
      const kinds = ['a', 'b'];
      const { nextPageToken: token } = await get({ kinds });
      expect(await idsWith({ kinds: ['b', 'a'] }, token)).toEqual([older]);
      expect(await idsWith({}, (await get(undefined)).nextPageToken)).toEqual([older]);
      for (const other of [
        undefined,
        { kinds: ['a'] },
        { kinds: ['ab'] },
        { kinds, mediaOnly: true },
        { kinds, excludeReposts: true },
      ]) {
        expect(await refusalOf(get(other, token))).toMatchObject({ reason: 'INVALID_PAGE_TOKEN' });
      }
    });

    test('takes up to 20 kinds of up to 128 bytes', async () => {
      const { get } = await open();
      const kinds = Array(20).fill('k'.repeat(128));
      await get({ kinds });
      for (const tooLarge of [[...kinds, 'k'], ['k'.repeat(129)]]) {
        expect(await refusalOf(get({ kinds: tooLarge }))).toMatchObject({
          reason: 'FIELD_TOO_LARGE',
          field: 'filter.kinds',
        });
      }
    });
  });
});
