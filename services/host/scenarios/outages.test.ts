// Test projects: cluster
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startNats, startRedis } from '../../../scripts/stack/index.ts';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { readKeptKey } from '../api-key.ts';
import { idsOf } from '../testing/api.ts';
import { createStorage, createStorageForTest, freshIds } from '../testing/deployment.ts';
import { launchForTest } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';

/** Below the 5 s that calls in progress are given, so a stop that has to wait for them fails. */
const PROMPT_MS = 4000;

async function expectPromptStop(server) {
  const start = performance.now();
  await server.stop();
  expect(performance.now() - start, server.output()).toBeLessThan(PROMPT_MS);
  expect(server.output()).not.toMatch(/^\s+at /m);
}

async function expectUndelivered({ admin }) {
  expect(await refusalOf(admin.waitForDelivery({}, { timeoutMs: 300 }))).toMatchObject({ code: 'DeadlineExceeded' });
}

/** A reader with a warm feed from two authors. `change` posts, deletes and unfollows, and returns the feed then due. */
async function createScene(api) {
  const { reader, author, dropped, added } = freshIds();
  await api.follow(reader, author);
  await api.follow(reader, dropped);
  const history = await api.post(added);
  const [deleted, kept] = await api.postMany(author, 2);
  const unwanted = await api.post(dropped);
  await api.settle();
  expect(await api.walk(reader)).toEqual([unwanted, deleted, kept]);
  await api.publish.getPost({ postId: deleted });
  let feed: string[];
  return {
    async change() {
      const news = await api.post(author);
      await api.publish.deletePost({ authorId: author, postId: deleted });
      await api.unfollow(reader, dropped);
      await api.follow(reader, added);
      feed = [news, kept, history];
    },
    async expectChanged(through = api) {
      expect(await through.walk(reader, 2)).toEqual(feed);
      expect(idsOf(await through.timeline.getUserTimeline({ authorId: author }))).toEqual(feed.slice(0, 2));
      expect(idsOf(await through.publish.batchGetPosts({ postIds: [deleted, ...feed] }))).toEqual(feed);
    },
    async expectDelivered(through = api) {
      await through.admin.waitForDelivery({}, { timeoutMs: 40_000 });
      await this.expectChanged(through);
      expect(await through.graph.getFollowCounts({ userId: dropped })).toMatchObject({ followers: 0 });
      expect(await through.graph.getFollowCounts({ userId: added })).toMatchObject({ followers: 1 });
    },
  };
}

describe('embedded', () => {
  async function launchPaused() {
    const storage = await createStorageForTest('embedded');
    const server = await launchForTest(storage.env);
    const scene = await createScene(server.api);
    await server.api.admin.pauseDelivery({});
    await scene.change();
    return { server, scene, env: storage.env };
  }

  test('kill -9 loses no acknowledged write, nor the pause, and delivery then completes', async () => {
    const { server, scene, env } = await launchPaused();
    await server.kill();
    const { api } = await launchForTest(env);
    await scene.expectChanged(api);
    await expectUndelivered(api);
    await api.admin.resumeDelivery({});
    await scene.expectDelivered(api);
  });

  test('SIGTERM is prompt with delivery paused, and tells a waiting caller to retry', async () => {
    const { server } = await launchPaused();
    const waiting = refusalOf(server.api.settle());
    await expectUndelivered(server.api);
    await expectPromptStop(server);
    expect(await waiting).toMatchObject({ code: 'Unavailable', reason: 'BACKEND_UNAVAILABLE' });
  });

  test('the key that the server made works after kill -9', async () => {
    const env = { FEEDMESH_DATA_DIR: await scratchDirectory() };
    await (await launchForTest(env)).kill();
    const key = readKeptKey(env.FEEDMESH_DATA_DIR);
    const server = await launchForTest(env);
    const response = await fetch(`http://127.0.0.1:${server.httpPort}/feedmesh.v1.AdminService/WaitForDelivery`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
      body: '{}',
    });
    expect(response.status).toBe(200);
    expect(server.output()).not.toContain(key);
  });
});

