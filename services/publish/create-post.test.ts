// Test projects: embedded, cluster
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { fail, hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);
  const create = async (request, api = world.api) => (await api.publish.createPost(request)).post;

  test('a post is stored as given, public by default, at the time of the call', async () => {
    const { authorId } = freshIds();
    const medium = {
      uri: 'u',
      type: 'video/mp4',
      width: 1,
      height: 2,
      duration: { seconds: 3n },
      thumbnailUri: 't',
      alt: 'a',
    };
    const content = {
      authorId,
      kind: 'clip',
      text: 'hello',
      media: [medium, { uri: 'v' }],
      custom: { tags: ['x', 1] },
    };
    const before = Date.now();
    const post = await create(content);
    expect(post).toMatchObject({ ...content, visibility: Visibility.PUBLIC });
    expect(timestampMs(post.createTime)).toSatisfy((time) => time >= before && time <= Date.now());
    expect((await world.replica().publish.getPost({ postId: post.id })).item.post).toEqual(post);
    expect((await create(content)).id).not.toBe(post.id);
  });

  test('bad media are refused by name', async () => {
    for (const [media, field] of [
      [[{ uri: 'u' }, {}], 'media[1].uri'],
      [[{ uri: 'u'.repeat(2049) }], 'media[0].uri'],
      [[{ uri: 'u', alt: 'é'.repeat(2049) }], 'media[0].alt'],
      [Array(21).fill({ uri: 'u' }), 'media'],
    ]) {
      expect(await refusalOf(create({ authorId: 'a', media }))).toMatchObject({ code: 'InvalidArgument', field });
    }
  });

  describe.each(['postId', 'requestId'])('with a %s', (name) => {
    const freshRequest = () => {
      const { authorId, id } = freshIds();
      return { authorId, [name]: id, text: 'first' };
    };

    test("a retry returns the first attempt's post, whatever it carries", async () => {
      const request = freshRequest();
      const post = await create(request);
      expect(await create({ ...request, text: 'second', visibility: Visibility.PRIVATE }, world.replica())).toEqual(
        post,
      );
      await world.settle();
      expect(await world.api.walk(request.authorId)).toEqual([post.id]);
    });

    test('concurrent retries on two replicas give one post', async () => {
      const request = freshRequest();
      const { reader } = freshIds();
      await world.api.follow(reader, request.authorId);
      await world.api.walk(reader);
      const apis = [world.api, world.replica()];
      const posts = await Promise.all([0, 1, 2, 3, 4].map((n) => create({ ...request, text: `${n}` }, apis[n % 2])));
      expect(posts).toEqual(Array(5).fill(posts[0]));
      expect(await world.api.walk(reader)).toEqual([posts[0].id]);
      await world.settle();
      expect(await world.api.walk(reader)).toEqual([posts[0].id]);
    });

    test('a retry finishes an attempt that failed half-way', async () => {
      const request = freshRequest();
      const mend = fail(world.stores.posts, 'addToOutbox');
      expect(await refusalOf(create(request))).toMatchObject({ code: 'Unavailable' });
      mend();
      const post = await create({ ...request, text: 'second' });
      expect(post.text).toBe('first');
      expect(await world.api.walk(request.authorId)).toEqual([post.id]);
    });

    test('a retry never revives a deleted post, even one that was in flight', async () => {
      const request = freshRequest();
      const { id: postId, authorId } = await create(request);
      const outbox = hold(world.stores.posts, 'addToOutbox', { when: (author) => author === authorId });
      const inFlight = create(request).catch(() => {});
      await outbox.reached;
      await world.api.publish.deletePost({ authorId, postId });
      outbox.release();
      await inFlight;
      expect(await refusalOf(create(request))).toMatchObject({ code: 'FailedPrecondition', reason: 'POST_DELETED' });
      await world.settle();
      expect(await world.replica().walk(authorId)).toEqual([]);
    });
  });

  test('a request id belongs to its author', async () => {
    const { a, b, requestId } = freshIds();
    const posts = [await create({ authorId: a, requestId }), await create({ authorId: b, requestId })];
    expect(posts).toMatchObject([{ authorId: a }, { authorId: b }]);
    expect(posts[0].id).not.toBe(posts[1].id);
  });

  test('of two authors who want one id, the slower is refused and leaves no post', async () => {
    const { slow, quick, postId } = freshIds();
    const claim = hold(world.stores.posts, 'claimId');
    const racing = refusalOf(create({ authorId: slow, postId }));
    await claim.reached;
    const post = await create({ authorId: quick, postId });
    claim.release();
    const taken = { code: 'AlreadyExists', reason: 'POST_ID_TAKEN', field: 'post_id' };
    expect(await racing).toMatchObject(taken);
    expect(await refusalOf(create({ authorId: slow, postId }))).toMatchObject(taken);
    await world.settle();
    expect(await world.api.walk(slow)).toEqual([]);
    expect((await world.api.publish.getPost({ postId })).item.post).toEqual(post);
  });

  describe('quotes and reposts', () => {
    const itemsOf = async (authorId, viewerId = '') =>
      (await world.api.timeline.getUserTimeline({ authorId, viewerId })).items;

    test('a post that the user may not see is refused like one that does not exist', async () => {
      const { api } = world;
      const { userId, author, blocking } = freshIds();
      const deleted = await api.post(author);
      await api.publish.deletePost({ authorId: author, postId: deleted });
      await api.graph.block({ userId: blocking, targetId: userId });
      const unseen = [
        await api.post(author, { visibility: Visibility.FOLLOWERS }),
        await api.post(author, { inReview: true }),
        await api.post(blocking),
      ];
      for (const postId of ['none', deleted, ...unseen]) {
        const notFound = { reason: 'POST_NOT_FOUND', message: 'there is no such post' };
        expect(await refusalOf(create({ authorId: userId, quotedPostId: postId }))).toMatchObject({
          ...notFound,
          field: 'quoted_post_id',
        });
        expect(await refusalOf(api.publish.repost({ userId, postId }))).toMatchObject({
          ...notFound,
          field: 'post_id',
        });
        await api.publish.undoRepost({ userId, postId });
      }
      expect(await itemsOf(userId, userId)).toEqual([]);
    });

    test('a quote carries the post one level deep, and outlives it, also for a retry', async () => {
      const { author, quoter, requestId } = freshIds();
      const first = await world.api.post(author);
      const second = await create({ authorId: author, quotedPostId: first });
      const request = { authorId: quoter, quotedPostId: second.id, requestId };
      const quote = await create(request);
      const [item] = await itemsOf(quoter);
      expect([item.post, item.quoted.post, item.quoted.quoted]).toEqual([quote, second, undefined]);

      await world.api.publish.deletePost({ authorId: author, postId: second.id });
      expect(await create(request)).toEqual(quote);
      expect((await itemsOf(quoter)).map(({ post, quoted }) => [post.quotedPostId, quoted])).toEqual([
        [second.id, undefined],
      ]);
    });

    test('a repost sets a state: a repeat keeps its place, and after an undo it takes a new one', async () => {
      const { publish } = world.api;
      const { userId, author } = freshIds();
      const postId = await world.api.post(author);
      const before = Date.now();
      await publish.repost({ userId, postId });
      const [{ repostTime }] = await itemsOf(userId);
      expect(timestampMs(repostTime)).toSatisfy((time) => time >= before && time <= Date.now() + 1);
      await world.settle();
      const own = await world.api.post(userId);
      await publish.repost({ userId, postId });
      const repost = { post: { id: postId, authorId: author }, repostedBy: userId, viewer: { reposted: true } };
      expect(await itemsOf(userId, userId)).toMatchObject([
        { post: { id: own }, repostedBy: '' },
        { ...repost, repostTime, counts: { reposts: 1 } },
      ]);

      await publish.undoRepost({ userId, postId });
      expect(await world.api.walk(userId)).toEqual([own]);
      await publish.undoRepost({ userId, postId });
      await world.settle();
      await publish.repost({ userId, postId });
      expect(await itemsOf(userId, userId)).toMatchObject([repost, { post: { id: own } }]);
    });

    test('its author cannot repost a post in review', async () => {
      const { userId } = freshIds();
      const postId = await world.api.post(userId, { inReview: true });
      expect(await refusalOf(world.api.publish.repost({ userId, postId }))).toMatchObject({
        reason: 'INVALID_FIELD',
        field: 'post_id',
      });
    });
  });

  test('a suspended author may only remove, and an erased one cannot post again', async () => {
    const { publish, admin } = world.api;
    const { userId, other } = freshIds();
    const [own, postId] = [await world.api.post(userId), await world.api.post(other)];
    await publish.repost({ userId, postId });
    const expectRefused = async (reason) => {
      const refusals = await Promise.all([
        refusalOf(create({ authorId: userId })),
        refusalOf(publish.updatePost({ authorId: userId, postId: own, text: 'new' })),
        refusalOf(publish.repost({ userId, postId })),
      ]);
      expect(refusals).toMatchObject(['author_id', 'author_id', 'user_id'].map((field) => ({ reason, field })));
    };
    await admin.setAccountStatus({ userId, status: AccountStatus.SUSPENDED });
    await expectRefused('ACCOUNT_SUSPENDED');
    expect(await world.api.walk(userId)).toHaveLength(2);
    await publish.undoRepost({ userId, postId });
    await publish.deletePost({ authorId: userId, postId: own });
    expect(await world.api.walk(userId)).toEqual([]);
    await admin.eraseUser({ userId });
    await expectRefused('ACCOUNT_ERASED');
  });
});
