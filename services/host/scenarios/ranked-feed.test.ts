// Test projects: embedded, cluster
import { join } from 'node:path';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { CandidateSource, PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { projectRoot } from '../../../scripts/paths.ts';
import { DAY_MS, MINUTE_MS } from '../../model/time.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { launchForTest } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const { GIVEN, HOME, ENGAGED, TRENDING } = CandidateSource;
const BUDGET_MS = 30_000;

const shapeOf = (page) => ({ ids: idsOf(page), degraded: page.degraded });
const byId = (page, pick) => Object.fromEntries(page.items.map((item) => [item.post.id, pick(item)]));

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, {
    FEEDMESH_RANK_BUDGET_MS: String(BUDGET_MS),
    FEEDMESH_BOARD_REFRESH_MS: '300',
    FEEDMESH_RANKING_PROFILES: join(projectRoot, 'examples/recommender/profiles.json'),
  });
  const read = (userId, fields = {}, api = world.api) =>
    api.timeline.getRankedFeed({ userId, includeScores: true, ...fields });
  const walk = (userId, fields, api) => walkPages((pageToken) => read(userId, { ...fields, pageToken }, api));
  const like = (userId, postId) => world.api.interaction.like({ userId, postId });
  const hide = (postId) => world.api.admin.setPostStatus({ postId, status: PostStatus.HIDDEN });

  /** The board is everyone's, so a test's posts are hidden when it ends, or they would be candidates in the next. */
  async function post(authorId, fields = {}) {
    const postId = await world.api.post(authorId, fields);
    onTestFinished(async () => void (await hide(postId).catch(() => {})));
    return postId;
  }

  /** A reader with one post from each of `count` followees. Both lists are newest first. */
  async function createHome(count) {
    const ids = freshIds();
    const authors = Array.from({ length: count }, (_, index) => ids[`author${index}`]);
    await Promise.all(authors.map((author) => world.api.follow(ids.reader, author)));
    const home = [];
    for (const author of authors.toReversed()) home.unshift(await post(author));
    return { reader: ids.reader, authors, home };
  }

  async function waitForBoard(postIds) {
    await world.api.settle();
    await expect
      .poll(async () => idsOf(await world.api.ranking.getHotBoard({})))
      .toEqual(expect.arrayContaining(postIds));
  }

  /** The oldest of the reader's posts becomes their best, so that a ranking can be told from time order. */
  async function liftLast({ reader, home }) {
    await like(reader, home.at(-1));
    await world.api.settle();
    const ranked = [home.at(-1), ...home.slice(0, -1)];
    await expect.poll(async () => shapeOf(await read(reader))).toEqual({ ids: ranked, degraded: false });
    return ranked;
  }

  /** Every ranking reads the seen marks, and without caches it has to ask the store. Returns what ends the outage. */
  const outages = {
    async fails() {
      const restore = fail(world.stores.rankings, 'seen');
      await world.flushCaches();
      return restore;
    },
    async hangs() {
      const { release } = hold(world.stores.rankings, 'seen', { all: true });
      await world.flushCaches();
      world.storage.settings.rankBudgetMs = 50;
      return () => {
        world.storage.settings.rankBudgetMs = BUDGET_MS;
        release();
      };
    },
  };

  async function during(outage, work) {
    const end = await outage();
    try {
      await work();
    } finally {
      end();
      await expect.poll(async () => (await read('anyone')).degraded).toBe(false);
    }
  }

  describe('candidates', () => {
    test('come from the home timeline, from what followees engaged with, and from the board', async () => {
      const { api } = world;
      const { reader, authors, home } = await createHome(2);
      const { stranger, fan } = freshIds();
      const [liked, commented, reposted, hot] = await Promise.all([1, 2, 3, 4].map(() => post(stranger)));
      await post(stranger);
      const own = await post(reader);
      for (const author of authors) await like(author, liked);
      await api.interaction.createComment({ userId: authors[0], postId: commented, text: 'text' });
      await api.publish.repost({ userId: authors[1], postId: reposted });
      await like(fan, hot);
      await waitForBoard([liked, commented, reposted, hot]);

      const page = await read(reader);
      expect(page).toMatchObject({ items: { length: 7 }, nextPageToken: '', degraded: false });
      expect(byId(page, ({ score, repostedBy }) => [score.source, repostedBy])).toEqual({
        ...Object.fromEntries([own, ...home].map((id) => [id, [HOME, '']])),
        [reposted]: [HOME, authors[1]],
        [liked]: [ENGAGED, ''],
        [commented]: [ENGAGED, ''],
        [hot]: [TRENDING, ''],
      });
      expect(byId(page, ({ score }) => score.terms.social)).toMatchObject({
        [home[0]]: 1,
        [liked]: 0.5 * Math.log(3),
        [commented]: 0.5 * Math.log(2),
        [reposted]: 0.5 * Math.log(2),
        [hot]: 0,
      });
    });

    test('do not come from what followees watched or saved, what muted ones liked, or an undone like', async () => {
      const { api } = world;
      const { reader, authors } = await createHome(2);
      const [friend, muted] = authors;
      const { stranger } = freshIds();
      const [watched, saved, mutedLiked, undone, liked] = await Promise.all([1, 2, 3, 4, 5].map(() => post(stranger)));
      await api.interaction.recordView({ userId: friend, postId: watched, completed: true });
      await api.interaction.bookmark({ userId: friend, postId: saved });
      await Promise.all([like(muted, mutedLiked), like(friend, undone), like(friend, liked)]);
      await api.settle();
      const engaged = async () => (await read(reader)).items.filter(({ score }) => score.source === ENGAGED);
      expect(idsOf({ items: await engaged() }).sort()).toEqual([mutedLiked, undone, liked].sort());

      await api.interaction.unlike({ userId: friend, postId: undone });
      await api.settle();
      await api.graph.mute({ userId: reader, targetId: muted });
      expect(idsOf({ items: await engaged() })).toEqual([liked]);
    });
  });

  describe('order', () => {
    test("an author rises with the reader's own engagements, for that reader alone", async () => {
      const { api } = world;
      const { reader, authors, home } = await createHome(2);
      const { other } = freshIds();
      for (const author of authors) await api.follow(other, author);
      expect(idsOf(await read(reader))).toEqual(home);
      const elsewhere = await post(authors[1]);
      await like(reader, elsewhere);
      await api.interaction.recordView({ userId: reader, postId: elsewhere, completed: true });
      await api.settle();

      const among = async (userId) => (await api.ranking.rank({ userId, postIds: home, onlyGiven: true })).posts;
      expect(await among(reader)).toMatchObject([
        { postId: home[1], score: { terms: { affinity: 0.7 * Math.log(3) } } },
        { postId: home[0], score: { terms: { affinity: 0 } } },
      ]);
      expect(await among(other)).toMatchObject(home.map((postId) => ({ postId })));
      await api.interaction.unlike({ userId: reader, postId: elsewhere });
      await api.settle();
      expect((await among(reader))[0].score.terms.affinity).toBe(0.7 * Math.log(2));
    });

    test('authors are spread out, in the same way at any page size', async () => {
      const { reader, authors, home } = await createHome(7);
      const loud = [home[0]];
      for (let count = 0; count < 4; count++) loud.unshift(await post(authors[0]));
      const expected = [loud[0], ...home.slice(1, 4), loud[1], ...home.slice(4), ...loud.slice(2)];
      for (const pageSize of [20, 3, 1]) {
        const pages = await walk(reader, { pageSize });
        expect(pages.flatMap(idsOf)).toEqual(expected);
        expect(pages).toHaveLength(Math.ceil(expected.length / pageSize));
      }
    });

    test('a score is the sum of its terms, and is given only when asked for', async () => {
      const scene = await createHome(3);
      await liftLast(scene);
      await expect.poll(async () => (await read(scene.reader)).items[0].score.terms.popularity).toBe(0.5 * Math.log(2));
      for (const { score } of (await read(scene.reader)).items) {
        expect(Object.keys(score.terms).sort()).toEqual([
          'affinity',
          'freshness',
          'popularity',
          'recommender',
          'social',
        ]);
        expect(Object.values(score.terms).reduce((a, b) => a + b)).toBeCloseTo(score.value, 9);
      }
      const { items } = await read(scene.reader, { includeScores: false, idsOnly: true });
      expect(items.map(({ score, post }) => [score, post.text])).toEqual(Array(3).fill([undefined, '']));
    });

    test('reading changes nothing, and mark_seen puts a page last for that reader, durably', async () => {
      const { reader, authors, home } = await createHome(4);
      const { other } = freshIds();
      for (const author of authors) await world.api.follow(other, author);
      await walk(reader, { pageSize: 2 });
      await world.settle();
      const again = await read(reader);
      expect(idsOf(again)).toEqual(home);
      expect(again.items.map(({ counts }) => Number(counts.views))).toEqual([0, 0, 0, 0]);

      expect(shapeOf(await read(reader, { pageSize: 2, markSeen: true }))).toEqual({
        ids: home.slice(0, 2),
        degraded: false,
      });
      const marked = [...home.slice(2), ...home.slice(0, 2)];
      expect(idsOf(await read(reader))).toEqual(marked);
      await world.flushCaches();
      expect(idsOf(await read(reader))).toEqual(marked);
      expect(idsOf(await read(other))).toEqual(home);
      expect(await world.api.walk(reader)).toEqual(home);
    });

    test('a page whose marks were lost says so', async () => {
      const { reader, home } = await createHome(1);
      fail(world.stores.rankings, 'addSeen');
      expect(shapeOf(await read(reader, { markSeen: true }))).toEqual({ ids: home, degraded: true });
    });
  });

  describe('stable paging', () => {
    test('a walk neither repeats nor skips while scores move, posts arrive and caches are lost', async () => {
      const { reader, authors, home } = await createHome(12);
      const ids = freshIds();
      const shown = [];
      const pages = await walkPages(async (pageToken) => {
        const page = await read(reader, { pageSize: 3, pageToken, markSeen: shown.length === 3 });
        shown.push(...idsOf(page));
        // One that was shown rises, and one that was not overtakes the page's end.
        for (const postId of [shown.at(-1), home.findLast((id) => !shown.includes(id)) ?? shown[0]])
          await like(ids[`fan${shown.length}`], postId);
        await post(authors[shown.length % 12]);
        await world.api.settle();
        if (shown.length === 6) await world.flushCaches();
        return page;
      });
      expect(pages.map(({ items, degraded }) => [items.length, degraded])).toEqual(Array(4).fill([3, false]));
      expect(shown).not.toEqual(home);
      expect(shown.toSorted()).toEqual(home.toSorted());
    });

    test('a token belongs to its reader and its profile', async () => {
      const { reader, home } = await createHome(2);
      const pageToken = (await read(reader, { pageSize: 1 })).nextPageToken;
      expect(idsOf(await read(reader, { pageToken, profile: 'default' }))).toEqual([home[1]]);
      for (const fields of [{ userId: 'another' }, { profile: 'catch_up' }, { pageToken: pageToken.slice(0, -3) }])
        expect(await refusalOf(read(reader, { pageToken, ...fields }))).toMatchObject({ reason: 'INVALID_PAGE_TOKEN' });
    });
  });

  describe('gone means gone', () => {
    const removals = [
      (api, { authorId, postId }) => api.publish.deletePost({ authorId, postId }),
      (_, { postId }) => hide(postId),
      (api, { authorId, postId }) =>
        api.publish.updatePost({
          authorId,
          postId,
          visibility: Visibility.PRIVATE,
          updateMask: { paths: ['visibility'] },
        }),
      (api, { userId, authorId }) => api.graph.mute({ userId, targetId: authorId }),
      (api, { userId, authorId }) => api.graph.block({ userId, targetId: authorId }),
      (api, { userId, authorId }) => api.graph.block({ userId: authorId, targetId: userId }),
      (api, { authorId }) => api.admin.setAccountStatus({ userId: authorId, status: AccountStatus.SUSPENDED }),
      (api, { authorId }) => api.admin.eraseUser({ userId: authorId }),
    ];
    const states = [
      ['a ranked feed', async () => () => {}, false],
      ['the last good ranking', outages.fails, true],
    ];

    test.each(states)('in %s, for each kind of removal', async (_, outage, degraded) => {
      const { reader, authors, home } = await createHome(removals.length + 2);
      const ranked = await liftLast({ reader, home });
      await during(outage, async () => {
        await world.api.admin.pauseDelivery({});
        for (const [place, remove] of removals.entries()) {
          await remove(world.api, { userId: reader, authorId: authors[place], postId: home[place] });
          expect(shapeOf(await read(reader, { pageSize: 2 }))).toEqual({ ids: [ranked[0], home[place + 1]], degraded });
        }
      });
    });

    test.each(states)('in %s, after an unfollow', async (_, outage, degraded) => {
      const { reader, authors, home } = await createHome(3);
      await liftLast({ reader, home });
      await during(outage, async () => {
        await world.api.unfollow(reader, authors[0]);
        expect(shapeOf(await read(reader))).toEqual({ ids: [home[2], home[1]], degraded });
      });
    });
  });

  describe('profiles', () => {
    test("a formula reads a post's custom numbers as they are now, and anything else as 0", async () => {
      const { reader, authors, home } = await createHome(3);
      const good = await post(authors[0], { custom: { quality: 5 } });
      const bad = await post(authors[1], { custom: { quality: -1.5 } });
      const odd = await post(authors[2], { custom: { quality: 'high' } });
      const page = await read(reader, { profile: 'editorial' });
      expect(idsOf(page)[0]).toBe(good);
      expect(byId(page, ({ score }) => score.terms.quality)).toMatchObject({
        [good]: 10,
        [bad]: -3,
        [odd]: 0,
        [home[0]]: 0,
      });

      const updateMask = { paths: ['custom'] };
      await world.api.publish.updatePost({ authorId: authors[1], postId: bad, custom: { quality: 9 }, updateMask });
      expect(idsOf(await read(reader, { profile: 'editorial', pageSize: 2 }))).toEqual([bad, good]);
    });

    test('a term that overflows counts as 0', async () => {
      const { reader } = freshIds();
      await post(reader, { custom: { quality: Number.MAX_VALUE } });
      expect((await read(reader, { profile: 'editorial' })).items[0].score.terms.quality).toBe(0);
    });

    test('catch_up lifts a rare poster from beyond the newest 300 entries', async () => {
      const { reader, loud, rare, loadId, rarePost } = freshIds();
      const agoMs = (ms) => timestampFromMs(Date.now() - ms);
      const posts = Array.from({ length: 320 }, (_, age) => ({
        id: `${loud}-${age}`,
        createTime: agoMs(age * MINUTE_MS),
      }));
      posts.push({ id: rarePost, authorId: rare, createTime: agoMs(2 * DAY_MS) });
      await world.api.admin.bulkLoad({
        loadId,
        follows: [loud, rare].map((targetId) => ({ userId: reader, targetId })),
        posts: posts.map((fields) => ({ authorId: loud, text: 'text', ...fields })),
      });
      await world.api.admin.finishBulkLoad({ loadId });

      const walkOf = async (profile) => (await walk(reader, { profile, pageSize: 100 })).flatMap(idsOf);
      const newest = posts.slice(0, 300).map(({ id }) => id);
      expect(await walkOf('')).toEqual(newest);
      expect(await walkOf('catch_up')).toEqual([rarePost, ...newest]);
    });

    test('an unknown profile is refused with the known ones, however often, and harms no other read', async () => {
      const { reader } = freshIds();
      for (let reads = 0; reads < 7; reads++) {
        expect(await refusalOf(read(reader, { profile: 'constructor' }))).toMatchObject({
          code: 'InvalidArgument',
          field: 'profile',
          message: expect.stringContaining('default, catch_up, editorial, latest'),
        });
      }
      expect((await read(reader)).degraded).toBe(false);
    });
  });

  describe('Rank', () => {
    const rank = async (fields) =>
      (await world.api.ranking.rank(fields)).posts.map(({ postId, score }) => [postId, score.source]);

    test('orders the given posts, adds its own unless told not to, and stops at the limit', async () => {
      const { reader, one, other, famous, fan } = freshIds();
      const postIds = [await post(one), await post(other)];
      const hot = await post(famous);
      await like(fan, hot);
      await waitForBoard([hot]);
      const given = postIds.toReversed().map((postId) => [postId, GIVEN]);
      expect(await rank({ userId: reader, postIds })).toEqual([[hot, TRENDING], ...given]);
      expect(await rank({ userId: reader, postIds, onlyGiven: true })).toEqual(given);
      expect(await rank({ userId: reader, postIds, limit: 2 })).toEqual([[hot, TRENDING], given[0]]);
      expect(await rank({ userId: reader, postIds: [hot] })).toEqual([[hot, GIVEN]]);
      expect(await rank({ userId: reader, onlyGiven: true })).toEqual([]);
    });

    test('leaves out ids that are unknown, repeated or hidden from the reader', async () => {
      const { reader, friend, stranger, blocking } = freshIds();
      await world.api.follow(reader, friend);
      const [shown, deleted] = [await post(friend, { visibility: Visibility.FOLLOWERS }), await post(friend)];
      const unseen = [
        await post(stranger, { visibility: Visibility.FOLLOWERS }),
        await post(friend, { visibility: Visibility.PRIVATE }),
        await post(friend, { inReview: true }),
        await post(blocking),
      ];
      await world.api.publish.deletePost({ authorId: friend, postId: deleted });
      await world.api.graph.block({ userId: blocking, targetId: reader });
      const postIds = ['unknown', shown, deleted, ...unseen, shown];
      expect(await rank({ userId: reader, postIds, onlyGiven: true })).toEqual([[shown, GIVEN]]);
    });

    test('takes 500 ids, and refuses more, a malformed one, an unknown profile and an erased reader', async () => {
      const { reader: userId, erased } = freshIds();
      const postIds = Array.from({ length: 501 }, (_, index) => `unknown-${index}`);
      expect(await rank({ userId, postIds: postIds.slice(1) })).toEqual([]);
      await world.api.admin.eraseUser({ userId: erased });
      for (const [fields, code, field] of [
        [{ postIds }, 'InvalidArgument', 'post_ids'],
        [{ postIds: [''] }, 'InvalidArgument', 'post_ids'],
        [{ profile: 'unknown' }, 'InvalidArgument', 'profile'],
        [{ userId: '' }, 'InvalidArgument', 'user_id'],
        [{ userId: erased }, 'FailedPrecondition', 'user_id'],
      ]) {
        expect(await refusalOf(rank({ userId, ...fields }))).toMatchObject({
          code,
          field: expect.stringContaining(field),
        });
      }
    });
  });

  describe('degrades, never blanks', () => {
    test.each(Object.keys(outages))('while Ranking %s: the last good ranking, or else time order', async (name) => {
      const { reader, authors, home } = await createHome(6);
      const ranked = await liftLast({ reader, home });
      const first = await read(reader, { pageSize: 2 });
      let pageToken: string;
      let news: string;
      await during(outages[name], async () => {
        const second = await read(reader, { pageSize: 2, pageToken: first.nextPageToken });
        expect(shapeOf(second)).toEqual({ ids: ranked.slice(2, 4), degraded: true });
        expect(second.items[0].score).toBeUndefined();
        pageToken = second.nextPageToken;

        news = await post(authors[0]);
        expect((await walk(reader, { pageSize: 4 })).flatMap(idsOf)).toEqual([...ranked, news]);
        expect(shapeOf(await read(reader, { profile: 'catch_up' }))).toEqual({ ids: [news, ...home], degraded: true });
      });
      expect(shapeOf(await read(reader, { pageToken }))).toEqual({ ids: ranked.slice(4), degraded: false });
      expect(idsOf(await read(reader, { pageSize: 2 }))).toEqual([ranked[0], news]);
    });

    test('a Timeline that knows of no Ranking gives time order', async () => {
      const { reader, home } = await createHome(4);
      await liftLast({ reader, home });
      const pages = await walk(reader, { pageSize: 2, markSeen: true }, world.replica());
      expect(pages.map(shapeOf)).toEqual([home.slice(0, 2), home.slice(2)].map((ids) => ({ ids, degraded: true })));
    });

    if (kind === 'cluster') {
      test("a walk goes on when Ranking's process is killed, and is ranked again when it is back", async () => {
        const { reader, home } = await createHome(6);
        const ranked = await liftLast({ reader, home });
        await world.settle();
        const args = ['--roles', 'ranking,publish,graph,interaction'];
        const ranking = await launchForTest(world.storage.env, args);
        const api = world.replica({ rankingUrl: `http://127.0.0.1:${ranking.grpcPort}` });
        const first = await read(reader, { pageSize: 2 }, api);
        expect(shapeOf(first)).toEqual({ ids: ranked.slice(0, 2), degraded: false });
        expect(await refusalOf(read(reader, { profile: 'unknown' }, api))).toMatchObject({ field: 'profile' });

        await ranking.kill();
        const second = await read(reader, { pageSize: 2, pageToken: first.nextPageToken }, api);
        expect(shapeOf(second)).toEqual({ ids: ranked.slice(2, 4), degraded: true });
        expect((await walk(reader, { pageSize: 1 }, api)).flatMap(idsOf)).toEqual(ranked);

        await launchForTest({ ...world.storage.env, FEEDMESH_GRPC_PORT: String(ranking.grpcPort) }, args);
        await expect
          .poll(async () => shapeOf(await read(reader, { pageToken: second.nextPageToken }, api)))
          .toEqual({ ids: ranked.slice(4), degraded: false });
      });
    }
  });
});
