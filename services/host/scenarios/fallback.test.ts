// Test projects: embedded, cluster
import { beforeEach, describe, expect, test } from 'vitest';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { FeedSource } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const shapeOf = (page) => ({ source: FeedSource[page.source], ids: idsOf(page), degraded: page.degraded });
const whole = (source, ids) => ({ source, ids, degraded: false });
const degraded = (source, ids) => ({ source, ids, degraded: true });

describe.each(DEPLOYMENTS)('%s: an empty home timeline', (kind) => {
  const world = useWorld(kind, { FEEDMESH_RANK_BUDGET_MS: '30000', FEEDMESH_BOARD_REFRESH_MS: '200' });
  const read = (userId, fields = {}, api = world.api) => api.homeOrFallback({ userId, ...fields });
  const walk = (userId, pageSize) => walkPages((pageToken) => read(userId, { pageSize, pageToken }));
  const like = (userId, postId) => world.api.interaction.like({ userId, postId });
  const hide = (postId) => world.api.admin.setPostStatus({ postId, status: PostStatus.HIDDEN });

  /** Timeline fetches the board a little after Ranking has it. */
  async function waitForBoard(ids) {
    await expect.poll(async () => idsOf(await read('anyone'))).toEqual(ids);
  }

  /** The board's posts and their authors, hottest first. They are equally hot, so that is newest first. */
  let board: string[];
  let authors: string[];
  beforeEach(async () => {
    await Promise.all(idsOf(await world.api.ranking.getHotBoard({})).map(hide));
    const ids = freshIds();
    authors = [ids.a, ids.b, ids.c, ids.d, ids.e];
    board = [];
    for (const author of authors.toReversed()) board.unshift(await world.api.post(author));
    for (const postId of board.toReversed()) await like(ids.fan, postId);
    await world.api.settle();
    await waitForBoard(board);
  });

  /** A reader whose only followee has posted nothing, but has liked the board's last post. */
  async function createKnownReader() {
    const { reader, friend } = freshIds();
    await world.api.follow(reader, friend);
    await like(friend, board[4]);
    await world.api.settle();
    const ranked = [board[4], ...board.slice(0, 4)];
    await waitForBoard(ranked);
    return { reader, friend, ranked };
  }

  /** Every ranking reads the seen marks, and without caches it has to ask the store. */
  async function withoutRanking(work) {
    const restore = fail(world.stores.rankings, 'seen');
    await world.flushCaches();
    try {
      await work();
    } finally {
      restore();
      await expect.poll(async () => (await read('anyone')).degraded).toBe(false);
    }
  }

  test('is the board for a stranger, in full pages', async () => {
    const { reader } = freshIds();
    expect((await walk(reader, 2)).map(shapeOf)).toEqual(
      [board.slice(0, 2), board.slice(2, 4), board.slice(4)].map((ids) => whole('TRENDING', ids)),
    );
    expect((await read(reader, { idsOnly: true })).items[0].post).toMatchObject({ id: board[0], text: '' });
  });

  test("is the ranked feed once the reader's followees or the reader have engaged", async () => {
    const { reader, ranked } = await createKnownReader();
    expect((await walk(reader, 3)).map(shapeOf)).toEqual(
      [ranked.slice(0, 3), ranked.slice(3)].map((ids) => whole('RECOMMENDED', ids)),
    );
    const { loner } = freshIds();
    await like(loner, board[2]);
    await world.api.settle();
    expect(shapeOf(await read(loner, { pageSize: 1 }))).toEqual(whole('RECOMMENDED', [board[2]]));
  });

  test('stays empty if the caller says so, if it is filtered, or if there is nothing to fall back on', async () => {
    const { reader } = freshIds();
    const filters = [
      { excludeReposts: true },
      { mediaOnly: true },
      { kinds: ['note'] },
      { startTime: { seconds: 9n } },
    ];
    for (const fields of [{ disableFallback: true }, ...filters.map((filter) => ({ filter }))])
      expect(shapeOf(await read(reader, fields))).toEqual(whole('FOLLOWING', []));
    expect(shapeOf(await read(reader, { filter: {} }))).toEqual(whole('TRENDING', board));

    await Promise.all(board.map(hide));
    expect((await walk(reader, 2)).map(shapeOf)).toEqual([whole('FOLLOWING', [])]);
  });

  test('is not one that is short, or whose last page is empty', async () => {
    const { reader } = freshIds();
    const [newer, older] = await world.api.postMany(reader, 2);
    expect(shapeOf(await read(reader))).toEqual(whole('FOLLOWING', [newer, older]));
    const pageToken = (await read(reader, { pageSize: 1 })).nextPageToken;
    await hide(older);
    expect(shapeOf(await read(reader, { pageToken }))).toEqual(whole('FOLLOWING', []));
    await hide(newer);
    expect(shapeOf(await read(reader))).toEqual(whole('TRENDING', board));
  });

  test('gives a newer token that polls the home timeline', async () => {
    const { reader, friend } = freshIds();
    await world.api.follow(reader, friend);
    const first = await read(reader, { pageSize: 2 });
    expect(shapeOf(first)).toEqual(whole('TRENDING', board.slice(0, 2)));
    const poll = async () => shapeOf(await read(reader, { pageToken: first.newerPageToken }));
    expect(await poll()).toEqual(whole('FOLLOWING', []));

    const news = await world.api.post(friend);
    expect(await poll()).toEqual(whole('FOLLOWING', [news]));
    expect(shapeOf(await read(reader))).toEqual(whole('FOLLOWING', [news]));
    expect(shapeOf(await read(reader, { pageToken: first.nextPageToken }))).toEqual(whole('TRENDING', board.slice(2)));
  });

  test('is walked without a repeat or a skip while the board changes', async () => {
    const { reader } = freshIds();
    const first = await read(reader, { pageSize: 2 });
    await createKnownReader();
    const rest = await walkPages((pageToken) => read(reader, { pageSize: 2, pageToken }), first.nextPageToken);
    expect([first, ...rest].flatMap(idsOf).sort()).toEqual(board.toSorted());
  });

  test('has tokens for one reader and one call', async () => {
    const { reader, other } = freshIds();
    const pageToken = (await read(reader, { pageSize: 1 })).nextPageToken;
    for (const call of [
      () => read(other, { pageToken }),
      () => read(reader, { pageToken, disableFallback: true }),
      () => read(reader, { pageToken, filter: { mediaOnly: true } }),
      () => read(reader, { pageToken: pageToken.slice(0, -3) }),
      () => read(reader, { pageToken: pageToken.slice(0, 1) }),
      () => world.api.timeline.getRankedFeed({ userId: reader, pageToken }),
    ]) {
      expect(await refusalOf(call())).toMatchObject({ reason: 'INVALID_PAGE_TOKEN' });
    }
  });

  test.each([
    ['the board', false, false],
    ['the ranked feed', true, false],
    ['the board, with Ranking down', false, true],
    ['the last good ranking', true, true],
  ])('gone means gone on %s', async (_, isKnown, isDown) => {
    const { api } = world;
    const { reader } = isKnown ? await createKnownReader() : freshIds();
    expect(idsOf(await read(reader))).toHaveLength(5);
    const updateMask = { paths: ['visibility'] };
    const removals = [
      (authorId, postId) => api.publish.deletePost({ authorId, postId }),
      (authorId, postId) => api.publish.updatePost({ authorId, postId, visibility: Visibility.FOLLOWERS, updateMask }),
      (targetId) => api.graph.mute({ userId: reader, targetId }),
      (userId) => api.graph.block({ userId, targetId: reader }),
    ];
    const removeEach = async () => {
      for (const [place, remove] of removals.entries()) {
        await remove(authors[place], board[place]);
        const page = await read(reader);
        expect([idsOf(page).sort(), page.degraded]).toEqual([board.slice(place + 1).sort(), isDown]);
      }
    };
    await (isDown ? withoutRanking(removeEach) : removeEach());
  });

  test('with Ranking down, is the last good ranking for a known reader and the board for a stranger', async () => {
    const { reader, ranked } = await createKnownReader();
    const { stranger, returning } = freshIds();
    await read(reader);
    expect(shapeOf(await read(returning))).toEqual(whole('TRENDING', ranked));
    await withoutRanking(async () => {
      expect(shapeOf(await read(reader))).toEqual(degraded('RECOMMENDED', ranked));
      expect(shapeOf(await read(stranger))).toEqual(degraded('TRENDING', ranked));
      expect((await walk(stranger, 2)).flatMap(idsOf)).toEqual(ranked);
      expect(shapeOf(await read(returning))).toEqual(degraded('TRENDING', ranked));
    });
  });

  test('stays empty on a Timeline that knows of no Ranking', async () => {
    expect(shapeOf(await read(freshIds().reader, {}, world.replica()))).toEqual(whole('FOLLOWING', []));
  });
});
