// Test projects: embedded, cluster
import { describe, expect, test } from 'vitest';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);
  const remove = async (authorId, postId) => (await world.api.publish.deletePost({ authorId, postId })).found;

  test('a deleted post is gone from a replica that had it cached, and a repeat still finds it', async () => {
    const { author } = freshIds();
    const postId = await world.api.post(author);
    const replica = world.replica();
    await replica.publish.getPost({ postId });
    expect(await remove(author, postId)).toBe(true);
    expect(await refusalOf(replica.publish.getPost({ viewerId: author, postId }))).toMatchObject({ code: 'NotFound' });
    expect(await remove(author, postId)).toBe(true);
  });

  test('a delete before the create bars the id for that author alone', async () => {
    const { author, other, postId } = freshIds();
    expect(await remove(author, postId)).toBe(false);
    expect(await refusalOf(world.api.post(author, { postId }))).toMatchObject({ reason: 'POST_DELETED' });
    await world.api.post(other, { postId });
    expect(await world.api.walk(other)).toEqual([postId]);
  });

  test.each(['put', 'claimId', 'addToOutbox'])(
    'a delete wins over a create that has got as far as %s',
    async (step) => {
      const { author, postId } = freshIds();
      await world.settle();
      const held = hold(world.stores.posts, step);
      const creating = world.api.post(author, { postId }).catch(() => {});
      await held.reached;
      await remove(author, postId);
      held.release();
      await creating;
      await world.settle();
      expect(await world.api.walk(author)).toEqual([]);
      expect(await refusalOf(world.api.publish.getPost({ postId }))).toMatchObject({ code: 'NotFound' });
    },
  );

  test('only the author deletes, and others learn nothing of a post that they may not see', async () => {
    const { author, other } = freshIds();
    const open = await world.api.post(author);
    const hidden = await world.api.post(author, { visibility: Visibility.PRIVATE });
    expect(await refusalOf(remove(other, open))).toMatchObject({ code: 'PermissionDenied', reason: 'NOT_AUTHOR' });
    expect(await remove(other, hidden)).toBe(false);
    expect(await world.replica().walk(author)).toEqual([hidden, open]);
  });

  test("a deleted post's id is not free for another author", async () => {
    const { author, other } = freshIds();
    const postId = await world.api.post(author);
    await remove(author, postId);
    expect(await refusalOf(world.api.post(other, { postId }))).toMatchObject({ reason: 'POST_ID_TAKEN' });
  });
});
