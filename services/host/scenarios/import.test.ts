// Test projects: embedded, cluster

import { join } from 'node:path';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { runClientCommand, useLaunched } from '../testing/launched.ts';
import { useWorld } from '../testing/world.ts';

const DAY_MS = 86_400_000;
const HEADERS = { follows: 'follower,followed,time', posts: 'id,author_id,create_time,text' };

const iso = (timeMs) => new Date(timeMs).toISOString();
const daysAgo = (days) => iso(Date.now() - days * DAY_MS);
const summary = (added, unchanged, rejected = 0) => `${added} added, ${unchanged} unchanged, ${rejected} rejected`;

describe.each(DEPLOYMENTS)('feedmesh import, %s', (kind) => {
  const server = useLaunched(kind, {
    FEEDMESH_SEGMENT_SIZE: '5',
    FEEDMESH_MAX_FOLLOWS: '3',
    FEEDMESH_FANOUT_CHUNK: '7',
  });

  async function runImport(what, rows, env = {}) {
    const directory = await scratchDirectory({ 'rows.csv': `${[HEADERS[what], ...rows].join('\n')}\n` });
    return runClientCommand(server, ['import', what, join(directory, 'rows.csv')], env);
  }

  async function expectImport(what, rows, outcome) {
    const result = await runImport(what, rows);
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: `${what}: ${outcome}\n` });
    return result;
  }

  const counts = (userId) => server.api.graph.getFollowCounts({ userId });
  const listed = async (call, userId) =>
    (await walkPages((pageToken) => server.api.graph[call]({ userId, pageSize: 7, pageToken })))
      .flatMap(({ users }) => users)
      .map(({ userId, followTime }) => [userId, followTime ? iso(timestampMs(followTime)) : '']);

  test('rows keep their time and id, show in a warm feed, are not news, and load only once', async () => {
    const { api } = server;
    const { reader, known, added, justNow, recent, old, ancient } = freshIds();
    await api.follow(reader, known);
    const live = await api.post(known);
    await api.settle();
    const { newerPageToken } = await api.timeline.getHomeTimeline({ userId: reader });
    await api.timeline.getUserTimeline({ authorId: added });
    await api.publish.batchGetPosts({ postIds: [recent] });

    const follows = [[reader, added, '2020-02-03T04:05:06.789Z']];
    const posts = [
      [justNow, known, iso(Date.now() + 1), 'a'],
      [recent, added, daysAgo(2), 'b'],
      [old, known, daysAgo(45), 'c'],
      [ancient, added, '1999-12-31T23:59:59.999Z', 'd'],
    ];
    const feed = [justNow, live, recent, old, ancient];
    for (const isRepeat of [false, true]) {
      await expectImport('follows', follows, isRepeat ? summary(0, 1) : summary(1, 0));
      await expectImport('posts', posts, isRepeat ? summary(0, 4) : summary(4, 0));
      expect(await api.walk(reader, 2)).toEqual(feed);
      expect(await api.walk(reader, 2, newerPageToken)).toEqual([]);
      const { items } = await api.publish.batchGetPosts({ postIds: posts.map(([id]) => id) });
      expect(items.map(({ post }) => [post.id, post.authorId, iso(timestampMs(post.createTime)), post.text])).toEqual(
        posts,
      );
      expect(await listed('listFollowers', added)).toEqual([[reader, follows[0][2]]]);
      expect(await counts(added)).toMatchObject({ followers: 1 });
    }
    const news = await api.post(added);
    expect(await api.walk(reader, 2, newerPageToken)).toEqual([news]);
  });

  test('an import never undoes an unfollow or a delete, made after it or before', async () => {
    const { api } = server;
    const { reader, leftBefore, leftAfter, kept, goneBefore, goneAfter, stays } = freshIds();
    const follows = [
      [reader, leftBefore, ''],
      [reader, leftAfter, daysAgo(1)],
      [reader, kept, ''],
    ];
    const posts = [goneBefore, goneAfter, stays].map((id) => [id, kept, daysAgo(1), 'text']);
    await api.unfollow(reader, leftBefore);
    await api.publish.deletePost({ authorId: kept, postId: goneBefore });
    await expectImport('follows', follows, summary(2, 1));
    await expectImport('posts', posts, summary(2, 1));
    await api.unfollow(reader, leftAfter);
    await api.publish.deletePost({ authorId: kept, postId: goneAfter });
    await expectImport('follows', follows, summary(0, 3));
    await expectImport('posts', posts, summary(0, 3));

    await api.settle();
    expect(await api.walk(reader)).toEqual([stays]);
    expect(await listed('listFollowing', reader)).toEqual([[kept, '']]);
    for (const left of [leftBefore, leftAfter]) expect(await counts(left)).toMatchObject({ followers: 0 });
  });

  test('bad rows are reported with their line, and good rows are kept', async () => {
    const { user, target, other, good, taken, bad } = freshIds();
    const follows = await expectImport(
      'follows',
      [`${user},${user},`, `${user},${target},`, `${user},${'x'.repeat(129)},`, `${user},${other},${daysAgo(-1)}`],
      summary(1, 0, 3),
    );
    expect(follows.stderr).toMatch(/line 2: .*themselves/);
    expect(follows.stderr).toMatch(/line 4: .*128 bytes/);
    expect(follows.stderr).toMatch(/line 5: .*future/);

    await server.api.post(other, { postId: taken });
    const rows = [
      [good, target, daysAgo(1), '"two\nlines"'],
      [taken, target, daysAgo(1), ''],
      [bad, target, daysAgo(-365), ''],
    ];
    const posts = await expectImport('posts', rows, summary(1, 0, 2));
    expect(posts.stderr).toMatch(/line 4: .*another author/);
    expect(posts.stderr).toMatch(/line 5: .*future/);
    expect(await server.api.walk(user)).toEqual([good]);
  });

  test('past the follow cap and over many segments, counts are exact and posts reach everyone', async () => {
    const { api } = server;
    const { hub, early } = freshIds();
    const users = Array.from({ length: 43 }, () => freshIds().user);
    await api.follow(early, hub);
    const rows = users.flatMap((user) => [`${user},${hub},`, `${hub},${user},`]);
    await expectImport('follows', [...rows, rows[0], `${early},${hub},`], summary(86, 2));
    await api.settle();
    expect(await counts(hub)).toMatchObject({ followers: 44, following: 43 });
    expect((await listed('listFollowers', hub)).map(([user]) => user).sort()).toEqual([early, ...users].sort());

    for (const user of users) await api.firstPage(user);
    await api.unfollow(users[20], hub);
    const post = await api.post(hub);
    await api.settle();
    expect(await counts(hub)).toMatchObject({ followers: 43 });
    for (const user of users) expect(await api.firstPage(user)).toEqual(user === users[20] ? [] : [post]);
  });

  test('a wrong key fails the command and names the setting', async () => {
    const result = await runImport('follows', ['a,b,'], { FEEDMESH_API_KEY: 'wrong' });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('FEEDMESH_API_KEY') });
  });
});

