// Test projects: embedded, cluster
import { describe, expect, test } from 'vitest';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { idsOf } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);

  test('both calls show each viewer what they may see now, and a hidden post looks like a missing one', async () => {
    const { api } = world;
    const { author, follower, followed } = freshIds();
    await api.follow(follower, author);
    await api.follow(author, followed);
    const postIds = [];
    for (const visibility of [Visibility.PUBLIC, Visibility.FOLLOWERS, Visibility.PRIVATE]) {
      postIds.push(await api.post(author, { visibility }));
    }
    const missing = await refusalOf(api.publish.getPost({ postId: 'none' }));
    async function expectSees(viewerId, count, following) {
      const { items } = await api.publish.batchGetPosts({ viewerId, postIds });
      expect(items).toMatchObject(postIds.slice(0, count).map((id) => ({ post: { id }, viewer: { following } })));
      for (const [index, postId] of postIds.entries()) {
        const call = api.publish.getPost({ viewerId, postId });
        if (index < count) expect((await call).item).toEqual(items[index]);
        else expect(await refusalOf(call)).toEqual(missing);
      }
    }

    await expectSees(author, 3, false);
    await expectSees(follower, 2, true);
    await expectSees(followed, 1, false);
    await expectSees('', 1, false);
    await api.unfollow(follower, author);
    await expectSees(follower, 1, false);
  });

  test('a batch keeps the order asked, and leaves out what is missing or deleted', async () => {
    const { author } = freshIds();
    const [c, b, a] = await world.api.postMany(author, 3);
    await world.api.publish.deletePost({ authorId: author, postId: b });
    expect(idsOf(await world.api.publish.batchGetPosts({ postIds: [c, 'none', b, a, c] }))).toEqual([c, a, c]);
    expect(idsOf(await world.api.publish.batchGetPosts({}))).toEqual([]);
  });

  test('a batch takes up to 100 ids, none of them empty', async () => {
    const get = (postIds) => world.api.publish.batchGetPosts({ postIds });
    const postId = await world.api.post(freshIds().author);
    const postIds = [...Array.from({ length: 99 }, (_, index) => `none-${index}`), postId];
    expect(idsOf(await get(postIds))).toEqual([postId]);
    expect(await refusalOf(get([...postIds, 'x']))).toMatchObject({ reason: 'FIELD_TOO_LARGE', field: 'post_ids' });
    expect(await refusalOf(get([postId, '']))).toMatchObject({ reason: 'INVALID_FIELD', field: 'post_ids[1]' });
  });

  test('a post is found at once by a replica that had cached its absence', async () => {
    const { author, postId } = freshIds();
    const { publish } = world.replica();
    expect(idsOf(await publish.batchGetPosts({ postIds: [postId] }))).toEqual([]);
    await world.api.post(author, { postId });
    expect(idsOf(await publish.batchGetPosts({ postIds: [postId] }))).toEqual([postId]);
  });
});
