// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { EventKind } from '../../../gen/feedmesh/v1/event_pb.ts';
import { PostStatus } from '../../../gen/feedmesh/v1/post_pb.ts';
import { PageTokens } from '../../model/page-token.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { openStream } from '../testing/streams.ts';
import { useWorld } from '../testing/world.ts';

const lineOf = ({ kind, userId, targetId, postId, undone, again }) =>
  [EventKind[kind], userId, targetId, postId, undone && 'undone', again && 'again'].filter(Boolean).join(' ');

describe.each(DEPLOYMENTS)('WatchEvents, %s', (kind) => {
  const world = useWorld(kind);
  const watch = (request = {}) => openStream(world.api.admin.watchEvents, request);
  /** Without repeats, in the order of their times. */
  const eventsOf = (stream) =>
    [...new Map(stream.all('events').map((event) => [event.id, event])).values()].sort(
      (a, b) => Number(a.time.seconds - b.time.seconds) || a.time.nanos - b.time.nanos,
    );
  const linesOf = (stream) => eventsOf(stream).map(lineOf).sort();

  test('every kind of write is told once, by its ids, and views, retries, undos of nothing, lists and imports are not', async () => {
    const { ann, bob, cat, postId } = freshIds();
    const { publish, graph, interaction, admin } = world.api;
    const stream = await watch();
    const reaction = { userId: bob, postId };
    for (let attempt = 0; attempt < 2; attempt++) {
      await publish.createPost({ authorId: ann, postId, text: 'secret' });
      await interaction.like(reaction);
      await world.api.follow(bob, ann);
    }
    await publish.updatePost({ authorId: ann, postId, text: 'secret too' });
    await admin.setPostStatus({ postId, status: PostStatus.PUBLISHED });
    await interaction.unlike(reaction);
    await interaction.unlike(reaction);
    await interaction.unbookmark({ userId: cat, postId });
    await interaction.like(reaction);
    await interaction.bookmark(reaction);
    await publish.repost(reaction);
    await interaction.recordView(reaction);
    const { comment } = await interaction.createComment({ ...reaction, text: 'secret' });
    await interaction.deleteComment({ userId: ann, commentId: comment.id });
    await graph.updateAccount({ userId: ann, isPrivate: true });
    await graph.updateProfile({ userId: bob, name: 'secret', avatarUri: 'secret' });
    await world.api.follow(cat, ann);
    await graph.approveFollowRequest({ userId: ann, followerId: cat });
    await graph.mute({ userId: bob, targetId: cat });
    await graph.setList({ userId: bob, listId: 'list' });
    const fact = { case: 'follow', value: { userId: cat, targetId: bob } };
    await admin.import({ records: [{ fact }, { fact: { case: 'like', value: { userId: cat, postId } } }] });
    await graph.block({ userId: ann, targetId: cat });
    await world.settle();
    await publish.deletePost({ authorId: ann, postId });
    await world.settle();

    const on = `${bob} ${ann} ${postId}`;
    await expect
      .poll(() => linesOf(stream))
      .toEqual(
        [
          ...['CREATED', 'UPDATED', 'UPDATED', 'DELETED'].map((what) => `POST_${what} ${ann} ${postId}`),
          ...[`LIKE ${on}`, `LIKE ${on} undone`, `LIKE ${on} again`, `BOOKMARK ${on}`, `REPOST ${on}`],
          ...[`COMMENT ${on}`, `COMMENT ${on} undone`, `ACCOUNT_UPDATED ${ann}`, `ACCOUNT_UPDATED ${bob}`],
          ...[`FOLLOW ${bob} ${ann}`, `FOLLOW_REQUEST ${cat} ${ann}`, `FOLLOW ${cat} ${ann} again`],
          ...[`MUTE ${bob} ${cat}`, `BLOCK ${ann} ${cat}`, `FOLLOW ${cat} ${ann} undone`],
        ].sort(),
      );
    const likes = eventsOf(stream).filter((event) => event.kind === EventKind.LIKE);
    expect(likes.map(({ undone }) => undone)).toEqual([false, true, false]);
    expect(JSON.stringify(eventsOf(stream).map(({ time: _, ...ids }) => ids))).not.toContain('secret');
  });

  test('a token resumes with nothing missed and nothing again, on another replica, with kinds picked', async () => {
    const { author, fan } = freshIds();
    const kinds = [EventKind.POST_CREATED];
    const first = await watch({ kinds });
    const early = await world.api.post(author);
    await expect.poll(() => eventsOf(first)).toHaveLength(1);
    const resumeToken = await first.close();
    await world.api.follow(fan, author);
    const missed = await world.api.postMany(author, 40);
    const second = await openStream(world.replica().admin.watchEvents, { kinds, resumeToken });
    const idsOf = (stream) => eventsOf(stream).flatMap((event) => (event.userId === author ? event.postId : []));
    await expect.poll(() => new Set(idsOf(second))).toEqual(new Set(missed));
    const all = await watch({ kinds, fromStart: true });
    await expect.poll(() => new Set(idsOf(all))).toEqual(new Set([early, ...missed]));
  });

  test('an event comes even if its writer cannot append it', async () => {
    const { author, fan } = freshIds();
    const postId = await world.api.post(author);
    await world.settle();
    const stream = await watch();
    const mend = fail(world.stores.events, 'append');
    await world.api.interaction.like({ userId: fan, postId });
    await world.stores.background.idle();
    expect(linesOf(stream)).toEqual([]);
    mend();
    await expect.poll(() => linesOf(stream)).toEqual([`LIKE ${fan} ${author} ${postId}`]);
  });

  test('fan-out does not wait for the event, and the event outlives a fan-out that finished first', async () => {
    const { author } = freshIds();
    const stream = await watch();
    const restoreStore = fail(world.stores.events, 'append');
    const finishJob = vi.spyOn(world.stores.journal, 'finishJob');
    const postId = await world.api.post(author);
    await expect.poll(() => finishJob).toHaveResolved();
    restoreStore();
    await expect.poll(() => linesOf(stream)).toEqual([`POST_CREATED ${author} ${postId}`]);
  });

  test('a slow write whose entry the relay has finished is reported before it is acknowledged', async () => {
    const { user, other } = freshIds();
    await world.settle();
    const stream = await watch();
    const row = hold(world.stores.graph.marks, 'put');
    const muting = world.api.graph.mute({ userId: user, targetId: other });
    await row.reached;
    await world.api.settle();
    // As if the process died once it had answered.
    vi.spyOn(world.stores.background, 'run')
      .mockImplementationOnce(() => {})
      .mockImplementationOnce(() => {});
    row.release();
    await muting;
    await expect.poll(() => linesOf(stream)).toEqual([`MUTE ${user} ${other}`]);
  });

  test('a token whose events are gone, or that is damaged, says so', async () => {
    const stream = await watch();
    const resumeToken = await stream.close();
    for (let turn = 0; turn < 2; turn++) await world.api.post(freshIds().author).then(world.settle);
    const { events } = world.stores;
    const readAfter = events.readAfter.bind(events);
    const expired = { reason: 'PAGE_TOKEN_EXPIRED' };
    for (const kept of [1, Infinity]) {
      vi.spyOn(events, 'readAfter').mockImplementation(async (...args) => (await readAfter(...args)).slice(kept));
      expect(await refusalOf(watch({ resumeToken }))).toMatchObject(expired);
    }
    expect(
      await refusalOf(
        watch({
          resumeToken: new PageTokens(world.stores.tokenCipher, 'events').write({ case: 'logOffset', value: 999_999 }),
        }),
      ),
    ).toMatchObject(expired);
    expect(await refusalOf(watch({ resumeToken: 'x' }))).toMatchObject({ reason: 'INVALID_PAGE_TOKEN' });
    expect(await refusalOf(watch({ kinds: [99] }))).toMatchObject({ field: 'kinds' });
  });
});