describe.each(DEPLOYMENTS)('BulkLoad, %s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_SWEEP_INTERVAL_MS: '100' });

  test('the newer version wins, and a row without a time loses to anything stored', async () => {
    const { admin, graph, publish } = world.api;
    const { userId, targetId, id, loadId } = freshIds();
    const toTime = (day) => (day ? timestampFromMs(day * DAY_MS) : undefined);
    const load = async (text, day) => {
      const { follows, posts } = await admin.bulkLoad({
        loadId,
        follows: [{ userId, targetId, followTime: toTime(day) }],
        posts: [{ id, authorId: targetId, text, createTime: toTime(1), updateTime: toTime(day) }],
      });
      return [follows, posts].map(({ added, unchanged, rejected }) => summary(added, unchanged, rejected.length));
    };
    expect(await load('original', undefined)).toEqual([summary(1, 0), summary(1, 0)]);
    expect(await load('conflicting', undefined)).toEqual([summary(0, 1), summary(0, 0, 1)]);
    expect(await load('newest', 3)).toEqual([summary(1, 0), summary(1, 0)]);
    expect(await load('newest', 3)).toEqual([summary(0, 1), summary(0, 1)]);
    expect(await load('older', 2)).toEqual([summary(0, 1), summary(0, 1)]);
    expect(await load('original', undefined)).toEqual([summary(0, 1), summary(0, 1)]);
    await admin.finishBulkLoad({ loadId });

    expect((await publish.getPost({ postId: id })).item.post.text).toBe('newest');
    expect((await graph.listFollowers({ userId: targetId })).users).toMatchObject([{ userId, followTime: toTime(3) }]);
    expect(await graph.getFollowCounts({ userId: targetId })).toMatchObject({ followers: 1 });
  });

  test('erasure removes a post whose load failed between its record and its outbox row', async () => {
    const { admin } = world.api;
    const { authorId, id, loadId } = freshIds();
    const store = world.stores.posts;
    const put = vi.spyOn(store, 'put');
    const restoreStore = fail(store, 'addToOutbox');
    const posts = [{ id, authorId, text: 'private data', createTime: timestampFromMs(DAY_MS) }];
    await expect(admin.bulkLoad({ loadId, posts })).rejects.toThrow();
    const [[key]] = put.mock.calls;
    await expect.poll(async () => (await store.get([key]))[0].record.includes('private data')).toBe(true);
    restoreStore();

    await admin.eraseUser({ userId: authorId });
    await world.settle();
    expect(await store.get([key])).toEqual([undefined]);
    await admin.finishBulkLoad({ loadId });
  });

  test('a newer version is applied to a post whose first import has only claimed its id', async () => {
    const { authorId, id } = freshIds();
    const importVersion = (text, timeMs) => {
      const value = { id, authorId, text, createTime: timestampFromMs(DAY_MS) };
      return world.api.admin.import({ records: [{ fact: { case: 'post', value }, time: timestampFromMs(timeMs) }] });
    };
    const claim = hold(world.stores.posts, 'claimId', { at: 'after' });
    const firstImport = importVersion('first', DAY_MS);
    await claim.reached;
    expect((await importVersion('second', 2 * DAY_MS)).outcome).toMatchObject({ added: 1 });
    claim.release();
    await firstImport;
    await world.settle();
    expect((await world.api.publish.getPost({ postId: id })).item.post.text).toBe('second');
  });

  test('a load whose client went away ends by itself after a minute', async () => {
    const { api } = world;
    const { reader, author, id } = freshIds();
    expect(await api.walk(reader)).toEqual([]);
    await world.settle();
    const posts = [{ id, authorId: author, createTime: { seconds: 1_700_000_000n } }];
    await api.admin.bulkLoad({ loadId: 'abandoned', follows: [{ userId: reader, targetId: author }], posts });
    expect(await api.graph.getFollowCounts({ userId: author })).toMatchObject({ followers: 0 });

    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 61_000, shouldAdvanceTime: true });
    await expect.poll(() => api.walk(reader)).toEqual([id]);
    expect(await api.graph.getFollowCounts({ userId: author })).toMatchObject({ followers: 1 });
    await expect.poll(async () => (await world.stores.switches.list('bulk_load')).size).toBe(0);
  });
});
