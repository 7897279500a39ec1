// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { Topic } from '../../model/events.ts';
import { PageTokens } from '../../model/page-token.ts';
import { waitForTopic } from '../../model/wait-for-topic.ts';
import { digestOf } from '../../platform/bytes.ts';
import { chunks } from '../../platform/collections.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import {
  CLOSE_DELAY,
  HOUR,
  heatsOf,
  hourOf,
  MINUTE,
  SECOND,
  timeOfBoard,
  until,
  useBoardWorld,
  WEIGHTS,
} from '../testing/naive-board.ts';
import { refusalOf } from '../testing/refusal.ts';
import { itemsOf } from '../testing/steps.ts';
import { useWorld } from '../testing/world.ts';

const START = Date.UTC(2030, 0, 1, 1, 1);
const LIKE = WEIGHTS.like;

const nextClose = () => hourOf(Date.now()) + HOUR + CLOSE_DELAY;
const skip = (ms) => vi.setSystemTime(Date.now() + ms);
const thisHour = () => ({ period: BoardPeriod.HOUR, timeMs: Date.now() });
const ids = (board) => board.map(([id]) => id);

describe.each(DEPLOYMENTS)('hot boards, %s', (kind) => {
  const world = useBoardWorld(kind, START);
  const authors = [];
  let author: string;
  const newAuthor = () => authors[authors.push(freshIds().author) - 1];
  beforeEach(() => {
    author = newAuthor();
  });
  // Leaves the boards empty for the next test.
  afterEach(async () => {
    for (const userId of authors.splice(0))
      await world.api.admin.setAccountStatus({ userId, status: AccountStatus.SUSPENDED });
  });

  const page = (request) => world.api.ranking.getHotBoard({ includeScores: true, ...request });
  const like = (postId, times = 1) =>
    Promise.all(Array.from({ length: times }, () => world.api.interaction.like({ userId: freshIds().fan, postId })));
  async function likedPost(times = 1, authorId = author) {
    const postId = await world.api.post(authorId);
    await like(postId, times);
    return postId;
  }
  async function reactInEveryWay(pair) {
    const { interaction, publish } = world.api;
    await interaction.like(pair);
    await publish.repost(pair);
    await interaction.recordView({ ...pair, completed: true });
    return (await interaction.createComment({ ...pair, text: 'text' })).comment.id;
  }
  const metric = async ({ metrics }, name) => (await metrics.getSingleMetric(name).get()).values;

  describe('heat', () => {
    test('toggling and repeating in a later hour add nothing, and change no snapshot', async () => {
      const pair = { userId: freshIds().fan, postId: await world.api.post(author) };
      const first = thisHour();
      const commentId = await reactInEveryWay(pair);
      await world.moveTo(hourOf(Date.now()) + 90 * MINUTE);
      const second = thisHour();
      expect(await world.board()).toEqual([[pair.postId, 23 / 2]]);

      await world.api.interaction.unlike(pair);
      await world.api.publish.undoRepost(pair);
      await world.api.interaction.deleteComment({ userId: pair.userId, commentId });
      await world.moveTo(Date.now() + 15 * MINUTE);
      expect(await world.board()).toEqual([[pair.postId, WEIGHTS.completion / 4]]);
      expect(await world.board(first, world.replica().api)).toEqual([[pair.postId, 23]]);

      for (const _ of [1, 2]) await reactInEveryWay(pair);
      await world.moveTo(Date.now() + 7.5 * MINUTE);
      expect(await world.board()).toEqual([[pair.postId, 23 / 8]]);
      await world.moveTo(nextClose());
      expect(await world.board()).toEqual([]);
      expect(await world.board(second)).toEqual([]);
    });

    test('imports, bookmarks and unfinished views give none', async () => {
      const [postId, liked] = [await world.api.post(author), await likedPost()];
      const { userId } = freshIds();
      const time = timestampFromMs(Date.now());
      const facts = [
        ...['like', 'repost', 'completion'].map((name) => ({ case: name, value: { userId, postId } })),
        { case: 'comment', value: { id: freshIds().comment, userId, postId, text: 'text', createTime: time } },
      ];
      const { outcome } = await world.api.admin.import({ records: facts.map((fact) => ({ fact, time })) });
      expect(outcome).toMatchObject({ added: 4, rejected: [] });
      await world.api.interaction.bookmark({ userId, postId });
      await world.api.interaction.recordView({ userId: freshIds().other, postId });
      await world.tick();
      expect(await world.board()).toEqual([[liked, LIKE]]);
    });

    test("erasure withdraws a user's heat and rows, and their old events bring neither back", async () => {
      const pair = { userId: freshIds().leaver, postId: await likedPost() };
      const { events, rankings } = world.stores;
      const append = vi.spyOn(events, 'append');
      await reactInEveryWay(pair);
      await world.tick();
      expect(await world.board()).toEqual([[pair.postId, LIKE + 23]]);
      const batches = append.mock.calls.map(([bytes]) => bytes);

      await world.api.admin.eraseUser({ userId: pair.userId });
      for (const repeatedBatches of [[], batches]) {
        if (repeatedBatches.length > 0) await events.append(Buffer.concat(repeatedBatches));
        await world.tick();
        expect(await world.board()).toEqual([[pair.postId, LIKE]]);
        expect(await itemsOf(rankings.scanEngagements(pair.userId))).toEqual([]);
      }
    });
  });

  describe('snapshots', () => {
    test('an hour closes 15 s after its end, is read by any of its moments, and takes in nothing later', async () => {
      const postId = await likedPost();
      const hour = hourOf(Date.now());
      const period = BoardPeriod.HOUR;
      await world.moveTo(nextClose() - SECOND);
      await like(postId, 2);
      expect(await refusalOf(world.board({ period, timeMs: hour }))).toMatchObject({ reason: 'BOARD_NOT_FOUND' });
      await world.tick();
      await until(async () => timeOfBoard(await page({ period })) === hour);

      for (const timeMs of [undefined, hour, hour + HOUR - 1]) {
        const found = await page({ period, time: timeMs && timestampFromMs(timeMs) });
        expect([timeOfBoard(found), heatsOf(found)]).toEqual([hour, [[postId, LIKE]]]);
      }
    });

    test('one waits for a backlog, while the live board goes on', async () => {
      const { rankings, journal } = world.stores;
      const backlog = hold(rankings, 'addEngagements', { all: true });
      const [postId, hour] = [await likedPost(), thisHour()];
      await waitForTopic(world.stores, { abandoned: false }, Topic.reactions);
      await backlog.reached;
      const scans = vi.spyOn(journal, 'unfinished');
      vi.setSystemTime(nextClose());
      await until(async () => timeOfBoard(await page({})) === Date.now());
      // The snapshot task has begun to wait.
      await until(() => scans.mock.calls.some(([topics]) => String(topics) === Topic.reactions));
      skip(SECOND);
      await until(async () => timeOfBoard(await page({})) === Date.now());
      expect(await refusalOf(world.board(hour))).toMatchObject({ code: 'NotFound', reason: 'BOARD_NOT_FOUND' });
      backlog.release();
      await world.untilMade();
      expect(await world.board(hour)).toEqual([[postId, LIKE]]);
    });

    test('hours that were missed are caught up, each with its own heat', async () => {
      const recover = fail(world.stores.rankings, 'putBoard', (period) => period === BoardPeriod.HOUR);
      const missed = [];
      for (const likes of [1, 2]) {
        missed.push([thisHour(), [[await likedPost(likes), likes * LIKE]]]);
        await world.api.settle();
        vi.setSystemTime(nextClose());
      }
      expect(await refusalOf(world.board(missed[0][0]))).toMatchObject({ reason: 'BOARD_NOT_FOUND' });
      recover();
      await world.untilMade();
      for (const [hour, board] of missed) expect(await world.board(hour)).toEqual(board);
    });

    test('a board has the 1,000 hottest public posts, however many hotter ones are not public', async () => {
      const { posts, rankings } = world.stores;
      const all = Array.from({ length: 2030 }, (_, index) => ({
        id: freshIds().post,
        authorId: author,
        createTime: timestampFromMs(Date.now() - HOUR - index),
        visibility: index < 1010 ? Visibility.FOLLOWERS : Visibility.PUBLIC,
      }));
      const { load: loadId } = freshIds();
      for (const some of chunks(all, 500)) await world.api.admin.bulkLoad({ loadId, posts: some });
      await world.api.admin.finishBulkLoad({ loadId });
      const found = await posts.lookUpIds(all.map(({ id }) => id));
      // The 2,000 hottest have 990 that are public.
      const credits = found.map(({ claim: { key } }, index) => ({
        ...{ minute: Math.floor(Date.now() / MINUTE), who: digestOf(key).subarray(0, 12), post: key },
        ...{ kind: index < 2000 ? EngagementKind.REPOST : EngagementKind.LIKE, version: 1, isOn: true },
      }));
      await rankings.putCredits(credits);
      await world.stores.heatSets.apply(credits);
      await world.tick();
      expect(ids(await world.board({ pageSize: 100 }))).toEqual(all.slice(1010, 2010).map(({ id }) => id));
    });
  });

  describe('who sees what', () => {
    test('a post that is not public is on no board, not even for its author or a follower', async () => {
      const { follower } = freshIds();
      const locked = newAuthor();
      for (const each of [author, locked]) await world.api.follow(follower, each);
      await world.api.graph.updateAccount({ userId: locked, isPrivate: true });
      const [open, narrow] = [
        await world.api.post(author),
        await world.api.post(author, { visibility: Visibility.FOLLOWERS }),
      ];
      for (const postId of [open, narrow, await world.api.post(locked)])
        await world.api.interaction.like({ userId: follower, postId });
      await world.tick();
      for (const viewerId of ['', follower, author, locked])
        expect(ids(await world.board({ viewerId }))).toEqual([open]);
    });

    test('each removal applies at once to the live board and to a snapshot, on every replica', async () => {
      const { graph, publish, admin } = world.api;
      const { viewerId, other } = freshIds();
      const personal = {
        mute: (targetId) => graph.mute({ userId: viewerId, targetId }),
        block: (targetId) => graph.block({ userId: viewerId, targetId }),
        'being blocked': (userId) => graph.block({ userId, targetId: viewerId }),
      };
      const removals = Object.entries({
        ...personal,
        delete: (authorId, postId) => publish.deletePost({ authorId, postId }),
        narrowing: (authorId, postId) => publish.updatePost({ authorId, postId, visibility: Visibility.FOLLOWERS }),
        hide: (_, postId) => admin.setPostStatus({ postId, status: PostStatus.HIDDEN }),
        review: (_, postId) => admin.setPostStatus({ postId, status: PostStatus.IN_REVIEW }),
        'a private account': (userId) => graph.updateAccount({ userId, isPrivate: true }),
        suspension: (userId) => admin.setAccountStatus({ userId, status: AccountStatus.SUSPENDED }),
      });
      const targets = [];
      for (const authorId of removals.map(newAuthor)) {
        await world.api.follow(viewerId, authorId);
        targets.push([authorId, await likedPost(1, authorId)]);
      }
      let forViewer = [await likedPost(), ...targets.map(([, postId]) => postId).reverse()];
      let forOther = forViewer;
      const hour = thisHour();
      await world.moveTo(nextClose());
      const apis = [world.api, world.replica().api];

      async function expectBoards(label) {
        for (const [api, name] of apis.flatMap((each) => [
          [each, {}],
          [each, hour],
        ])) {
          expect(ids(await world.board({ ...name, viewerId }, api)), label).toEqual(forViewer);
          expect(ids(await world.board({ ...name, viewerId: other }, api)), label).toEqual(forOther);
        }
      }
      await expectBoards('at first');
      for (const [index, [name, remove]] of removals.entries()) {
        await remove(...targets[index]);
        const isKept = (id) => id !== targets[index][1];
        forViewer = forViewer.filter(isKept);
        if (!(name in personal)) forOther = forOther.filter(isKept);
        await expectBoards(name);
      }
    });
  });

  describe('paging', () => {
    test('a walk stays on its board while scores move, refills around a delete, and expires', async () => {
      const posts = [];
      for (const likes of [6, 5, 4, 3, 2, 1]) posts.push(await likedPost(likes));
      await world.tick();
      const first = await page({ pageSize: 2 });
      await like(posts[5], 9);
      await world.api.publish.deletePost({ authorId: author, postId: posts[2] });
      await world.moveTo(Date.now() + 29 * MINUTE);
      expect(ids(await world.board())[0]).toBe(posts[5]);

      const { ranking } = world.replica().api;
      const next = (pageToken) => ranking.getHotBoard({ pageSize: 2, pageToken, includeScores: true });
      const pages = [first, ...(await walkPages(next, first.nextPageToken))];
      expect(pages.map(idsOf)).toEqual([posts.slice(0, 2), posts.slice(3, 5), [posts[5]]]);
      expect(heatsOf(pages[2])).toEqual([[posts[5], LIKE]]);
      expect(pages.map(timeOfBoard)).toEqual(pages.map(() => timeOfBoard(first)));

      await world.moveTo(Date.now() + 2 * MINUTE);
      expect(await refusalOf(next(first.nextPageToken))).toMatchObject({
        reason: 'PAGE_TOKEN_EXPIRED',
        field: 'page_token',
        message: expect.stringContaining('start again'),
      });
    });

    test('a walk of the latest hour stays in it when the next one closes', async () => {
      const posts = [await likedPost(2), await likedPost(1)];
      const request = { period: BoardPeriod.HOUR, pageSize: 1 };
      const closeHour = async () => {
        const hour = hourOf(Date.now());
        await world.moveTo(nextClose());
        await until(async () => timeOfBoard(await page(request)) === hour);
      };
      await closeHour();
      const first = await page(request);
      await closeHour();
      expect([first, await page({ ...request, pageToken: first.nextPageToken })].flatMap(idsOf)).toEqual(posts);
    });

    test('content and scores come only as asked, and a bad request is refused by its field', async () => {
      const [postId] = [await likedPost(2), await likedPost()];
      await world.tick();
      const { items, nextPageToken: pageToken } = await page({ pageSize: 1, includeScores: false });
      expect(items).toMatchObject([{ post: { id: postId, text: 'text' } }]);
      expect(items[0].score).toBeUndefined();
      expect((await page({ pageSize: 1, idsOnly: true })).items).toMatchObject([{ post: { id: postId, text: '' } }]);

      const { LIVE, HOUR: period, DAY } = BoardPeriod;
      const tokenWith = (timeMs) =>
        new PageTokens(undefined, 'board', '', `${LIVE} undefined`).writePlaintext({
          case: 'board',
          value: { timeMs: BigInt(timeMs), index: 1 },
        });
      const time = timestampFromMs(Date.now());
      const refused = [
        [{ pageSize: -1 }, 'INVALID_FIELD', 'page_size'],
        [{ viewerId: 'x'.repeat(129) }, 'FIELD_TOO_LARGE', 'viewer_id'],
        [{ period: 9 }, 'INVALID_FIELD', 'period'],
        [{ time }, 'INVALID_FIELD', 'time'],
        [{ period, time }, 'BOARD_NOT_FOUND', 'time'],
        [{ period: DAY, time }, 'BOARD_NOT_FOUND', 'time'],
        [{ period, time: timestampFromMs(START - HOUR) }, 'BOARD_NOT_FOUND', 'time'],
        [{ period, time: { seconds: -(2n ** 63n) } }, expect.stringMatching(/BOARD_NOT_FOUND|INVALID_FIELD/), 'time'],
        [{ pageToken: 'nonsense' }, 'INVALID_PAGE_TOKEN', 'page_token'],
        [{ pageToken, viewerId: 'another' }, 'INVALID_PAGE_TOKEN', 'page_token'],
        [{ pageToken, period }, 'INVALID_PAGE_TOKEN', 'page_token'],
        [{ pageToken: tokenWith(-1) }, 'INVALID_PAGE_TOKEN', 'page_token'],
        [{ pageToken: tokenWith(Date.now() + 1) }, 'PAGE_TOKEN_EXPIRED', 'page_token'],
      ];
      for (const [request, reason, field] of refused)
        expect(await refusalOf(page(request))).toMatchObject({ reason, field });
      const beforeAnyDay = await page({ period: DAY });
      expect([beforeAnyDay.items, beforeAnyDay.nextPageToken, beforeAnyDay.boardTime]).toEqual([[], '', undefined]);
    });
  });

  describe('jobs', () => {
    test('one that fails halfway leaves the last board and its walks, whose age shows, and then recovers', async () => {
      await world.moveTo(nextClose());
      const [old, news] = [await likedPost(2), await likedPost(1)];
      await world.tick();
      const first = await page({ pageSize: 1 });
      const age = async () => (await metric(world, 'feedmesh_board_age_seconds'))[0].value;
      await until(async () => (await age()) === 0);

      await like(news, 2);
      await world.api.settle();
      await world.flushRedis();
      const { rankings } = world.stores;
      const brokenMinute = Math.floor(Date.now() / MINUTE) + 5;
      const recover = fail(rankings, 'scanCredits', (minute) => minute === brokenMinute);
      skip(40 * MINUTE);
      await until(() => rankings.scanCredits.mock.calls.filter(([minute]) => minute === brokenMinute).length > 1);
      expect(ids(await world.board())).toEqual([old, news]);
      expect(idsOf(await page({ pageToken: first.nextPageToken }))).toEqual([news]);
      expect(await age()).toBe(40 * 60);

      recover();
      await world.untilMade();
      expect(await world.board()).toEqual([
        [news, 3 * LIKE],
        [old, 2 * LIKE],
      ]);
      await until(async () => (await age()) === 0);
    });

    test('an empty live board gives way as soon as there is heat, and any other stands for its interval', async () => {
      await world.tick();
      const postId = await likedPost();
      await world.moveTo(Date.now() + 1);
      const madeMs = Date.now();
      expect(await world.board()).toEqual([[postId, LIKE]]);

      await like(postId);
      await world.api.settle();
      skip(1);
      const polls = vi.spyOn(world.stores.rankings, 'latestLiveTime');
      await until(() => polls.mock.calls.length > 4);
      expect(timeOfBoard(await page({}))).toBe(madeMs);
    });

    test('with several replicas each board is made once, and no read makes one', async () => {
      const processes = [world, world.replica(), world.replica()];
      const countMade = async () => {
        const made = { live: 0, hour: 0 };
        for (const each of processes)
          for (const { labels, value } of await metric(each, 'feedmesh_boards_made_total'))
            made[labels.period] += value;
        return made;
      };
      const { rankings, leases } = world.stores;
      const postId = await likedPost();
      await world.tick();
      const before = await countMade();
      const slow = hold(rankings, 'putBoard', { all: true });
      const takes = vi.spyOn(leases, 'take');
      const refusals = (name) =>
        takes.mock.calls.filter(([each], index) => each === name && takes.mock.settledResults[index].value === false);
      vi.setSystemTime(nextClose());
      await slow.reached;
      await until(() => refusals('live_board').length > 3 && refusals('board_snapshots').length > 3);
      slow.release();

      for (const { api } of processes) {
        await world.untilMade(api);
        expect(ids(await world.board({}, api))).toEqual([postId]);
      }
      expect(await countMade()).toEqual({ live: before.live + 1, hour: before.hour + 1 });
    });
  });
});

describe.each(DEPLOYMENTS)('without Ranking, %s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_ROLES: 'publish,graph,interaction,timeline,fanout,admin' });

  test('WaitForDelivery does not wait for it, and it consumes the backlog once it is deployed', async () => {
    const { userId, author } = freshIds();
    await world.api.interaction.like({ userId, postId: await world.api.post(author) });
    await world.settle();
    const listEngagements = () => itemsOf(world.stores.rankings.scanEngagements(userId));
    expect(await listEngagements()).toEqual([]);
    world.replica({ roles: ['publish', 'graph', 'interaction', 'ranking'] });
    await expect.poll(listEngagements).toMatchObject([{ userId, kind: EngagementKind.LIKE }]);
  });
});
