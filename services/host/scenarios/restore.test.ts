// Test projects: cluster
import { cp, rm } from 'node:fs/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type PrivateServer, startCassandra, startNats, startRedis } from '../../../scripts/stack/index.ts';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { idsOf } from '../testing/api.ts';
import { createStorage, freshIds } from '../testing/deployment.ts';
import { launchForTest, runClientCommand } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';

const SLOW = { timeout: 240_000 };

let cassandra: PrivateServer;
let redis: PrivateServer;
let nats: PrivateServer;
let storage: Awaited<ReturnType<typeof createStorage>>;
beforeAll(async () => {
  [cassandra, redis, nats] = await Promise.all([startCassandra(), startRedis(), startNats()]);
  storage = await createStorage('cluster', {
    FEEDMESH_CASSANDRA: cassandra.url,
    FEEDMESH_REDIS: redis.url,
    FEEDMESH_NATS: nats.url,
  });
});
afterAll(() => Promise.all([cassandra?.stop(), redis?.stop(), nats?.stop(), storage?.remove()]));

const statusOf = async ({ httpPort }, path) => (await fetch(`http://127.0.0.1:${httpPort}${path}`)).status;

async function exportLines(server) {
  const { code, stdout, stderr } = await runClientCommand(server, ['export']);
  expect(code, stderr).toBe(0);
  return stdout.trim().split('\n').sort();
}

test('a copy of Cassandra taken under load restores exactly its state, undelivered work included', SLOW, async () => {
  const { reader, author, added, later, busy, watcher } = freshIds();
  const server = await launchForTest(storage.env);
  let { api } = server;
  await api.follow(reader, author);
  await api.follow(watcher, busy);
  const history = await api.post(added);
  const [deleted, liked] = await api.postMany(author, 2);
  await api.settle();
  expect(await api.walk(reader)).toEqual([deleted, liked]);

  // The jobs for these are in the copy's journal and nowhere else.
  await api.admin.pauseDelivery({});
  const undelivered = await api.post(author);
  await api.publish.deletePost({ authorId: author, postId: deleted });
  await api.follow(reader, added);
  await api.interaction.like({ userId: reader, postId: liked });
  const exported = await exportLines(server);
  expect(exported.join()).toContain(undelivered);

  const acknowledged = await api.postMany(busy, 10);
  // It may or may not be in the copy, and may time out while the copy is made.
  const inFlight = api.post(busy, { postId: 'in-flight' }).catch(() => {});
  const copy = await scratchDirectory();
  cassandra.freeze();
  await cp(cassandra.directory, copy, { recursive: true }).finally(cassandra.thaw);
  await inFlight;

  await expect.poll(() => api.admin.resumeDelivery({})).toBeDefined();
  await api.post(busy);
  await api.follow(reader, later);
  const lost = await api.post(later);
  await api.publish.deletePost({ authorId: author, postId: undelivered });
  await api.unfollow(reader, added);
  await api.interaction.like({ userId: later, postId: liked });
  await api.settle();
  expect(await api.walk(reader)).toEqual([lost, liked]);

  await server.kill();
  await cassandra.kill();
  await rm(cassandra.directory, { recursive: true });
  await cp(copy, cassandra.directory, { recursive: true });
  await Promise.all([cassandra.restart(), redis.restart({ wipe: true }), nats.restart({ wipe: true })]);
  const restored = await launchForTest(storage.env);
  api = restored.api;

  async function expectFeedsOfCopy() {
    expect(await api.walk(reader)).toEqual([undelivered, liked, history]);
    const posted = idsOf(await api.timeline.getUserTimeline({ authorId: busy }));
    expect(posted.filter((id) => id !== 'in-flight')).toEqual(acknowledged);
    expect(await api.walk(watcher)).toEqual(posted);
  }
  await expectFeedsOfCopy();
  await api.admin.resumeDelivery({});
  await api.settle();
  await expectFeedsOfCopy();
  expect(await refusalOf(api.publish.getPost({ postId: lost }))).toMatchObject({ reason: 'POST_NOT_FOUND' });
  expect((await api.publish.getPost({ postId: liked })).item.counts).toMatchObject({ likes: 1 });
  expect(await api.graph.getFollowCounts({ userId: added })).toMatchObject({ followers: 1 });
  expect(await api.graph.getFollowCounts({ userId: later })).toMatchObject({ followers: 0 });
  const isQuiet = (line) => !line.includes(busy);
  expect((await exportLines(restored)).filter(isQuiet)).toEqual(exported.filter(isQuiet));

  const next = await api.post(author);
  await api.settle();
  expect(await api.walk(reader)).toEqual([next, undelivered, liked, history]);
});

test('a server started before its Cassandra is alive but not ready, and serves once that is up', SLOW, async () => {
  await cassandra.kill();
  const server = await launchForTest(storage.env);
  const { api } = server;
  const { reader, author } = freshIds();
  expect(await statusOf(server, '/healthz')).toBe(200);
  expect(await statusOf(server, '/readyz')).toBe(503);
  expect(await refusalOf(api.post(author))).toMatchObject({ code: 'Unavailable', reason: 'BACKEND_UNAVAILABLE' });

  await cassandra.restart();
  await expect.poll(() => statusOf(server, '/readyz'), { timeout: 60_000 }).toBe(200);
  await api.follow(reader, author);
  const post = await api.post(author);
  await api.settle();
  expect(await api.walk(reader)).toEqual([post]);
});
