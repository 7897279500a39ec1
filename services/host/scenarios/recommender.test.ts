// Test projects: embedded
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http2';
import { join } from 'node:path';
import { Code, ConnectError } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { expect, onTestFinished, test } from 'vitest';
import { CandidateSource, PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { RecommenderService } from '../../../gen/feedmesh/v1/recommender_pb.ts';
import { FeedSource } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { startChild } from '../../../scripts/child.ts';
import { projectRoot } from '../../../scripts/paths.ts';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { malformed } from '../../platform/errors.ts';
import { createLogger } from '../../platform/logger.ts';
import { startServer } from '../server.ts';
import { grpcApi, idsOf, walkPages } from '../testing/api.ts';
import { API_KEY, createStorageForTest } from '../testing/deployment.ts';

// The stores play no part here, so each test has an embedded server, and with it a circuit breaker, of its own.

/** A server, and a reader whose ranked feed without a recommender is `home`. */
async function createScene(url, env = {}) {
  const storage = await createStorageForTest('embedded', {
    FEEDMESH_RECOMMENDER_URL: url,
    FEEDMESH_RANK_BUDGET_MS: '30000',
    ...env,
  });
  const server = await startServer({ ...storage.settings, grpcPort: 0, httpPort: 0 }, createLogger('silent'));
  onTestFinished(server.stop);
  const api = grpcApi(() => server.grpcPort);
  const home = [];
  for (const author of 'abcdef') {
    await api.follow('reader', author);
    home.unshift(await api.post(author));
  }
  const read = (fields = {}) => api.timeline.getRankedFeed({ userId: 'reader', includeScores: true, ...fields });
  return { api, home, read, walk: (pageSize) => walkPages((pageToken) => read({ pageSize, pageToken })) };
}

/** A real gRPC server. A test sets `answer`, and may take it down and bring it back on the same port. */
async function startRecommender(answer = (): unknown => []) {
  const recommend = async (request, { requestHeader }) => {
    recommender.calls.push({ request, headers: Object.fromEntries(requestHeader) });
    return { postIds: await recommender.answer() };
  };
  const server = createServer(
    connectNodeAdapter({ routes: (router) => router.service(RecommenderService, { recommend }) }),
  );
  const sessions = [];
  server.on('session', (session) => sessions.push(session));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const recommender = {
    answer,
    calls: [],
    url: `http://127.0.0.1:${port}`,
    restart: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    stop() {
      server.close();
      for (const session of sessions) session.destroy();
    },
  };
  onTestFinished(recommender.stop);
  return recommender;
}

const refuse = (code) => () => Promise.reject(new ConnectError('no', code));
const shapeOf = (page) => ({ ids: idsOf(page), degraded: page.degraded });

test('the example puts its picks first, under its own profiles', async () => {
  const picks = join(await scratchDirectory({ 'picks.txt': '# None yet\n' }), 'picks.txt');
  const example = await startChild(process.execPath, [join(projectRoot, 'dist/examples/recommender/main.js')], {
    RECOMMENDER_PORT: '0',
    RECOMMENDER_PICKS: picks,
  });
  onTestFinished(example.kill);
  const url = await example.waitFor(() => /listening on (\S+)\n/.exec(example.stdout())?.[1]);
  const { api, home, read } = await createScene(url, {
    FEEDMESH_RANKING_PROFILES: join(projectRoot, 'examples/recommender/profiles.json'),
  });
  expect(shapeOf(await read())).toEqual({ ids: home, degraded: false });

  const [oldest, ...newer] = [home.at(-1), ...home.slice(0, -1)];
  const good = await api.post('reader', { custom: { quality: 1 } });
  const pick = await api.post('stranger');
  await writeFile(picks, `# Today\r\n${oldest}\r\n\r\nunknown\r\n${pick}\r\n`);
  const page = await read({ profile: 'editorial' });
  expect(shapeOf(page)).toEqual({ ids: [oldest, pick, good, ...newer], degraded: false });
  expect(page.items[2].score.terms).toMatchObject({ picks: 0, quality: 2 });
  expect(idsOf(await read({ profile: 'latest' }))).toEqual([pick, good, ...home]);

  await example.kill();
  expect(shapeOf(await read({ profile: 'latest' }))).toEqual({ ids: [good, ...home], degraded: true });
});

test('it is told the reader, the profile and what is left to show, and its picks come once', async () => {
  const recommender = await startRecommender();
  const { api, home, read } = await createScene(recommender.url);
  await api.post('a', { visibility: Visibility.PRIVATE });
  const pick = await api.post('stranger');
  recommender.answer = () => [pick, home[5]];

  const pages = await walkPages((pageToken) => read({ profile: 'catch_up', pageSize: 4, pageToken }));
  expect(pages.map(idsOf)).toEqual([[pick, home[5], home[0], home[1]], home.slice(2, 5)]);
  expect(pages[0].items.slice(0, 2).map(({ score }) => score.source)).toEqual([
    CandidateSource.RECOMMENDER,
    CandidateSource.HOME,
  ]);
  const [first, second] = recommender.calls.map(({ request }) => request);
  expect(first).toMatchObject({ userId: 'reader', profile: 'catch_up', limit: 100 });
  expect(first.candidateIds).toEqual(home);
  expect(second.candidateIds).toEqual(home.slice(2, 5));
});

test('it orders what Rank is given, and fills an empty home timeline', async () => {
  const recommender = await startRecommender();
  const { api, home } = await createScene(recommender.url);
  recommender.answer = () => [home[5], home[1]];
  const { posts } = await api.ranking.rank({ userId: 'reader', postIds: home.slice(0, 2), onlyGiven: true });
  expect(posts.map(({ postId }) => postId)).toEqual([home[1], home[0]]);
  const page = await api.homeOrFallback({ userId: 'newcomer' });
  expect([page.source, idsOf(page)]).toEqual([FeedSource.RECOMMENDED, [home[5], home[1]]]);
});

test('ids that are hidden, gone, unknown, repeated or malformed are dropped, and pages stay full', async () => {
  const recommender = await startRecommender();
  const { api, home, walk } = await createScene(recommender.url);
  const [deleted, hidden] = await api.postMany('stranger', 2);
  const [pick, secondPick] = [await api.post('one'), await api.post('other')];
  const unseen = [
    await api.post('a', { visibility: Visibility.PRIVATE }),
    await api.post('stranger', { visibility: Visibility.FOLLOWERS }),
    await api.post('stranger', { inReview: true }),
  ];
  for (const author of ['locked', 'muted', 'blocked', 'blocking', 'erased']) unseen.push(await api.post(author));
  recommender.answer = () => [deleted, hidden, ...unseen];
  expect((await walk(20)).flatMap(idsOf)).toEqual(expect.arrayContaining([deleted, hidden, ...unseen.slice(3)]));

  await api.publish.deletePost({ authorId: 'stranger', postId: deleted });
  await api.admin.setPostStatus({ postId: hidden, status: PostStatus.HIDDEN });
  await api.graph.updateAccount({ userId: 'locked', isPrivate: true });
  await api.graph.mute({ userId: 'reader', targetId: 'muted' });
  await api.graph.block({ userId: 'reader', targetId: 'blocked' });
  await api.graph.block({ userId: 'blocking', targetId: 'reader' });
  await api.admin.eraseUser({ userId: 'erased' });
  const nonsense = ['unknown', '', '\0', '🙂', 'x'.repeat(5000), '0'.repeat(32), 'f'.repeat(32), ` ${pick}`];
  recommender.answer = () => [...nonsense, deleted, pick, hidden, pick, home[0], ...unseen, secondPick, home[0], pick];
  expect((await walk(4)).map(shapeOf)).toEqual([
    { ids: [pick, home[0], secondPick, home[1]], degraded: false },
    { ids: home.slice(2), degraded: false },
  ]);
  // Timeline filters again, so only Rank shows what Ranking itself lets through.
  const { posts } = await api.ranking.rank({ userId: 'reader' });
  expect(posts.map(({ postId }) => postId)).toEqual([pick, home[0], secondPick]);
});

test('of a long answer the first 100 ids count, and a huge one is not read', async () => {
  const recommender = await startRecommender();
  const { api, home, read } = await createScene(recommender.url);
  const [within, beyond] = await api.postMany('stranger', 2);
  const filler = (length) => Array.from({ length }, (_, index) => `unknown-${index}`);
  recommender.answer = () => [...filler(99), within, beyond, ...filler(1000)];
  expect(shapeOf(await read())).toEqual({ ids: [within, ...home], degraded: false });
  recommender.answer = () => [within, ...filler(100_000)];
  expect(shapeOf(await read())).toEqual({ ids: home, degraded: true });
  recommender.answer = () => [beyond];
  expect(shapeOf(await read())).toEqual({ ids: [beyond, ...home], degraded: false });
});

test.each([
  ['fails', refuse(Code.Internal)],
  ['refuses its key', refuse(Code.Unauthenticated)],
  ['blames the request, as Feedmesh would', () => Promise.reject(malformed('RecommendRequest', 'no'))],
])('while it %s, pages are ranked without it', async (_, answer) => {
  const { api, home, walk } = await createScene((await startRecommender(answer)).url);
  const pages = await walk(3);
  expect(pages.map(shapeOf)).toEqual([home.slice(0, 3), home.slice(3)].map((ids) => ({ ids, degraded: true })));
  expect(pages[0].items[0].score.value).toBeGreaterThan(0);
  expect(await api.ranking.rank({ userId: 'reader', postIds: home })).toMatchObject({
    posts: home.map((postId) => ({ postId })),
    degraded: true,
  });
});

test('while it hangs, pages come without it', async () => {
  const recommender = await startRecommender(() => new Promise(() => {}));
  const { api, home, read, walk } = await createScene(recommender.url, { FEEDMESH_RANK_BUDGET_MS: '400' });
  expect((await walk(3)).map(shapeOf)).toEqual(
    [home.slice(0, 3), home.slice(3)].map((ids) => ({ ids, degraded: true })),
  );
  // Its share of the budget leaves time to rank without it.
  await expect.poll(async () => (await read()).items[0].score).toBeDefined();
  expect((await api.ranking.rank({ userId: 'reader', postIds: home })).degraded).toBe(true);

  recommender.answer = () => [home[5]];
  await expect.poll(async () => shapeOf(await read({ pageSize: 1 }))).toEqual({ ids: [home[5]], degraded: false });
});

test('while it is down pages are ranked without it, and it is found again when it is back', async () => {
  const recommender = await startRecommender();
  const { home, read } = await createScene(recommender.url);
  recommender.answer = () => [home[5]];
  const top = async () => shapeOf(await read({ pageSize: 1 }));
  expect(await top()).toEqual({ ids: [home[5]], degraded: false });
  recommender.stop();
  for (let reads = 0; reads < 2; reads++) expect(await top()).toEqual({ ids: [home[0]], degraded: true });
  await recommender.restart();
  await expect.poll(top).toEqual({ ids: [home[5]], degraded: false });
});

test('after five failures it is left alone, until a trial succeeds', async () => {
  const recommender = await startRecommender(refuse(Code.Unavailable));
  const { home, read } = await createScene(recommender.url);
  for (let reads = 0; reads < 5; reads++) await read();
  expect(recommender.calls).toHaveLength(5);
  for (const page of await Promise.all(Array.from({ length: 30 }, () => read())))
    expect(shapeOf(page)).toEqual({ ids: home, degraded: true });
  // On a slow machine, a few trials may have come due.
  expect(recommender.calls.length).toBeLessThan(10);

  recommender.answer = () => [home[5]];
  await expect.poll(async () => shapeOf(await read({ pageSize: 1 }))).toEqual({ ids: [home[5]], degraded: false });
});

test.each([
  ['', undefined],
  ['its-own', 'Bearer its-own'],
])('with the recommender key %j, it never gets the API key', async (key, authorization) => {
  const recommender = await startRecommender();
  await (await createScene(recommender.url, { FEEDMESH_RECOMMENDER_KEY: key })).read();
  expect(recommender.calls.map(({ headers }) => headers.authorization)).toEqual([authorization]);
  expect(JSON.stringify(recommender.calls)).not.toContain(API_KEY);
});