describe('cluster', () => {
  let redis: Awaited<ReturnType<typeof startRedis>>;
  let nats: typeof redis;
  let storage: Awaited<ReturnType<typeof createStorage>>;
  beforeAll(async () => {
    [redis, nats] = await Promise.all([startRedis(), startNats()]);
    storage = await createStorage('cluster', { FEEDMESH_REDIS: redis.url, FEEDMESH_NATS: nats.url });
  });
  beforeEach(() => Promise.all([redis.restart({ wipe: true }), nats.restart({ wipe: true })]));
  afterAll(() => Promise.all([redis.stop(), nats.stop(), storage.remove()]));

  async function askRedis(ask) {
    const client = new Redis(redis.url);
    return ask(client).finally(() => client.disconnect());
  }

  test('with Redis dead, writes are accepted and feeds are whole, also on a server that starts meanwhile', async () => {
    const server = await launchForTest(storage.env);
    const scene = await createScene(server.api);
    await redis.kill();
    await scene.change();
    await scene.expectChanged();
    const late = await launchForTest(storage.env);
    await scene.expectChanged(late.api);
    await expectPromptStop(late);
    await redis.restart();
    await scene.expectDelivered();
  });

  test('Redis restored from an old snapshot shows nothing stale', async () => {
    const server = await launchForTest(storage.env);
    const scene = await createScene(server.api);
    await askRedis((client) => client.save());
    await scene.change();
    await server.api.settle();
    await redis.restart();
    expect(await askRedis((client) => client.dbsize())).toBeGreaterThan(3);
    await scene.expectChanged();
    await scene.expectChanged((await launchForTest(storage.env)).api);
    await scene.expectDelivered();
    await expectPromptStop(server);
  });

  test('with NATS dead feeds are whole, and delivery completes once it is back empty', async () => {
    const server = await launchForTest(storage.env);
    const scene = await createScene(server.api);
    await nats.kill();
    await scene.change();
    await scene.expectChanged();
    await expectUndelivered(server.api);
    await nats.restart({ wipe: true });
    await scene.expectDelivered();
    await expectPromptStop(server);
  });

  test('SIGTERM is prompt with both dead, and the next server delivers what was acknowledged', async () => {
    const server = await launchForTest(storage.env);
    const scene = await createScene(server.api);
    await Promise.all([redis.kill(), nats.kill()]);
    await scene.change();
    await expectPromptStop(server);
    const next = await launchForTest(storage.env);
    await scene.expectChanged(next.api);
    await Promise.all([redis.restart({ wipe: true }), nats.restart({ wipe: true })]);
    await scene.expectDelivered(next.api);
  });

  test.each(['SIGKILL', 'SIGTERM'])('a fan-out cut short by %s is finished by the next server', async (signal) => {
    const env = { ...storage.env, FEEDMESH_FANOUT_CHUNK: '1' };
    const server = await launchForTest(env);
    const { author } = freshIds();
    const readers = Array.from({ length: 40 }, () => freshIds().reader);
    await Promise.all(readers.map((reader) => server.api.follow(reader, author)));
    await Promise.all(readers.map((reader) => server.api.firstPage(reader)));
    await server.api.settle();
    const posts = await server.api.postMany(author, 5);
    await expect.poll(() => countJobs(), { interval: 5 }).toBeGreaterThan(readers.length * 2);
    await (signal === 'SIGKILL' ? server.kill() : expectPromptStop(server));

    const withoutWorkers = await launchForTest(env, ['--roles', 'publish,graph,interaction,timeline,admin']);
    const { api } = withoutWorkers;
    await expectUndelivered(api);
    for (const reader of readers) expect(await api.firstPage(reader)).toEqual(posts);
    await launchForTest(env);
    await api.admin.waitForDelivery({}, { timeoutMs: 40_000 });
    for (const reader of readers) expect(await api.firstPage(reader)).toEqual(posts);

    /** Jobs queued so far: one for each follow, then one for each chunk. */
    async function countJobs() {
      const connection = await connect({ servers: nats.url });
      const { streams } = await jetstreamManager(connection);
      const { state } = await streams.info(`${storage.settings.namespace}_jobs`).finally(() => connection.close());
      return state.last_seq;
    }
  });
});
