// Test projects: embedded, cluster
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { PostStatus, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { idsOf } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { fail, hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

const { PUBLISHED, IN_REVIEW, HIDDEN } = PostStatus;
const CONTENT = {
  kind: 'photo',
  text: 'first',
  media: [{ uri: 'u' }],
  custom: { a: 1 },
  visibility: Visibility.PUBLIC,
};
const mask = (...paths) => ({ updateMask: { paths } });

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);

  /** A post, and a follower of its author who reads from a warm replica. */
  async function createScene(fields = {}) {
    const { reader, authorId } = freshIds();
    await world.api.follow(reader, authorId);
    const { post } = await world.api.publish.createPost({ authorId, ...CONTENT, ...fields });
    const postId = post.id;
    const replica = world.replica();
    const home = (pageToken = '') => replica.timeline.getHomeTimeline({ userId: reader, pageToken });
    const stored = async () =>
      (await replica.publish.batchGetPosts({ viewerId: authorId, postIds: [postId] })).items[0]?.post;
    await Promise.all([home(), stored()]);
    await world.settle();
    return {
      ...{ authorId, post, postId, home, stored },
      feed: () => replica.walk(reader, 1),
      update: async (change) => (await world.api.publish.updatePost({ authorId, postId, ...change })).post,
      moderate: (status) => world.api.admin.setPostStatus({ postId, status }),
    };
  }

  /** Runs `quick` while `slow` has read the post and is about to store its edit. */
  async function overtake(slow, quick) {
    const row = hold(world.stores.posts, 'edit');
    const running = slow();
    await row.reached;
    await quick();
    row.release();
    await running;
  }

  describe('UpdatePost', () => {
    test('without a mask changes what is given, at once, and the post keeps its place', async () => {
      const { authorId, post, postId, home, stored, feed, update } = await createScene();
      expect(post.updateTime).toBeUndefined();
      const newer = await world.api.post(authorId);
      const { newerPageToken } = await home();
      const before = Date.now();
      const edited = await update({ text: 'second' });
      expect(edited).toEqual({ ...post, text: 'second', updateTime: edited.updateTime });
      expect(timestampMs(edited.updateTime)).toSatisfy((time) => time >= before && time <= Date.now());
      expect([await stored(), (await home()).items[1].post]).toEqual([edited, edited]);
      expect([await feed(), idsOf(await home(newerPageToken))]).toEqual([[newer, postId], []]);
    });

    test('with a mask changes only what it names, clears what is not given, and keeps earlier edits', async () => {
      const { post, stored, update } = await createScene();
      let expected = post;
      for (const [change, effect] of [
        [{ ...mask('kind', 'kind'), kind: 'clip', text: 'ignored', visibility: Visibility.PRIVATE }, { kind: 'clip' }],
        [{ ...mask(), custom: { b: 2 } }, { custom: { b: 2 } }],
        [{ custom: {} }, { custom: {} }],
        [mask('media', 'custom'), { media: [], custom: undefined }],
        [mask('text', 'kind'), { text: '', kind: '' }],
      ]) {
        const edited = await update(change);
        expected = { ...expected, ...effect, updateTime: edited.updateTime };
        expect([edited, await stored()]).toEqual([expected, expected]);
      }
    });

    test('of the visibility hides and shows the post at once', async () => {
      const { postId, feed, update } = await createScene();
      await update({ visibility: Visibility.PRIVATE });
      expect(await feed()).toEqual([]);
      await update({ ...mask('visibility'), visibility: Visibility.FOLLOWERS });
      expect(await feed()).toEqual([postId]);
    });

    test('refuses bad masks and content by name, and changes nothing', async () => {
      const { post, stored, update } = await createScene();
      const badPaths = ['status', 'author_id', 'quoted_post_id', 'media.uri', '*', ''];
      for (const [change, field] of [
        [{}, 'update_mask'],
        ...badPaths.map((path) => [{ ...mask('text', path), text: 'second' }, 'update_mask']),
        [mask('visibility'), 'visibility'],
        [{ visibility: 9 }, 'visibility'],
        [{ text: 'x'.repeat(16_385) }, 'text'],
        [{ media: [{}] }, 'media[0].uri'],
        [{ text: 'second', postId: '' }, 'post_id'],
        [{ text: 'second', authorId: '' }, 'author_id'],
      ]) {
        expect(await refusalOf(update(change))).toMatchObject({ code: 'InvalidArgument', field });
      }
      expect(await stored()).toEqual(post);
    });

    test('is for the author, and tells nothing of a post that the caller may not see', async () => {
      const { authorId, postId, update, moderate } = await createScene();
      const refusal = (fields = {}) => refusalOf(update({ text: 'second', ...fields }));
      expect(await refusal({ authorId: 'other' })).toMatchObject({ code: 'PermissionDenied', reason: 'NOT_AUTHOR' });
      const missing = await refusal({ postId: 'none' });
      expect(missing).toMatchObject({ reason: 'POST_NOT_FOUND' });
      await update({ visibility: Visibility.PRIVATE });
      expect(await refusal({ authorId: 'other' })).toEqual(missing);
      await moderate(HIDDEN);
      expect(await refusal()).toEqual(missing);
      await world.api.publish.deletePost({ authorId, postId });
      expect(await refusal()).toEqual(missing);
    });

    test('wins over an earlier one whatever its clock says, and over a retry of the create', async () => {
      const { authorId, postId, stored, update } = await createScene();
      await update({ text: 'second' });
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 9000, shouldAdvanceTime: true });
      await update({ text: 'third' });
      const retried = await world.api.publish.createPost({ authorId, postId, ...CONTENT });
      expect([retried.post.text, (await stored()).text]).toEqual(['third', 'third']);
    });

    test('keeps a concurrent edit of another part', async () => {
      const { stored, update } = await createScene();
      await overtake(
        () => update({ text: 'slow' }),
        () => update({ kind: 'quick' }),
      );
      expect(await stored()).toMatchObject({ text: 'slow', kind: 'quick' });
    });

    test.each(['edit', 'moderation'])("beside a moderator's call, neither undoes the other: slow %s", async (slow) => {
      const { stored, feed, update, moderate } = await createScene();
      const calls = [() => update({ text: 'second' }), () => moderate(HIDDEN)];
      await overtake(...(slow === 'edit' ? calls : calls.toReversed()));
      expect([await stored(), await feed()]).toEqual([undefined, []]);
      await moderate(PUBLISHED);
      expect(await stored()).toMatchObject({ text: 'second', status: PUBLISHED });
    });

    test('that a delete overtook does not bring the post back', async () => {
      const { authorId, postId, stored, feed, update } = await createScene();
      await overtake(
        () => update({ text: 'second' }),
        () => world.api.publish.deletePost({ authorId, postId }),
      );
      await world.settle();
      expect([await stored(), await feed()]).toEqual([undefined, []]);
    });
  });

  describe('SetPostStatus', () => {
    test('holds, hides and restores a published post in its place, and that is no edit', async () => {
      const { authorId, post, postId, stored, feed, moderate } = await createScene();
      const newer = await world.api.post(authorId);
      await moderate(IN_REVIEW);
      expect([await stored(), await feed()]).toEqual([{ ...post, status: IN_REVIEW }, [newer]]);
      await moderate(HIDDEN);
      expect([await stored(), await feed()]).toEqual([undefined, [newer]]);
      await moderate(PUBLISHED);
      expect([await stored(), await feed()]).toEqual([post, [newer, postId]]);
    });

    test('needs a known status and a post that is there', async () => {
      const { authorId, postId, moderate } = await createScene();
      for (const status of [PostStatus.UNSPECIFIED, 9]) {
        expect(await refusalOf(moderate(status))).toMatchObject({ reason: 'INVALID_FIELD', field: 'status' });
      }
      await world.api.publish.deletePost({ authorId, postId });
      for (const id of [postId, 'none']) {
        expect(await refusalOf(world.api.admin.setPostStatus({ postId: id, status: PUBLISHED }))).toMatchObject({
          reason: 'POST_NOT_FOUND',
        });
      }
    });
  });

  describe('a post that began in review', () => {
    test('takes its place at its first release, as news, and never moves again', async () => {
      const { authorId, post, postId, home, stored, feed, update, moderate } = await createScene({ inReview: true });
      expect(post.status).toBe(IN_REVIEW);
      expect(await update({ text: 'second' })).toMatchObject({ status: IN_REVIEW });
      const older = await world.api.post(authorId);
      expect([await feed(), await world.api.walk(authorId)]).toEqual([[older], [older, postId]]);
      const { newerPageToken } = await home();

      await world.api.admin.pauseDelivery({});
      const before = Date.now();
      await moderate(PUBLISHED);
      const released = await stored();
      expect(released).toMatchObject({ text: 'second', status: PUBLISHED });
      expect(timestampMs(released.createTime)).toBeGreaterThanOrEqual(before);
      expect((await home(newerPageToken)).items.map((item) => [item.post, item.repostedBy])).toEqual([[released, '']]);
      for (const api of [world.api, world.replica()]) expect(await api.walk(authorId, 1)).toEqual([postId, older]);

      await world.api.admin.resumeDelivery({});
      const newer = await world.api.post(authorId);
      for (const status of [PUBLISHED, IN_REVIEW, PUBLISHED, HIDDEN, PUBLISHED]) {
        await moderate(status);
        expect(await feed()).toEqual(status === PUBLISHED ? [newer, postId, older] : [newer, older]);
      }
      await world.settle();
      await world.flushCaches();
      expect([await stored(), await feed()]).toEqual([released, [newer, postId, older]]);
      await world.api.publish.deletePost({ authorId, postId });
      expect(await feed()).toEqual([newer, older]);
    });

    test('comes once when two releases race', async () => {
      const { postId, feed, moderate } = await createScene({ inReview: true });
      await overtake(
        () => moderate(PUBLISHED),
        () => moderate(PUBLISHED),
      );
      expect(await feed()).toEqual([postId]);
      await world.settle();
      expect(await feed()).toEqual([postId]);
    });

    test.each(['retry', 'relay'])('is delivered by the %s if its release died before the outbox', async (by) => {
      const { postId, feed, moderate } = await createScene({ inReview: true });
      const mend = fail(world.stores.posts, 'addToOutbox');
      expect(await refusalOf(moderate(PUBLISHED))).toMatchObject({ code: 'Unavailable' });
      mend();
      await (by === 'retry' ? moderate(PUBLISHED) : world.settle());
      expect(await feed()).toEqual([postId]);
    });
  });
});
