// Test projects: embedded, cluster
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs, timestampNow } from '@bufbuild/protobuf/wkt';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { EventBatchSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { EventKind } from '../../../gen/feedmesh/v1/event_pb.ts';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { NotificationKind } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { DAY_MS } from '../../model/time.ts';
import { announce } from '../../notification/announce.ts';
import { MAX_ARRIVALS } from '../../notification/groups.ts';
import { writeResumeToken } from '../../notification/marks.ts';
import { walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { createDice } from '../testing/history/dice.ts';
import { fail, hold } from '../testing/hold.ts';
import { NaiveNotifications } from '../testing/naive-notifications.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const crowd = (name: string, length: number) => Array.from({ length }, (_, index) => `${name}-${index}`);
const nameOf = (userId: string) => userId.replace(/-\d+$/, '');
/** As in "LIKE b a +2 new". */
const lineOf = ({ kind, actors, actorCount, seen }) =>
  [
    NotificationKind[kind],
    ...actors.map(({ userId }) => nameOf(userId)),
    ...(actorCount > actors.length ? [`+${actorCount - actors.length}`] : []),
    ...(seen ? [] : ['new']),
  ].join(' ');

/** Actions of one millisecond are in no order, so this waits for the next. */
async function inOrder(call) {
  const [response, endMs] = [await call, Date.now()];
  await vi.waitUntil(() => Date.now() > endMs, { interval: 1, timeout: 15_000 });
  return response;
}

describe.each(DEPLOYMENTS)('notifications, %s', (kind) => {
  const world = useWorld(kind);
  const like = (userId, postId) => inOrder(world.api.interaction.like({ userId, postId }));
  const unlike = (userId, postId) => world.api.interaction.unlike({ userId, postId });
  const comment = async (userId, postId, fields = {}) =>
    (await inOrder(world.api.interaction.createComment({ userId, postId, text: 'text', ...fields }))).comment.id;
  const list = (userId, fields = {}) => world.api.notification.listNotifications({ userId, ...fields });
  const markSeen = (userId, resumeToken = '') => world.api.notification.markSeen({ userId, resumeToken });
  const logEvents = (events) =>
    world.stores.events.append(Buffer.from(toBinary(EventBatchSchema, create(EventBatchSchema, { events }))));

  /** The whole list as it is now. Also holds the badge against it, as a page of one and a full page count it. */
  async function listAll(userId) {
    const [whole, first] = await Promise.all([list(userId, { pageSize: 100 }), list(userId, { pageSize: 1 })]);
    const unseen = whole.notifications.filter(({ seen }) => !seen).length;
    expect([whole.unseenCount, first.unseenCount]).toEqual([unseen, unseen]);
    return whole.notifications;
  }
  const linesNow = async (userId) => (await listAll(userId)).map(lineOf);
  const lines = (userId) => world.api.settle().then(() => linesNow(userId));

  async function eventsAfter(number) {
    const batches = await world.stores.events.readAfter(number, 400);
    return batches.flatMap(({ bytes }) => fromBinary(EventBatchSchema, bytes).events);
  }

  function watch(userId, resumeToken = '', api = world.api) {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const stream = api.notification.watchNotifications({ userId, resumeToken }, { signal: stop.signal });
    const messages = stream[Symbol.asyncIterator]();
    return async () => {
      const coming = messages.next();
      // Less than the time to a heartbeat, which would cover for a stream that is never woken.
      const { notifications, unseenCount, resumeToken: token } = (await vi.waitFor(() => coming, 15_000)).value;
      return { lines: notifications.map(lineOf), notifications, unseenCount, token };
    };
  }

  test('each kind comes with its actors, post and comment', async () => {
    const { api } = world;
    const { me, a, b, c } = freshIds();
    await api.graph.updateProfile({ userId: a, name: 'Ann' });
    const [mine, theirs] = [await api.post(me, { text: 'mine' }), await api.post(c)];
    const [onMine, onTheirs] = [await comment(me, mine), await comment(me, theirs)];
    const before = Date.now();
    await like(me, mine);
    await like(a, mine);
    await like(b, mine);
    await api.interaction.bookmark({ userId: c, postId: mine });
    await api.publish.repost({ userId: b, postId: mine });
    await comment(a, mine, { text: 'first' });
    await comment(a, mine, { text: 'second' });
    await comment(b, mine, { text: 'reply', parentId: onMine });
    await comment(a, theirs, { text: 'elsewhere', parentId: onTheirs });
    const mention = await api.post(b, { mentionedUserIds: [me, b] });
    await inOrder(api.follow(a, me));
    await api.graph.updateAccount({ userId: me, isPrivate: true });
    await api.follow(c, me);
    await api.settle();

    const all = (await listAll(me)).sort((x, y) => lineOf(x).localeCompare(lineOf(y)));
    expect(all.map((each) => [lineOf(each), each.item?.post.id, each.comment?.text])).toEqual([
      ['COMMENT a new', mine, 'second'],
      ['FOLLOW a new', undefined, undefined],
      ['FOLLOW_REQUEST c new', undefined, undefined],
      ['LIKE b a new', mine, undefined],
      ['MENTION b new', mention, undefined],
      ['REPLY a new', theirs, 'elsewhere'],
      ['REPLY b new', mine, 'reply'],
      ['REPOST b new', mine, undefined],
    ]);
    expect(all[0]).toMatchObject({
      actors: [{ userId: a, name: 'Ann' }],
      comment: { postId: mine, userId: a, author: { name: 'Ann' } },
      item: { post: { text: 'mine' }, counts: { likes: 3 }, viewer: { liked: true } },
    });
    expect(new Set(all.map(({ id }) => id)).size).toBe(all.length);
    for (const { time } of all) expect(timestampMs(time)).toBeGreaterThanOrEqual(before);
    expect(await linesNow(c)).toEqual(['COMMENT a me new']);
    expect(await linesNow(b)).toEqual([]);

    await api.graph.approveFollowRequest({ userId: me, followerId: c });
    expect((await lines(me)).filter((line) => line.startsWith('FOLLOW'))).toEqual(['FOLLOW c a new']);
  });

  test('100 likers are one notification, and a crowd is counted without its hidden ones or the user', async () => {
    const { api } = world;
    const { me, fan, a, b, c } = freshIds();
    const postId = await api.post(me);
    await like(me, postId);
    await Promise.all(crowd(fan, 97).map((userId) => like(userId, postId)));
    for (const userId of [c, b, a]) await like(userId, postId);
    expect(await lines(me)).toEqual(['LIKE a b c +97 new']);
    await api.graph.mute({ userId: me, targetId: `${fan}-50` });
    expect(await lines(me)).toEqual(['LIKE a b c +96 new']);

    await Promise.all(crowd(fan, 130).map((userId) => api.follow(userId, a)));
    expect(await api.settle().then(() => listAll(a))).toMatchObject([{ actorCount: 130 }]);
  });

  test("one author's mentions do not evict another's", async () => {
    const { me, friend, spammer } = freshIds();
    await world.api.post(friend, { mentionedUserIds: [me] });
    await world.api.settle();
    await Promise.all(crowd(spammer, 100).map(() => world.api.post(spammer, { mentionedUserIds: [me] })));
    expect(await lines(me)).toEqual([...Array(99).fill('MENTION spammer new'), 'MENTION friend new']);
  });

  test('a group is found under more than 100 hidden actions', async () => {
    const { me, friend, pest } = freshIds();
    const postId = await world.api.post(me);
    await comment(friend, postId);
    await world.api.settle();
    await world.api.graph.mute({ userId: me, targetId: pest });
    await Promise.all(crowd(pest, 110).map(() => comment(pest, postId)));
    await like(friend, postId);
    expect(await lines(me)).toEqual(['LIKE friend new', 'COMMENT friend new']);
  });

  test("one user's 500 comments neither hide another's nor count as actors", async () => {
    const { me, friend, spammer } = freshIds();
    const postId = await world.api.post(me);
    const commentId = await comment(friend, postId);
    await world.api.settle();
    const request = { userId: spammer, postId, text: 'text' };
    for (let batch = 0; batch < 5; batch++)
      await Promise.all(Array.from({ length: 101 }, () => world.api.interaction.createComment(request)));
    expect(await lines(me)).toEqual(['COMMENT spammer friend new']);
    await world.api.graph.mute({ userId: me, targetId: spammer });
    expect(await linesNow(me)).toEqual(['COMMENT friend new']);
    expect((await list(me)).notifications[0].comment.id).toBe(commentId);
    await world.api.interaction.deleteComment({ userId: friend, commentId });
    expect(await linesNow(me)).toEqual([]);
  });

  test('seen and read are apart, go only as far as their token, and end when a group grows', async () => {
    const { api } = world;
    const { me, a, b, c } = freshIds();
    const states = async () => (await listAll(me)).map((each) => lineOf(each) + (each.read ? ' read' : ''));
    const markRead = (fields) => api.notification.markRead({ userId: me, ...fields });
    const postId = await api.post(me);
    await markSeen(me, writeResumeToken({ platform: world.stores }, me, 2 ** 40));
    await like(a, postId);
    await api.settle();
    const { resumeToken, notifications } = await list(me);
    await comment(b, postId);
    await api.settle();

    await markSeen(me, resumeToken);
    expect(await states()).toEqual(['COMMENT b new', 'LIKE a']);
    await markRead({ all: true, resumeToken });
    expect(await states()).toEqual(['COMMENT b new', 'LIKE a read']);
    await markSeen(me, writeResumeToken({ platform: world.stores }, me, 2 ** 40));
    await markSeen(me, resumeToken);
    expect(await states()).toEqual(['COMMENT b', 'LIKE a read']);

    await like(c, postId);
    await api.settle();
    await markRead({ notificationIds: [notifications[0].id], resumeToken });
    expect(await states()).toEqual(['LIKE c a new', 'COMMENT b']);
    await markRead({ notificationIds: [notifications[0].id, 'seen', 'read'] });
    expect(await states()).toEqual(['LIKE c a new read', 'COMMENT b']);
  });

  const withdrawals = {
    undo: ({ api, a, postId }) => api.interaction.unlike({ userId: a, postId }),
    mute: ({ api, me, a }) => api.graph.mute({ userId: me, targetId: a }),
    block: ({ api, me, a }) => api.graph.block({ userId: me, targetId: a }),
    'being blocked': ({ api, me, a }) => api.graph.block({ userId: a, targetId: me }),
    suspension: ({ api, a }) => api.admin.setAccountStatus({ userId: a, status: AccountStatus.SUSPENDED }),
    erasure: ({ api, a }) => api.admin.eraseUser({ userId: a }),
  };
  test.each(Object.keys(withdrawals))('%s withdraws at once, and leaves the rest of the group seen', async (name) => {
    const { me, a, b } = freshIds();
    const postId = await world.api.post(me);
    await like(b, postId);
    await world.api.settle();
    await markSeen(me);
    await like(a, postId);
    expect(await lines(me)).toEqual(['LIKE a b new']);
    hold(world.stores.events, 'readAfter', { all: true });
    await withdrawals[name]({ api: world.api, me, a, postId });
    expect(await linesNow(me)).toEqual(['LIKE b']);
  });

  test('a post that is deleted or hidden takes its notifications with it', async () => {
    const { api } = world;
    const { me, a } = freshIds();
    const [deleted, hidden] = await api.postMany(me, 2);
    await like(a, deleted);
    await comment(a, hidden);
    expect(await lines(me)).toHaveLength(2);
    await api.publish.deletePost({ authorId: me, postId: deleted });
    await api.admin.setPostStatus({ postId: hidden, status: PostStatus.HIDDEN });
    expect(await linesNow(me)).toEqual([]);
  });

  test('the badge does not count what a mute hides, nor ring for it after the unmute', async () => {
    const { me, a, b } = freshIds();
    const postId = await world.api.post(me);
    await world.api.graph.mute({ userId: me, targetId: a });
    for (const _ of crowd(a, 5)) await comment(a, postId);
    await like(b, postId);
    expect(await lines(me)).toEqual(['LIKE b new']);
    await world.api.graph.unmute({ userId: me, targetId: a });
    expect(await lines(me)).toEqual(['LIKE b new']);
  });

  test('toggling notifies once, also when its events come again and in reverse', async () => {
    const { me, a } = freshIds();
    const postId = await world.api.post(me);
    await world.api.settle();
    const start = await world.stores.events.end();
    for (const toggle of [like, like, unlike, like]) await toggle(a, postId);
    expect(await lines(me)).toEqual(['LIKE a new']);
    await markSeen(me);
    for (const toggle of [unlike, like]) await toggle(a, postId);
    await world.api.settle();
    const events = (await eventsAfter(start)).reverse();
    expect(events.filter(({ undone, again }) => !undone && !again)).toHaveLength(1);
    for (const event of [...events, ...events]) await logEvents([event]);
    expect(await lines(me)).toEqual(['LIKE a']);
  });

  test('the first like, repost and follow notify after an undo that found nothing, and after an unblock', async () => {
    const { api } = world;
    const { me, a, b } = freshIds();
    const postId = await api.post(me);
    await unlike(a, postId);
    await api.publish.undoRepost({ userId: a, postId });
    await api.unfollow(a, me);
    await api.graph.block({ userId: b, targetId: me });
    await api.graph.unblock({ userId: b, targetId: me });
    await api.settle();
    await like(a, postId);
    await api.publish.repost({ userId: a, postId });
    await api.follow(a, me);
    expect((await lines(me)).sort()).toEqual(['FOLLOW a new', 'LIKE a new', 'REPOST a new']);
    await markSeen(me);
    await api.follow(b, me);
    expect((await lines(me))[0]).toBe('FOLLOW b a new');
  });

  test('a redo notifies if the original action was muted or imported', async () => {
    const { api } = world;
    const { me, muted, imported } = freshIds();
    const postId = await api.post(me);
    await api.graph.mute({ userId: me, targetId: muted });
    await like(muted, postId);
    await api.admin.import({ records: [{ fact: { case: 'like', value: { userId: imported, postId } } }] });
    await api.settle();
    await api.graph.unmute({ userId: me, targetId: muted });
    for (const [userId, expected] of [
      [muted, 'LIKE muted imported new'],
      [imported, 'LIKE imported muted new'],
    ]) {
      for (const toggle of [unlike, like]) await toggle(userId, postId);
      expect(await lines(me)).toEqual([expected]);
      await markSeen(me);
    }
  });

  test('toggling does not notify again after the action was evicted from its group', async () => {
    const { api } = world;
    const { me, a, fan } = freshIds();
    const postId = await api.post(me);
    const likeAndFollow = (userId) => Promise.all([like(userId, postId), api.follow(userId, me)]);
    await likeAndFollow(a);
    await api.settle();
    await Promise.all(crowd(fan, 2 * MAX_ARRIVALS).map(likeAndFollow));
    await api.settle();
    await markSeen(me);
    for (const userId of [a, ...crowd(fan, MAX_ARRIVALS + 1)]) {
      await Promise.all([unlike(userId, postId), api.unfollow(userId, me)]);
      await likeAndFollow(userId);
    }
    await api.settle();
    expect(await listAll(me)).toMatchObject(Array(2).fill({ seen: true, actorCount: 2 * MAX_ARRIVALS + 1 }));
  });

  test('a follow that is redone on a later day does not notify again', async () => {
    const { api } = world;
    const { me, a } = freshIds();
    await logEvents([{ kind: EventKind.FOLLOW, userId: a, targetId: me, time: timestampFromMs(Date.now() - DAY_MS) }]);
    await api.unfollow(a, me);
    await api.follow(a, me);
    expect(await lines(me)).toEqual([]);
  });

  test('a pending follow request is listed when it is redone or has no stored group, and approval is silent', async () => {
    const { api, stores } = world;
    const { me, a } = freshIds();
    await api.graph.updateAccount({ userId: me, isPrivate: true });
    await api.unfollow(a, me);
    await api.follow(a, me);
    expect(await lines(me)).toEqual(['FOLLOW_REQUEST a new']);
    await markSeen(me);
    await api.graph.rejectFollowRequest({ userId: me, followerId: a });
    await api.follow(a, me);
    expect(await lines(me)).toEqual(['FOLLOW_REQUEST a']);

    // An empty record is what remains when the group has expired.
    await stores.notifications.putGroups(
      new Map([[me, { position: await stores.events.end(), record: Buffer.alloc(0) }]]),
    );
    await api.post(a, { mentionedUserIds: [me] });
    await api.settle();
    const listPages = async () =>
      (await walkPages((pageToken) => list(me, { pageSize: 1, pageToken }))).map((page) =>
        page.notifications.map(lineOf),
      );
    expect(await listPages()).toEqual([['MENTION a new'], ['FOLLOW_REQUEST a']]);
    await api.graph.approveFollowRequest({ userId: me, followerId: a });
    await api.settle();
    expect(await listPages()).toEqual([['MENTION a new']]);
  });

  test('an event that comes late is not swallowed by MarkSeen', async () => {
    const { api } = world;
    const { me, early, late } = freshIds();
    const postId = await api.post(me);
    const time = timestampFromMs(Date.now() - 60_000);
    await api.admin.import({ records: [{ fact: { case: 'like', value: { userId: late, postId } }, time }] });
    await like(early, postId);
    await api.settle();
    await markSeen(me);
    await logEvents([{ kind: EventKind.LIKE, userId: late, targetId: me, postId, time }]);
    expect(await lines(me)).toEqual(['LIKE early late new']);
  });

  test('an event older than all retained arrivals notifies once, and a redelivered one does not', async () => {
    const { api } = world;
    const { me, fan, late } = freshIds();
    const postId = await api.post(me);
    const time = timestampFromMs(Date.now() - 60_000);
    await api.admin.import({ records: [{ fact: { case: 'like', value: { userId: late, postId } }, time }] });
    await api.settle();
    const startPosition = await world.stores.events.end();
    for (const userId of crowd(fan, MAX_ARRIVALS + 1))
      await Promise.all([like(userId, postId), comment(userId, postId)]);
    await api.settle();
    await markSeen(me);
    await logEvents([{ kind: EventKind.LIKE, userId: late, targetId: me, postId, time }]);
    await api.settle();
    expect(await listAll(me)).toMatchObject([{ kind: NotificationKind.LIKE, seen: false }, { seen: true }]);
    await markSeen(me);
    await logEvents(await eventsAfter(startPosition));
    await api.settle();
    expect(await listAll(me)).toMatchObject([{ seen: true }, { seen: true }]);
  });

  test('a mention notifies once, when the user may first see the post, and only while they may', async () => {
    const { api } = world;
    const { me, held, friend } = freshIds();
    const inReview = await api.post(held, { mentionedUserIds: [me], inReview: true });
    const secret = await api.post(friend, { mentionedUserIds: [me], visibility: Visibility.PRIVATE });
    const show = (visibility) => api.publish.updatePost({ authorId: friend, postId: secret, visibility });
    expect(await lines(me)).toEqual([]);
    await api.admin.setPostStatus({ postId: inReview, status: PostStatus.PUBLISHED });
    expect(await lines(me)).toEqual(['MENTION held new']);
    await markSeen(me);
    await api.publish.updatePost({ authorId: held, postId: inReview, text: 'edited' });
    await show(Visibility.PUBLIC);
    expect(await lines(me)).toEqual(['MENTION friend new', 'MENTION held']);
    await show(Visibility.FOLLOWERS);
    expect(await linesNow(me)).toEqual(['MENTION held']);
  });

  test('imports are silent, also when an imported post is edited', async () => {
    const { api } = world;
    const { me, a, imported, commentId } = freshIds();
    const postId = await api.post(me);
    const facts = {
      post: { id: imported, authorId: a, text: 'text', mentionedUserIds: [me], createTime: timestampNow() },
      like: { userId: a, postId },
      repost: { userId: a, postId },
      comment: { id: commentId, userId: a, postId, text: 'text', createTime: timestampNow() },
      follow: { userId: a, targetId: me },
    };
    const records = Object.entries(facts).map(([name, value]) => ({
      fact: { case: name, value },
      time: timestampNow(),
    }));
    expect((await api.admin.import({ records })).outcome).toMatchObject({ added: records.length });
    await api.publish.updatePost({ authorId: a, postId: imported, text: 'edited' });
    expect(await lines(me)).toEqual([]);
  });

  test('a viral post costs one write a batch and a few bytes, and an idle badge reads one group', async () => {
    const { api, stores } = world;
    const { me, fan } = freshIds();
    const [postId, ...others] = await api.postMany(me, 4);
    for (const each of [...others, postId]) await like(fan, each);
    await api.settle();
    const put = vi.spyOn(stores.notifications, 'putGroups');
    const event = { kind: EventKind.LIKE, targetId: me, postId, time: timestampNow() };
    await logEvents(crowd(fan, 5000).map((userId) => ({ ...event, userId })));
    await api.settle();
    expect(put.mock.calls.flatMap(([byUser]) => [...byUser.keys()])).toEqual([me]);
    expect((await stores.notifications.groupsOf([me])).get(me).record.length).toBeLessThan(300);

    await markSeen(me);
    const reads = vi.spyOn(stores.interactions.reactions, 'incoming');
    expect((await list(me, { pageSize: 1 })).unseenCount).toBe(0);
    // Clean-up after other tests may read too, with another limit.
    expect(reads.mock.calls.filter(([, , limit]) => [11, 101].includes(limit))).toHaveLength(1);
  });

  test('a full badge reads no more groups than it counts', async () => {
    const { api, stores } = world;
    const { me, fan } = freshIds();
    await Promise.all(crowd(me, 105).map(async () => like(fan, await api.post(me))));
    await api.settle();
    const reads = vi.spyOn(stores.interactions.reactions, 'incoming').mockClear();
    expect((await list(me)).unseenCount).toBe(100);
    expect(reads.mock.calls.filter(([, , limit]) => [11, 101].includes(limit))).toHaveLength(100);
  });

  test('a walk has each notification once, passes over hidden ones, and the count stops at 100', async () => {
    const { api } = world;
    const { me, a, pest } = freshIds();
    const mention = (authorId) => api.post(authorId, { mentionedUserIds: [me] });
    const liked = await Promise.all(crowd(me, 50).map(() => api.post(me)));
    await Promise.all(liked.map((postId) => like(a, postId)));
    await Promise.all(crowd(pest, 30).map(() => mention(pest)));
    const mentions = await Promise.all(crowd(a, 53).map(() => mention(a)));
    await api.settle();
    await api.graph.mute({ userId: me, targetId: pest });

    const pages = await walkPages((pageToken) => list(me, { pageSize: 25, pageToken }));
    expect(pages.map(({ notifications }) => notifications.length)).toEqual([25, 25, 25, 25, 3]);
    const postIds = pages.flatMap(({ notifications }) => notifications.map(({ item }) => item.post.id));
    expect(postIds.sort()).toEqual([...liked, ...mentions].sort());
    expect(pages[0].unseenCount).toBe(100);

    const next = watch(me, writeResumeToken({ platform: world.stores }, me, 0));
    const streamed = [];
    for (let token = ''; token !== pages[0].resumeToken;) {
      const message = await next();
      expect(message.notifications.length).toBeLessThanOrEqual(20);
      streamed.unshift(...message.notifications);
      token = message.token;
    }
    expect(streamed).toEqual(pages.flatMap(({ notifications }) => notifications));
  });

  test('erasure leaves no row, and none comes back', async () => {
    const { api, stores } = world;
    const { me, a } = freshIds();
    await api.follow(a, me);
    await api.settle();
    await markSeen(me);
    const rows = async () =>
      (await stores.notifications.groupsOf([me])).size + (await stores.notifications.marks(me, ['seen'])).size;
    expect(await rows()).toBe(2);
    await api.admin.eraseUser({ userId: me });
    await api.settle();
    await api.post(a, { mentionedUserIds: [me] });
    await logEvents([{ kind: EventKind.FOLLOW, userId: a, targetId: me, time: timestampNow() }]);
    await markSeen(me);
    expect(await lines(me)).toEqual([]);
    expect(await rows()).toBe(0);
  });

  test('intake outlasts senseless events, a failing store and a lease that is out of reach', async () => {
    const { api, stores } = world;
    const { me, a } = freshIds();
    const postId = await api.post(me);
    const event = { kind: EventKind.LIKE, userId: a, targetId: me, postId, time: timestampNow() };
    const faults = [
      ...[{ time: undefined }, { time: { seconds: 2n ** 60n } }, { time: timestampFromMs(Date.now() - 31 * DAY_MS) }],
      ...[{ targetId: '' }, { targetId: 'x'.repeat(70_000) }, { postId: 'unknown' }, { kind: 99 }],
    ];
    await stores.events.append(Buffer.from([255, 255, 255]));
    await logEvents(faults.map((fault) => ({ ...event, ...fault })));
    await api.settle();
    expect((await stores.notifications.groupsOf([me])).size).toBe(0);

    fail(stores.leases, 'take');
    let failures = 0;
    fail(stores.notifications, 'putGroups', () => failures++ === 0);
    await like(a, postId);
    await expect.poll(() => failures).toBeGreaterThan(0);
    await api.follow(a, me);
    await expect.poll(async () => (await list(me)).notifications.map(lineOf)).toEqual(['FOLLOW a new', 'LIKE a new']);
  });

  test('a slow intake that another has overtaken undoes nothing', async () => {
    const { api, stores } = world;
    const { me, a, b } = freshIds();
    const postId = await api.post(me);
    const slow = hold(stores.notifications, 'putGroups', { when: (byUser) => byUser.has(me) });
    await like(a, postId);
    await slow.reached;
    await comment(b, postId);
    await world.replica({ roles: ['publish', 'graph', 'interaction', 'timeline', 'notification', 'admin'] }).settle();
    expect(await linesNow(me)).toEqual(['COMMENT b new', 'LIKE a new']);
    await markSeen(me);
    slow.release();
    expect(await lines(me)).toEqual(['COMMENT b', 'LIKE a']);
  });

  test('a stream on another process follows news, withdrawals and MarkSeen, and resumes', async () => {
    const { api } = world;
    const { me, a, b, c } = freshIds();
    const postId = await api.post(me);
    await api.follow(a, me);
    await api.settle();
    const next = watch(me, '', world.replica({ roles: ['publish', 'graph', 'interaction', 'notification'] }));
    expect(await next()).toMatchObject({ lines: [], unseenCount: 1 });
    await like(a, postId);
    expect(await next()).toMatchObject({ lines: ['LIKE a new'], unseenCount: 2 });
    await unlike(a, postId);
    expect(await next()).toMatchObject({ lines: [], unseenCount: 1 });
    await like(b, postId);
    expect(await next()).toMatchObject({ lines: ['LIKE b new'], unseenCount: 2 });
    await api.graph.mute({ userId: me, targetId: b });
    expect(await next()).toMatchObject({ lines: [], unseenCount: 1 });
    await markSeen(me);
    const last = await next();
    expect(last).toMatchObject({ lines: [], unseenCount: 0 });

    await comment(c, postId);
    await api.settle();
    expect(await watch(me, last.token)()).toMatchObject({ lines: ['COMMENT c new'], unseenCount: 1 });
  });

  test('when too many are notified to name, a stream still hears', async () => {
    const { api, stores } = world;
    const { me, a, other } = freshIds();
    await api.follow(a, me);
    await api.settle();
    const next = watch(me);
    expect(await next()).toMatchObject({ unseenCount: 1 });
    const appended = vi.spyOn(stores.log, 'append');
    await stores.notifications.raiseMarks(me, ['seen'], await stores.events.end());
    await announce(stores, crowd(other, 10_000));
    expect(Math.max(...appended.mock.calls.map(([entry]) => entry.length))).toBeLessThan(100);
    expect(await next()).toMatchObject({ unseenCount: 0 });
  });

  test('bad requests are refused by field', async () => {
    const { notification } = world.api;
    const { me, other } = freshIds();
    const { resumeToken } = await list(other);
    const firstMessage = (request) => notification.watchNotifications(request)[Symbol.asyncIterator]().next();
    const refusals = [
      [() => list(''), 'INVALID_FIELD user_id'],
      [() => list(me, { pageSize: -1 }), 'INVALID_FIELD page_size'],
      [() => list(other, { pageToken: resumeToken }), 'INVALID_PAGE_TOKEN page_token'],
      [() => markSeen(me, resumeToken), 'INVALID_PAGE_TOKEN resume_token'],
      [() => markSeen(other, resumeToken.slice(0, -1)), 'INVALID_PAGE_TOKEN resume_token'],
      [() => firstMessage({ userId: me, resumeToken: '!' }), 'INVALID_PAGE_TOKEN resume_token'],
      [() => firstMessage({}), 'INVALID_FIELD user_id'],
      [
        () => notification.markRead({ userId: me, notificationIds: crowd(me, 101) }),
        'FIELD_TOO_LARGE notification_ids',
      ],
      [
        () => notification.markRead({ userId: me, notificationIds: ['x'], all: true }),
        'INVALID_FIELD notification_ids',
      ],
    ] as const;
    for (const [call, expected] of refusals) {
      const { reason, field } = await refusalOf(call());
      expect(`${reason} ${field}`).toBe(expected);
    }
  });

  test('random histories match a naive model', async () => {
    await Promise.all([1, 2, 3, 4].map(checkHistory));
  });

  async function checkHistory(seed: number) {
    const { api } = world;
    const { pick, chance } = createDice(seed);
    const users = crowd(freshIds().user, 5);
    const model = new NaiveNotifications();
    const posts = [];
    for (const authorId of [users[0], users[0], users[1]]) posts.push({ authorId, id: await api.post(authorId) });
    const comments = [];
    let shown = 0;
    for (let step = 0; step < (kind === 'embedded' ? 60 : 30); step++) {
      const [userId, reader, post, isOn] = [pick(users), pick(users.slice(0, 2)), pick(posts), chance(0.6)];
      const postId = post.id;
      const steps = {
        async like() {
          await (isOn ? like : unlike)(userId, postId);
          model.set({ kind: 'LIKE', to: post.authorId, postId, userId }, isOn);
        },
        async repost() {
          await (isOn ? api.publish.repost : api.publish.undoRepost)({ userId, postId });
          model.set({ kind: 'REPOST', to: post.authorId, postId, userId }, isOn);
        },
        async comment() {
          const parent = chance(0.4) ? pick(comments.filter((each) => each.postId === postId)) : undefined;
          const commentId = await comment(userId, postId, { parentId: parent?.commentId });
          comments.push({ userId, postId, commentId, actions: [] });
          const { actions } = comments.at(-1);
          const action = { postId, userId, commentId };
          if (parent) actions.push({ ...action, kind: 'REPLY', to: parent.userId, parentId: parent.commentId });
          if (parent?.userId !== post.authorId) actions.push({ ...action, kind: 'COMMENT', to: post.authorId });
          for (const each of actions) model.set(each, true);
        },
        async deleteComment() {
          const gone = pick(comments);
          if (!gone) return;
          comments.splice(comments.indexOf(gone), 1);
          await api.interaction.deleteComment({ userId: gone.userId, commentId: gone.commentId });
          for (const each of gone.actions) model.set(each, false);
        },
        async mute() {
          if (userId === reader) return;
          await (isOn ? api.graph.unmute : api.graph.mute)({ userId: reader, targetId: userId });
          model.mute(reader, userId, !isOn);
        },
        async markSeen() {
          await markSeen(reader);
          model.markSeen(reader);
        },
      };
      const name = pick(['like', 'comment', ...Object.keys(steps)]);
      await steps[name]();
      await api.settle();
      const found = (await listAll(reader)).map(({ kind: type, item, actors, actorCount, comment: latest, seen }) => ({
        ...{ kind: NotificationKind[type], postId: item.post.id, commentId: latest?.id, actorCount, seen },
        actors: actors.map((actor) => actor.userId),
      }));
      expect(found, `seed ${seed}, step ${step}, ${name}`).toEqual(model.list(reader));
      shown += found.length;
    }
    expect(shown).toBeGreaterThan(10);
  }
});
