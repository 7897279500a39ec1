import { setImmediate } from 'node:timers/promises';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { walkPages } from '../../host/testing/api.ts';

const USERS = ['ann', 'bob', 'cy', 'di', 'shy', 'spam', 'gone', '1.23E+18', ' zoë\n#'];
const POST_IDS = [
  'odd',
  'largest',
  'edited',
  'quote',
  'inner',
  'own',
  'held',
  'hidden',
  'deleted',
  'shy',
  'spam',
  'gone',
];
const AWKWARD_TEXT = ' \0\x01\x1b[2J\x7f\x85\r\n\t"\\ \\ud800 \u2028\u202e\ufeff\ufffd 👩‍👩‍👧 12345678901234567890 ';

/** Posts that a careless writer or reader of JSON would change. */
export const AWKWARD_POSTS = {
  odd: {
    kind: 'null',
    text: AWKWARD_TEXT,
    custom: {
      numbers: [2 ** 53, 2 ** 63, -1e20, 1e21, Number.MAX_VALUE, Number.MIN_VALUE, 0.1 + 0.2, -0],
      strings: ['9007199254740993', 'NaN', ''],
      ['__proto__']: { toJSON: 1 },
      empty: [null, {}, [], false],
      [AWKWARD_TEXT]: JSON.parse(`${'['.repeat(15)}${']'.repeat(15)}`),
    },
  },
  // Every field is at its limit, in the characters whose escapes are longest.
  largest: {
    kind: '\x01'.repeat(128),
    text: '\0'.repeat(16_384),
    custom: { a: '\x01'.repeat(8_180) },
    media: Array(20).fill({
      uri: '\x01'.repeat(2048),
      thumbnailUri: '\x02'.repeat(2048),
      type: '\x03'.repeat(128),
      alt: '\x04'.repeat(4096),
      width: 2 ** 32 - 1,
      height: 2 ** 32 - 1,
      duration: { seconds: 315_576_000_000n, nanos: 999_999_999 },
    }),
  },
};

/** An import keeps times to the millisecond, but not the order within one. */
async function nextMillisecond() {
  for (const start = Date.now(); Date.now() <= start;) await setImmediate();
}

/** Makes every kind of fact through the live calls, and undoes some. */
export async function fillCommunity({ publish, graph, interaction, admin, follow, unfollow, settle }) {
  const inTurn = async (call, ...requests) => {
    for (const request of requests) await nextMillisecond().then(() => call(request));
  };
  const on = (postId, ...userIds) => userIds.map((userId) => ({ userId, postId }));
  const postBy = (authorId, postId, fields = {}) => ({ authorId, postId, text: postId, ...fields });

  for (const userId of USERS.slice(1)) await Promise.all([follow(userId, 'ann'), follow('ann', userId)]);
  await follow('di', 'bob');
  await unfollow('di', 'ann');
  await graph.updateAccount({ userId: 'shy', isPrivate: true });
  await follow('bob', 'shy');
  await graph.updateProfile({ userId: 'ann', name: AWKWARD_TEXT, custom: { verified: true } });
  await graph.setList({ userId: 'bob', listId: 'friends', name: AWKWARD_TEXT });
  for (const memberId of ['ann', 'cy']) await graph.addListMember({ userId: 'bob', listId: 'friends', memberId });
  await graph.removeListMember({ userId: 'bob', listId: 'friends', memberId: 'cy' });

  await inTurn(
    publish.createPost,
    ...Object.entries(AWKWARD_POSTS).map(([postId, fields]) => postBy('ann', postId, fields)),
    postBy('cy', 'edited'),
    postBy('bob', 'quote', { quotedPostId: 'odd' }),
    postBy('ann', 'inner', { visibility: Visibility.FOLLOWERS }),
    postBy('ann', 'own', { visibility: Visibility.PRIVATE }),
    postBy('ann', 'held', { inReview: true }),
    postBy('ann', 'hidden'),
    postBy('ann', 'deleted'),
    ...['shy', 'spam', 'gone'].map((userId) => postBy(userId, userId)),
  );
  await publish.updatePost({ authorId: 'cy', postId: 'edited', text: 'better', updateMask: { paths: ['text'] } });
  await inTurn(interaction.like, ...on('odd', ...USERS), ...on('hidden', 'bob'), ...on('deleted', 'bob'));
  await inTurn(interaction.unlike, ...on('odd', 'cy'));
  await inTurn(interaction.bookmark, ...on('edited', 'bob'), ...on('odd', 'bob', 'di'));
  await inTurn(interaction.recordView, ...on('odd', 'cy'), { userId: 'bob', postId: 'odd', completed: true });
  await inTurn(publish.repost, ...on('edited', 'bob', 'di'), ...on('odd', 'bob'));
  await inTurn(publish.undoRepost, ...on('edited', 'di'));

  const comment = async (userId, text, parentId = '') => {
    await nextMillisecond();
    return (await interaction.createComment({ userId, postId: 'odd', text, parentId })).comment.id;
  };
  await comment('cy', '\0'.repeat(16_384), await comment('bob', AWKWARD_TEXT));
  const regretted = await comment('di', 'regretted');
  await comment('ann', 'a reply that outlives its parent', regretted);
  await interaction.deleteComment({ userId: 'di', commentId: regretted });
  await comment('gone', 'erased with its author');

  await graph.block({ userId: 'cy', targetId: 'di' });
  await graph.mute({ userId: 'ann', targetId: 'cy' });
  await publish.deletePost({ authorId: 'ann', postId: 'deleted' });
  await admin.setPostStatus({ postId: 'hidden', status: PostStatus.HIDDEN });
  await admin.setAccountStatus({ userId: 'spam', status: AccountStatus.SUSPENDED });
  await admin.eraseUser({ userId: 'gone' });
  await settle();
}

/** What each user is shown, without the page tokens. */
export async function observeCommunity({ publish, graph, interaction, timeline, settle }) {
  await settle();
  const all = (call, request, field = 'items') =>
    walkPages((pageToken) => call({ ...request, pageToken })).then(
      (pages) => pages.flatMap((page) => page[field]),
      (error) => error.message,
    );
  const observe = async (userId) => ({
    home: await all(timeline.getHomeTimeline, { userId }),
    profile: await all(timeline.getUserTimeline, { viewerId: userId, authorId: 'bob' }),
    list: await all(timeline.getListTimeline, { userId, listId: 'friends' }),
    lists: await all(graph.listLists, { userId }, 'lists'),
    posts: (await publish.batchGetPosts({ viewerId: userId, postIds: POST_IDS })).items,
    comments: await all(interaction.listComments, { viewerId: userId, postId: 'odd' }, 'comments'),
    likers: await all(interaction.listLikers, { viewerId: userId, postId: 'odd' }, 'users'),
    bookmarks: await all(interaction.listBookmarks, { userId }),
    account: await graph.getAccount({ userId }),
    followCounts: await graph.getFollowCounts({ userId }),
    relationships: await graph.batchGetRelationships({ userId, targetIds: USERS.filter((id) => id !== userId) }),
  });
  return Object.fromEntries(await Promise.all(USERS.map(async (userId) => [userId, await observe(userId)])));
}
