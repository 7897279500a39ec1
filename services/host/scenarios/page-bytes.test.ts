// Test projects: embedded, cluster
import { type DescMessage, toBinary } from '@bufbuild/protobuf';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { ExportResponseSchema } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { CommentSchema } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationKind, NotificationSchema } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { ItemSchema, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { MAX_PAGE_BYTES, MAX_REPLY_BYTES } from '../../model/reply-size.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS } from '../testing/deployment.ts';
import { hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { openStream } from '../testing/streams.ts';
import { useWorld } from '../testing/world.ts';

const POST_COUNT = 11;
const TEXT_BYTES = 400_000;
const pageSize = 100;

const createText = (label: unknown) => `${label}`.padEnd(TEXT_BYTES, '.');

/** Expects that each page's entries fit in `MAX_PAGE_BYTES`, and returns all entries. */
function expectBoundedPages(pages, field = 'items', schema: DescMessage = ItemSchema) {
  for (const page of pages) {
    const byteCount = page[field].reduce((sum, entry) => sum + toBinary(schema, entry).length, 0);
    expect(byteCount).toBeLessThanOrEqual(MAX_PAGE_BYTES);
  }
  return pages.flatMap((page) => page[field]);
}

describe.each(DEPLOYMENTS)('%s: pages of large posts', (kind) => {
  const world = useWorld(kind, {
    FEEDMESH_MAX_TEXT_BYTES: String(TEXT_BYTES),
    FEEDMESH_RANK_BUDGET_MS: '30000',
    FEEDMESH_BOARD_REFRESH_MS: '200',
  });
  /** Newest first. Each has its id as the start of its text. */
  const postIds: string[] = [];
  let pollToken: string;
  let notificationToken: string;

  /** Expects `postIds` once each, with complete content. */
  function expectAllPosts(items, { isOrdered = true } = {}) {
    const ids = idsOf({ items });
    expect(isOrdered ? ids : ids.toSorted()).toEqual(isOrdered ? postIds : postIds.toSorted());
    expect(items.every(({ post }) => post.text === createText(post.id))).toBe(true);
  }
  const readAllPages = (call, request, firstToken = '') =>
    walkPages((pageToken) => call({ ...request, pageSize, pageToken }), firstToken);
  const readAllItems = async (call, request, firstToken = '') =>
    expectBoundedPages(await readAllPages(call, request, firstToken));

  beforeAll(async () => {
    const { api } = world;
    await api.follow('reader', 'author');
    await api.graph.setList({ userId: 'reader', listId: 'list' });
    await api.graph.addListMember({ userId: 'reader', listId: 'list', memberId: 'author' });
    pollToken = (await api.timeline.getHomeTimeline({ userId: 'reader' })).newerPageToken;
    notificationToken = (await api.notification.listNotifications({ userId: 'author' })).resumeToken;
    for (let index = 0; index < POST_COUNT; index++) {
      const postId = `large-${index}`;
      postIds.unshift(await api.post('author', { postId, text: createText(postId) }));
      await api.interaction.like({ userId: 'reader', postId });
      await api.interaction.bookmark({ userId: 'reader', postId });
    }
    await api.settle();
  });

  test('timelines and polls end a page early, with no gap or repeat', async () => {
    const { timeline } = world.api;
    expectAllPosts(await readAllItems(timeline.getHomeTimeline, { userId: 'reader' }));
    expectAllPosts(await readAllItems(timeline.getHomeTimeline, { userId: 'reader' }, pollToken));
    expectAllPosts(await readAllItems(timeline.getUserTimeline, { authorId: 'author' }));
    expectAllPosts(await readAllItems(timeline.getListTimeline, { userId: 'reader', listId: 'list' }));
    const { newerPageToken } = await timeline.getHomeTimeline({ userId: 'reader', pageSize });
    expect(await world.api.walk('reader', pageSize, newerPageToken)).toEqual([]);
  });

  test('a home stream sends its backlog in bounded messages', async () => {
    const stream = await openStream(world.api.timeline.watchHomeTimeline, { userId: 'reader', resumeToken: pollToken });
    await expect.poll(() => stream.all('items').length).toBe(POST_COUNT);
    expectAllPosts(expectBoundedPages(stream.messages));
  });

  test('the ranked feed, the board and the fallback end a page early', async () => {
    const { timeline, ranking, homeOrFallback } = world.api;
    const countItems = async (call, request) => (await call({ ...request, pageSize, idsOnly: true })).items.length;
    await expect.poll(() => countItems(ranking.getHotBoard, {})).toBe(POST_COUNT);
    await expect.poll(() => countItems(homeOrFallback, { userId: 'newcomer' })).toBe(POST_COUNT);
    const unordered = { isOrdered: false };
    expectAllPosts(await readAllItems(timeline.getRankedFeed, { userId: 'reader' }), unordered);
    expectAllPosts(await readAllItems(ranking.getHotBoard, {}), unordered);
    expectAllPosts(await readAllItems(homeOrFallback, { userId: 'newcomer' }), unordered);
  });

  test('quoted and reposted posts count towards the limit', async () => {
    const { api } = world;
    for (const postId of postIds.toReversed()) {
      await api.post('quoter', { quotedPostId: postId });
      await api.publish.repost({ userId: 'reposter', postId });
    }
    const quotes = await readAllItems(api.timeline.getUserTimeline, { authorId: 'quoter' });
    expectAllPosts(quotes.map(({ quoted }) => quoted));
    expectAllPosts(await readAllItems(api.timeline.getUserTimeline, { authorId: 'reposter' }));
  });

  test('likes and bookmarks end a page early', async () => {
    const { listLikedPosts, listBookmarks } = world.api.interaction;
    expectAllPosts(await readAllItems(listLikedPosts, { userId: 'reader' }));
    expectAllPosts(await readAllItems(listBookmarks, { userId: 'reader' }));
  });

  test('notifications end a page and a stream message early', async () => {
    const { listNotifications, watchNotifications } = world.api.notification;
    const getLikedItems = (pages) =>
      expectBoundedPages(pages, 'notifications', NotificationSchema)
        .filter((notification) => notification.kind === NotificationKind.LIKE)
        .map(({ item }) => item);
    expectAllPosts(getLikedItems(await readAllPages(listNotifications, { userId: 'author' })));

    const stream = await openStream(watchNotifications, { userId: 'author', resumeToken: notificationToken });
    await expect.poll(() => stream.messages.at(-1).resumeToken).not.toBe(notificationToken);
    expectAllPosts(getLikedItems(stream.messages), { isOrdered: false });
  });

  test('large comments end a page of comments or of notifications early', async () => {
    const { api } = world;
    const postId = await api.post('host');
    const commentIds: string[] = [];
    for (const target of [postId, postId, postId, await api.post('host'), await api.post('host')]) {
      const { comment } = await api.interaction.createComment({
        userId: 'guest',
        postId: target,
        text: createText(''),
      });
      if (target === postId) commentIds.unshift(comment.id);
    }
    for (const excludeReplies of [false, true]) {
      const pages = await readAllPages(api.interaction.listComments, { postId, excludeReplies });
      expect(expectBoundedPages(pages, 'comments', CommentSchema).map(({ id }) => id)).toEqual(commentIds);
    }
    await api.settle();
    const pages = await readAllPages(api.notification.listNotifications, { userId: 'host' });
    const notifications = expectBoundedPages(pages, 'notifications', NotificationSchema);
    expect(notifications.map(({ comment }) => comment.text.length)).toEqual(Array(3).fill(TEXT_BYTES));
  });

  test('BatchGetPosts returns the remaining ids, or fails and names the cause', async () => {
    const { batchGetPosts } = world.api.publish;
    const responses = [await batchGetPosts({ postIds: ['missing', ...postIds, 'missing'], allowPartial: true })];
    while (responses.at(-1).remainingPostIds.length > 0)
      responses.push(await batchGetPosts({ postIds: responses.at(-1).remainingPostIds, allowPartial: true }));
    expectAllPosts(expectBoundedPages(responses));

    expect(idsOf(await batchGetPosts({ postIds: postIds.slice(0, 10) }))).toEqual(postIds.slice(0, 10));
    expect(await refusalOf(batchGetPosts({ postIds }))).toMatchObject({
      reason: 'FIELD_TOO_LARGE',
      field: 'post_ids',
      message: expect.stringContaining('allow_partial'),
    });
  });

  test('an export splits a step, and a deletion between its pages causes no gap', async () => {
    const { api } = world;
    const deletedId = await api.post('author');
    const firstPage = await api.admin.export({ userId: 'author' });
    const pages = await walkPages(async (pageToken) => {
      const page = pageToken ? await api.admin.export({ userId: 'author', pageToken }) : firstPage;
      if (page.records.some(({ fact }) => fact.case === 'post' && fact.value.id === deletedId))
        await api.publish.deletePost({ authorId: 'author', postId: deletedId });
      return page;
    });
    for (const page of pages) expect(toBinary(ExportResponseSchema, page).length).toBeLessThan(MAX_REPLY_BYTES);
    const facts = pages
      .flatMap(({ records }) => records)
      .filter(({ removed }) => !removed)
      .map(({ fact }) => fact);
    expect(facts.flatMap((fact) => (fact.case === 'post' ? fact.value.id : []))).toEqual([deletedId, ...postIds]);
  });

  test('a read loads the content of only the posts that it returns', async () => {
    await world.api.timeline.getUserTimeline({ authorId: 'author', pageSize, idsOnly: true });
    await world.settle();
    const readPosts = vi.spyOn(world.stores.posts, 'get');
    const page = await world.replica().timeline.getUserTimeline({ authorId: 'author', pageSize });
    expect(idsOf(page)).toEqual(postIds.slice(0, 2));
    expect(readPosts.mock.calls.flatMap(([keys]) => keys)).toHaveLength(2);
  });

  test('an edit is seen at once, and content is not shown under the visibility of an older summary', async () => {
    const { api } = world;
    const postId = await api.post('editor', { text: createText('first') });
    const getText = async () => (await api.publish.getPost({ postId })).item.post.text.slice(0, 6);
    expect(await getText()).toBe('first.');
    await api.publish.updatePost({ authorId: 'editor', postId, text: createText('second') });
    expect(await getText()).toBe('second');

    const replica = world.replica();
    await replica.timeline.getUserTimeline({ authorId: 'editor', idsOnly: true });
    await world.settle();
    const contentRead = hold(world.stores.posts, 'get');
    const reading = replica.timeline.getUserTimeline({ authorId: 'editor' });
    await contentRead.reached;
    await api.publish.updatePost({
      authorId: 'editor',
      postId,
      text: createText('secret'),
      visibility: Visibility.PRIVATE,
    });
    contentRead.release();
    expect(idsOf(await reading)).toEqual([]);
  });
});
