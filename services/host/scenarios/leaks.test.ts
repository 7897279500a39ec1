// Test projects: embedded, cluster

import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { Topic } from '../../model/events.ts';
import { waitForTopic } from '../../model/wait-for-topic.ts';
import { editOf } from '../../publish/post-edits.ts';
import { closeStores } from '../stores.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { createStorageForTest, DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { readStoredBytes } from '../testing/stored-bytes.ts';
import { openStream } from '../testing/streams.ts';
import { openTestStores, useWorld } from '../testing/world.ts';

const CAP = 5;
const MARKER = 'for-few-eyes';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, {
    FEEDMESH_INBOX_CAP: String(CAP),
    FEEDMESH_MAX_BLOCKS: '2',
    FEEDMESH_MAX_LIST_MEMBERS: '3',
  });

  /** A marked post that a friend of the reader has passed on in every way there is. */
  async function passedOn(visibility = Visibility.PUBLIC) {
    const { api } = world;
    const { reader, friend, quoter, author } = freshIds();
    for (const user of [friend, quoter]) await api.follow(user, author);
    await api.follow(reader, friend);
    await api.graph.setList({ userId: reader, listId: 'list' });
    await api.graph.addListMember({ userId: reader, listId: 'list', memberId: friend });
    const postId = await api.post(author, { text: MARKER, visibility });
    const quote = await api.post(quoter, { quotedPostId: postId });
    for (const id of [postId, quote]) {
      await api.publish.repost({ userId: friend, postId: id });
      await api.interaction.like({ userId: friend, postId: id });
    }
    await api.interaction.bookmark({ userId: reader, postId: quote });
    await api.interaction.createComment({ userId: author, postId: quote, text: 'a comment' });
    await api.interaction.like({ userId: author, postId: quote });
    await world.settle();
    return { reader, friend, author, postId, quote };
  }

  /** The surfaces on which the reader finds the marker, without asking for its post or author. */
  async function surfacesWithMarker(api, { reader, friend, quote }) {
    const responses = {
      home: await api.timeline.getHomeTimeline({ userId: reader }),
      profile: await api.timeline.getUserTimeline({ viewerId: reader, authorId: friend }),
      list: await api.timeline.getListTimeline({ userId: reader, listId: 'list' }),
      likes: await api.interaction.listLikedPosts({ viewerId: reader, userId: friend }),
      bookmarks: await api.interaction.listBookmarks({ userId: reader }),
      batch: await api.publish.batchGetPosts({ viewerId: reader, postIds: [quote] }),
      single: { items: [(await api.publish.getPost({ viewerId: reader, postId: quote })).item] },
    };
    for (const response of Object.values(responses)) expect(idsOf(response)).toContain(quote);
    const hasMarker = (item) => item?.post.text === MARKER || (item?.quoted && hasMarker(item.quoted));
    return Object.keys(responses).filter((name) => responses[name].items.some(hasMarker));
  }
  const EVERYWHERE = ['home', 'profile', 'list', 'likes', 'bookmarks', 'batch', 'single'];

  const PERSONAL = {
    'the reader blocks the author': ({ reader, author }) => world.api.graph.block({ userId: reader, targetId: author }),
    'the author blocks the reader': ({ reader, author }) => world.api.graph.block({ userId: author, targetId: reader }),
    'the reader mutes the author': ({ reader, author }) => world.api.graph.mute({ userId: reader, targetId: author }),
    'the author is suspended': ({ author }) =>
      world.api.admin.setAccountStatus({ userId: author, status: AccountStatus.SUSPENDED }),
  };
  const WITHDRAWALS = {
    'the account turns private': ({ author }) => world.api.graph.updateAccount({ userId: author, isPrivate: true }),
    'it is narrowed to followers': ({ author, postId }) =>
      world.api.publish.updatePost({ authorId: author, postId, visibility: Visibility.FOLLOWERS }),
    'it is hidden': ({ postId }) => world.api.admin.setPostStatus({ postId, status: PostStatus.HIDDEN }),
    'it is put in review': ({ postId }) => world.api.admin.setPostStatus({ postId, status: PostStatus.IN_REVIEW }),
    'it is deleted': ({ author, postId }) => world.api.publish.deletePost({ authorId: author, postId }),
  };

  describe('a blocked author does not return through a repost', () => {
    test.each(Object.keys(PERSONAL))('on the next read after %s', async (name) => {
      const scene = await passedOn();
      const replica = world.replica();
      const underQuote = async () => {
        const query = { viewerId: scene.reader, postId: scene.quote };
        const { comments } = await replica.interaction.listComments(query);
        const { users } = await replica.interaction.listLikers(query);
        return [...comments, ...users].map(({ userId }) => userId).sort();
      };
      expect(await surfacesWithMarker(replica, scene)).toEqual(EVERYWHERE);
      expect(await underQuote()).toEqual([scene.author, scene.author, scene.friend]);
      await world.api.admin.pauseDelivery({});
      await PERSONAL[name](scene);
      expect(await surfacesWithMarker(replica, scene)).toEqual([]);
      expect(await underQuote()).toEqual([scene.friend]);
    });
  });

  describe('a private post is not exposed inside another post', () => {
    test("also once a follower's reads have warmed the caches", async () => {
      const scene = await passedOn(Visibility.FOLLOWERS);
      const replica = world.replica();
      expect(await surfacesWithMarker(replica, scene)).toEqual([]);
      const { items } = await replica.timeline.getHomeTimeline({ userId: scene.friend });
      expect(items.map(({ post, quoted }) => (quoted?.post ?? post).text)).toEqual([MARKER, MARKER]);
      expect(await surfacesWithMarker(replica, scene)).toEqual([]);
      await world.api.follow(scene.reader, scene.author);
      expect(await surfacesWithMarker(replica, scene)).toEqual(EVERYWHERE);
      await world.api.graph.removeFollower({ userId: scene.author, followerId: scene.reader });
      expect(await surfacesWithMarker(replica, scene)).toEqual([]);
    });

    test.each(Object.keys(WITHDRAWALS))('on the next read after %s', async (name) => {
      const scene = await passedOn();
      const replica = world.replica();
      expect(await surfacesWithMarker(replica, scene)).toEqual(EVERYWHERE);
      await world.api.admin.pauseDelivery({});
      await WITHDRAWALS[name](scene);
      expect(await surfacesWithMarker(replica, scene)).toEqual([]);
    });

    test('and every call answers for it as for a post that does not exist', async () => {
      const { publish, interaction } = world.api;
      const { userId, author, missing } = freshIds();
      const hidden = await world.api.post(author, { visibility: Visibility.FOLLOWERS });
      const refused = [
        (postId) => publish.getPost({ viewerId: userId, postId }),
        (postId) => publish.createPost({ authorId: userId, quotedPostId: postId }),
        (postId) => publish.updatePost({ authorId: userId, postId, text: 'text' }),
        (postId) => publish.repost({ userId, postId }),
        (postId) => interaction.like({ userId, postId }),
        (postId) => interaction.bookmark({ userId, postId }),
        (postId) => interaction.recordView({ userId, postId }),
        (postId) => interaction.createComment({ userId, postId, text: 'text' }),
        (postId) => interaction.listComments({ viewerId: userId, postId }),
        (postId) => interaction.listLikers({ viewerId: userId, postId }),
      ];
      for (const call of refused) {
        const refusal = await refusalOf(call(hidden));
        expect(refusal.reason).toBe('POST_NOT_FOUND');
        expect(refusal).toEqual(await refusalOf(call(missing)));
      }
      const accepted = [
        (postId) => publish.deletePost({ authorId: userId, postId }),
        (postId) => publish.undoRepost({ userId, postId }),
        (postId) => interaction.unlike({ userId, postId }),
        (postId) => interaction.unbookmark({ userId, postId }),
      ];
      for (const call of accepted) expect(await call(hidden)).toEqual(await call(missing));
    });
  });

  test('the cache path and the fallback path filter alike', async () => {
    const { reader, author, stranger } = freshIds();
    await world.api.follow(reader, author);
    await world.api.walk(reader);
    const own = [];
    for (const postId of await world.api.postMany(stranger, 3 * CAP)) {
      own.unshift(await world.api.post(author));
      await world.api.publish.repost({ userId: author, postId });
    }
    await world.settle();
    const query = { userId: reader, pageSize: 4, filter: { excludeReposts: true } };
    for (const next of [() => {}, world.flushCaches, () => world.makeDormant(reader)]) {
      await next();
      const pages = await walkPages((pageToken) => world.api.timeline.getHomeTimeline({ ...query, pageToken }));
      expect(pages.flatMap(idsOf)).toEqual(own);
    }
    expect(await world.api.walk(reader)).toHaveLength(6 * CAP);
  });

  test('a fully filtered page does not end the feed, and an empty poll still gives a token', async () => {
    const { reader, quiet, loud } = freshIds();
    for (const author of [quiet, loud]) await world.api.follow(reader, author);
    const kept = await world.api.postMany(quiet, 3);
    await Promise.all(Array.from({ length: 200 }, () => world.api.post(loud)));
    await world.api.graph.mute({ userId: reader, targetId: loud });
    expect(await world.api.walk(reader, 10)).toEqual(kept);
    const page = (pageToken) => world.api.timeline.getHomeTimeline({ userId: reader, pageSize: 10, pageToken });
    const head = await page('');
    await world.api.postMany(loud, 11);
    const poll = await page(head.newerPageToken);
    expect(idsOf(poll)).toEqual([]);
    const news = await world.api.post(quiet);
    expect(await world.api.walk(reader, 10, poll.newerPageToken)).toEqual([news]);
  });

  describe('removed content', () => {
    const findStored = async (texts) => {
      const bytes = await readStoredBytes(kind, world.storage.settings);
      return texts.filter((text) => bytes.includes(text));
    };
    const readRecord = async (postId) =>
      (await world.stores.posts.get([await world.getPostKey(postId)]))[0].record.toString('latin1');

    test("an erased user's name and texts are in no store and no later backup, even if undelivered", async () => {
      const { api } = world;
      const { leaver: userId, friend } = freshIds();
      const texts = ['name', 'list', 'post', 'edit', 'comment', 'undelivered'].map((label) => `erased ${label} text`);
      const [name, listName, postText, editText, commentText, undeliveredText] = texts;
      await api.follow(friend, userId);
      await api.graph.updateProfile({ userId, name });
      await api.graph.setList({ userId, listId: 'list', name: listName });
      await api.post(userId, { text: postText.padEnd(6000, postText), mentionedUserIds: [friend] });
      await api.publish.updatePost({ authorId: userId, postId: await api.post(userId), text: editText });
      await api.interaction.createComment({ userId, postId: await api.post(friend), text: commentText });
      await world.settle();
      await api.admin.pauseDelivery({});
      await api.post(userId, { text: undeliveredText });
      await api.walk(friend);
      await api.notification.listNotifications({ userId: friend });
      expect(await findStored(texts)).toEqual(texts);

      await api.admin.eraseUser({ userId });
      if (kind === 'embedded') {
        const backup = await readFile((await api.admin.backup({})).path);
        expect(texts.filter((text) => backup.includes(text))).toEqual([]);
      } else await waitForTopic(world.stores, { abandoned: false }, Topic.erasures);
      expect(await findStored(texts)).toEqual([]);
    });

    test('concurrent edits remove what they replace from the record, and a retried create does not restore it', async () => {
      const { api } = world;
      const { authorId, postId } = freshIds();
      const original = { postId, kind: 'old kind', text: 'old text', media: [{ uri: 'old uri' }], custom: { old: 1 } };
      await api.post(authorId, original);
      await api.publish.updatePost({ authorId, postId, kind: 'new' });
      expect(await readRecord(postId)).toMatch(/old text.*old uri/s);
      const edits = [{ text: 'new' }, { media: [{ uri: 'new' }] }, { custom: { new: 1 } }];
      await Promise.all(edits.map((edit) => api.publish.updatePost({ authorId, postId, ...edit })));
      const { post } = await api.publish.createPost({ authorId, ...original });
      expect(post).toMatchObject(Object.assign({ kind: 'new' }, ...edits));
      expect(await readRecord(postId)).not.toContain('old');
    });

    test('the backfill removes replaced text from records that edits left unchanged', async () => {
      const postId = await world.api.post(freshIds().author, { text: 'old text' });
      await world.settle();
      const edit = editOf('text', { text: 'new text' }, Date.now() * 1000, undefined);
      await world.stores.posts.edit(await world.getPostKey(postId), [edit]);
      await expect.poll(() => world.stores.switches.get('tasks', 'replaced_post_content')).toBe(-1);
      await world.stores.switches.set('tasks', 'replaced_post_content', 0);
      // The direct write above invalidated no cache.
      await world.flushCaches();
      const replica = world.replica();
      await expect.poll(() => readRecord(postId)).not.toContain('old text');
      expect((await replica.publish.getPost({ postId })).item.post.text).toBe('new text');
    });
  });

  describe('races in the graph', () => {
    async function expectNoFollow(fan, star) {
      await world.settle();
      const { graph } = world.api;
      expect(await graph.getFollowCounts({ userId: fan })).toMatchObject({ following: 0 });
      expect(await graph.getFollowCounts({ userId: star })).toMatchObject({ followers: 0 });
      for (const list of [graph.listFollowers, graph.listFollowRequests])
        expect((await list({ viewerId: star, userId: star })).users).toEqual([]);
      expect(await world.api.walk(fan)).toEqual([]);
    }
    async function starWithPost(isPrivate) {
      const { fan, star } = freshIds();
      await world.api.graph.updateAccount({ userId: star, isPrivate });
      await world.api.post(star, { visibility: Visibility.FOLLOWERS });
      return { fan, star, block: { userId: star, targetId: fan }, request: { userId: star, followerId: fan } };
    }
    /** Runs `quick` while `slow` has made its checks, and not yet stored its row. */
    async function overtake([store, method], slow, quick) {
      const row = hold(store, method);
      const running = slow();
      await row.reached;
      await quick();
      row.release();
      await running;
    }
    const followRow = () => [world.stores.graph.follows, 'addOutgoing'];

    test.each([false, true])('a block that overtakes a follow ends it (private: %s)', async (isPrivate) => {
      const { fan, star, block } = await starWithPost(isPrivate);
      await overtake(
        followRow(),
        () => world.api.follow(fan, star),
        () => world.api.graph.block(block),
      );
      await expectNoFollow(fan, star);
      await world.api.graph.unblock(block);
      await expectNoFollow(fan, star);
    });

    test('a block that a follow overtakes ends it', async () => {
      const { fan, star, block } = await starWithPost(false);
      await overtake(
        [world.stores.graph.marks, 'put'],
        () => world.api.graph.block(block),
        () => world.api.follow(fan, star),
      );
      await expectNoFollow(fan, star);
    });

    test('the relay does not complete a follow under a block that came after its writer died', async () => {
      const { fan, star, block } = await starWithPost(false);
      const mend = fail(...followRow(), (edges) => edges.some(({ segment }) => segment >= 0));
      await expect(world.api.follow(fan, star)).rejects.toThrow('unavailable');
      await world.api.graph.block(block);
      mend();
      await expectNoFollow(fan, star);
    });

    test.each(['withdrawal', 'block'])('an approval loses to a %s that overtakes it', async (rival) => {
      const { fan, star, block, request } = await starWithPost(true);
      await world.api.follow(fan, star);
      await world.settle();
      await overtake(
        followRow(),
        () => world.api.graph.approveFollowRequest(request),
        () => (rival === 'block' ? world.api.graph.block(block) : world.api.unfollow(fan, star)),
      );
      await expectNoFollow(fan, star);
    });

    test('a withdrawal that an approval overtakes ends the follow', async () => {
      const { fan, star, request } = await starWithPost(true);
      await world.api.follow(fan, star);
      await world.settle();
      await overtake(
        followRow(),
        () => world.api.unfollow(fan, star),
        () => world.api.graph.approveFollowRequest(request),
      );
      await expectNoFollow(fan, star);
    });
  });

  const setStatus = (userId, status) => world.api.admin.setAccountStatus({ userId, status });

  test.each([
    ['followers-only post', Visibility.FOLLOWERS, false],
    ["private account's post", Visibility.PUBLIC, true],
  ])('a suspended follower loses access to a %s on every surface, until restored', async (_, visibility, isPrivate) => {
    const { api } = world;
    const scenario = await passedOn(visibility);
    const { reader, author, postId } = scenario;
    await api.follow(reader, author);
    await api.graph.updateAccount({ userId: author, isPrivate });
    const mention = await api.post(author, { visibility, mentionedUserIds: [reader] });
    await world.settle();
    const viewing = { viewerId: reader, postId };
    const isFound = (call) =>
      call.then(
        () => true,
        (error) => (/no such post/.test(error.message) ? false : Promise.reject(error)),
      );
    const readAccess = async () => ({
      home: (await api.walk(reader)).includes(postId),
      profile: idsOf(await api.timeline.getUserTimeline({ viewerId: reader, authorId: author })).includes(postId),
      rank: (await api.ranking.rank({ userId: reader, postIds: [postId] })).posts.some(
        (post) => post.postId === postId,
      ),
      rankedFeed: idsOf(await api.timeline.getRankedFeed({ userId: reader })).includes(postId),
      post: await isFound(api.publish.getPost(viewing)),
      comments: await isFound(api.interaction.listComments(viewing)),
      likers: await isFound(api.interaction.listLikers(viewing)),
      notification: (await api.notification.listNotifications({ userId: reader })).notifications.some(
        ({ item }) => item?.post.id === mention,
      ),
    });
    const expectAccess = async (expected) => {
      expect(Object.entries(await readAccess()).filter(([, hasAccess]) => hasAccess !== expected)).toEqual([]);
      expect(await surfacesWithMarker(api, scenario)).toEqual(expected ? EVERYWHERE : []);
      const { users } = await api.graph.listFollowers({ viewerId: reader, userId: author });
      expect(users.length > 0).toBe(expected || !isPrivate);
    };
    await expectAccess(true);
    const stream = await openStream(api.timeline.watchHomeTimeline, { userId: reader });

    await setStatus(reader, AccountStatus.SUSPENDED);
    await expectAccess(false);
    await api.post(author, { visibility });
    const publicPost = await api.post(scenario.friend);
    await expect.poll(() => stream.all('items').map(({ post }) => post.id)).toEqual([publicPost]);

    await setStatus(reader, AccountStatus.ACTIVE);
    await expectAccess(true);
  });

  test('an owner sees, and can remove, every relationship with a suspended or blocking account', async () => {
    const { graph } = world.api;
    const { owner: userId, friend, requester, recipient, blocker } = freshIds();
    const list = { userId, listId: 'list' };
    await Promise.all([world.api.follow(userId, friend), world.api.follow(friend, userId), graph.setList(list)]);
    for (const privateId of [userId, recipient]) await graph.updateAccount({ userId: privateId, isPrivate: true });
    await Promise.all([world.api.follow(requester, userId), world.api.follow(userId, recipient)]);
    for (const memberId of [friend, blocker]) await graph.addListMember({ ...list, memberId });
    await graph.block({ userId: blocker, targetId: userId });
    for (const suspendedId of [friend, requester, recipient]) await setStatus(suspendedId, AccountStatus.SUSPENDED);
    const listRelationships = async () => {
      const pages = await Promise.all([
        graph.listFollowers({ userId, viewerId: userId }),
        graph.listFollowing({ userId, viewerId: userId }),
        graph.listFollowRequests({ userId }),
        graph.listFollowRequests({ userId, outgoing: true }),
        graph.listListMembers(list),
      ]);
      return pages.map(({ users }) => users.map((user) => user.isHidden && user.userId));
    };
    expect(await listRelationships()).toEqual([[friend], [friend], [requester], [recipient], [blocker, friend]]);

    await graph.removeFollower({ userId, followerId: friend });
    await graph.rejectFollowRequest({ userId, followerId: requester });
    for (const targetId of [friend, recipient]) await graph.unfollow({ userId, targetId });
    for (const memberId of [friend, blocker]) await graph.removeListMember({ ...list, memberId });
    expect(await listRelationships()).toEqual([[], [], [], [], []]);
  });

  test('blocks, mutes and list members whose target is erased do not count toward their limit', async () => {
    const { graph, admin } = world.api;
    const { owner: userId, erased, kept, added, rejected } = freshIds();
    await graph.setList({ userId, listId: 'list' });
    const addMember = (memberId) => graph.addListMember({ userId, listId: 'list', memberId });
    await addMember('third member');
    const additions = [
      (targetId) => graph.block({ userId, targetId }),
      (targetId) => graph.mute({ userId, targetId }),
      addMember,
    ];
    for (const add of additions) for (const targetId of [erased, kept]) await add(targetId);
    await admin.eraseUser({ userId: erased });
    for (const add of additions) {
      await add(added);
      expect(await refusalOf(add(rejected))).toMatchObject({ reason: 'LIMIT_REACHED' });
    }
    expect((await graph.listBlocked({ userId })).users.map((user) => user.userId)).toEqual([added, kept]);
  });

  test('a page token does not reveal the hidden post that its page ends on, and continues on another replica', async () => {
    const { author } = freshIds();
    const oldest = await world.api.post(author);
    const hidden = await world.api.post(author, { visibility: Visibility.PRIVATE });
    await world.api.post(author);
    const hiddenKey = await world.getPostKey(hidden);

    const request = { authorId: author, pageSize: 1 };
    const { nextPageToken } = await world.api.timeline.getUserTimeline(request);
    for (const offset of [0, 1])
      expect(Buffer.from(nextPageToken.slice(offset), 'base64url').toString('latin1')).not.toContain(hiddenKey);
    const nextPage = await world.replica().timeline.getUserTimeline({ ...request, pageToken: nextPageToken });
    expect(idsOf(nextPage)).toEqual([oldest]);
  });

  test('the page token key survives a restart', async () => {
    // The SQLite file of `world` is locked.
    const storage = kind === 'cluster' ? world.storage : await createStorageForTest(kind);
    const encryptInNewProcess = async () => {
      const stores = await openTestStores(storage.settings);
      await closeStores(stores);
      return stores.tokenCipher.encrypt(Buffer.from('payload'), '[]');
    };
    const encrypted = await encryptInNewProcess();
    expect(await encryptInNewProcess()).toEqual(encrypted);
    expect(world.stores.tokenCipher.decrypt(encrypted, '[]')?.toString()).toBe(
      storage === world.storage ? 'payload' : undefined,
    );
  });
});
