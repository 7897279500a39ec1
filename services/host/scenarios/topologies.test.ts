// Test projects: cluster
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { launchFeedmesh } from '../../../scripts/launch.ts';
import {
  askRedis,
  cutOffReplica,
  startNatsCluster,
  startRedisCluster,
  startRedisSentinel,
} from '../../../scripts/stack/index.ts';
import { startSlotMigration } from '../../../scripts/stack/redis-slot-migration.ts';
import { readSettings } from '../../platform/config.ts';
import { slotOf, TAGS } from '../../platform/redis/shards.ts';
import { serverSettings } from '../settings.ts';
import { closeStores } from '../stores.ts';
import { grpcApi, idsOf } from '../testing/api.ts';
import { createStorage, freshIds } from '../testing/deployment.ts';
import { launchForTest } from '../testing/launched.ts';
import { heatsOf } from '../testing/naive-board.ts';
import { checkRandomHistory, SHORT_HISTORY_SEED, TINY_LIMITS } from '../testing/random-history.ts';
import { makeDormant, openTestStores } from '../testing/world.ts';

const RECOVERY = { timeout: 60_000, interval: 100 };
const SLOW = { timeout: 180_000 };

// Redis and NATS hold nothing that cannot be made again, so one keyspace serves every topology in turn.
let storage: Awaited<ReturnType<typeof createStorage>>;
beforeAll(async () => {
  storage = await createStorage('cluster', { FEEDMESH_BOARD_REFRESH_MS: '500' });
});
afterAll(() => storage.remove());

/** A built server on a group of private servers, and the same stores for the test to look into. */
function useTopology(startGroup, settings = {}) {
  const context = { group: undefined, env: undefined, server: undefined, api: undefined, stores: undefined };
  beforeAll(async () => {
    context.group = await startGroup();
    context.env = { ...storage.env, ...context.group.env, ...settings };
    context.server = await launchFeedmesh({ env: context.env });
    context.api = grpcApi(() => context.server.grpcPort);
    context.stores = await openTestStores(readSettings(serverSettings, context.env));
  });
  afterAll(async () => {
    await context.server?.kill();
    if (context.stores) await closeStores(context.stores);
    await context.group?.stop();
  });
  return context;
}

const keysOn = (url, kind) => askRedis<string[]>(url, 'keys', `${storage.settings.namespace}:${kind}:*`);
const freshReaders = (count) => Array.from({ length: count }, () => freshIds().reader);
const each = (items, act) => Promise.all(items.map((item) => act(item)));

async function expectFeeds(api, readers, feed) {
  expect(await each(readers, (reader) => api.walk(reader))).toEqual(readers.map(() => feed));
}

/** Reads until the server serves every reader from an inbox, then sees a new post pushed to each. Returns the new feed. */
async function expectInboxesInUse(api, readers, author, feed) {
  const deliveries = (postId) =>
    each(readers, async (userId) => Delivery[(await api.admin.explain({ userId, postId })).delivery]);
  const inEveryInbox = readers.map(() => 'INBOX');
  const afterReads = () => each(readers, api.firstPage).then(() => deliveries(feed[0]));
  await expect.poll(afterReads, RECOVERY).toEqual(inEveryInbox);

  // Explain builds nothing, so only a push can put this one there.
  const longer = [await api.post(author), ...feed];
  await api.settle();
  await expect.poll(() => deliveries(longer[0]), RECOVERY).toEqual(inEveryInbox);
  await expectFeeds(api, readers, longer);
  return longer;
}

/** Kills a primary whose replica holds warm inboxes and cached posts, and has missed every change to them since. */
async function checkLossyFailover(context, primary) {
  const { api, env, stores } = context;
  const { author, dropped } = freshIds();
  const shards = [...Map.groupBy(freshReaders(200), stores.inboxes.serverOf).values()];
  const readers = shards.flatMap((onShard) => onShard.slice(0, 4));
  // Only half, because an unfollow voids an inbox by itself.
  const leavers = readers.filter((_, index) => index % 2 === 0);
  await each(readers, (reader) => api.follow(reader, author));
  await each(leavers, (reader) => api.follow(reader, dropped));
  const [kept, ...deleted] = await api.postMany(author, 7);
  await api.settle();
  const [pushed] = await expectInboxesInUse(api, readers, author, [kept, ...deleted]);
  await api.post(dropped);
  await api.settle();
  await each(readers, (reader) => api.walk(reader));

  const replica = await cutOffReplica(primary);
  const feed = [await api.post(author), pushed, kept];
  await each(deleted, (postId) => api.publish.deletePost({ authorId: author, postId }));
  await each(leavers, (reader) => api.unfollow(reader, dropped));
  await api.settle();
  const expectCurrent = async (through) => {
    await expectFeeds(through, readers, feed);
    expect(idsOf(await through.publish.batchGetPosts({ postIds: [...deleted, ...feed] }))).toEqual(feed);
  };
  await expectCurrent(api);
  const staleInboxes = await keysOn(replica, 'inbox');
  expect(staleInboxes.filter((key) => readers.some((reader) => key.includes(reader)))).not.toEqual([]);

  await primary.kill();
  await expectCurrent(api);
  await expect.poll(async () => (await askRedis(replica, 'role'))[0], RECOVERY).toBe('master');
  // A new process remembers no recent post that could cover a hole in an inbox.
  const late = await launchForTest(env);
  await expectCurrent(late.api);
  await expectCurrent(api);
  await expectInboxesInUse(api, readers, author, feed);
}

describe('Redis Cluster', () => {
  const context = useTopology(startRedisCluster);

  test('inboxes and cached posts are spread over all primaries', async () => {
    const { api, group } = context;
    const { author } = freshIds();
    const readers = freshReaders(40);
    await each(readers, (reader) => api.follow(reader, author));
    await expectInboxesInUse(api, readers, author, await api.postMany(author, 3));
    const postIds = await each(readers, api.post);
    await api.publish.batchGetPosts({ postIds });

    const primaries = await group.primaries();
    expect(primaries).toHaveLength(3);
    for (const { url } of primaries) {
      for (const kind of ['inbox', 'cache']) await expect.poll(() => keysOn(url, kind)).not.toEqual([]);
    }
  });

  test('ids with braces, which Redis takes for hash tags, are ids like any other', async () => {
    const { api } = context;
    const readers = ['{}', '{', '}', '}{', '{a}', '{a}b', 'b{a}', '{{a}}', '{}{a}', '{0}', 'a'];
    const author = '{author}';
    await each(readers, (reader) => api.follow(reader, author));
    const feed = [];
    for (const postId of ['{}', '{post}', '}{']) feed.unshift(await api.post(author, { postId }));
    const [newest] = await expectInboxesInUse(api, readers, author, feed);

    await api.publish.deletePost({ authorId: author, postId: '{post}' });
    await api.unfollow('{a}', author);
    await expectFeeds(api, ['{a}'], []);
    await expectFeeds(api, ['{a}b', 'b{a}', 'a', '{}'], [newest, '}{', '{}']);
  });

  test('the hot board sums heat that is kept on every primary', async () => {
    const { api, group } = context;
    const postIds = await api.postMany(freshIds().author, 40);
    const likes = postIds.map((_, index) => (index < 3 ? 4 - index : 1));
    await each([...postIds.entries()], ([index, postId]) =>
      each(freshReaders(likes[index]), (userId) => api.interaction.like({ userId, postId })),
    );
    // The order holds if the hour turns meanwhile, which the sums would not.
    const board = async () => heatsOf(await api.ranking.getHotBoard({ pageSize: 100, includeScores: true }));
    await expect.poll(async () => (await board()).map(([id]) => id), RECOVERY).toEqual(postIds);
    for (const { url } of await group.primaries()) expect(await keysOn(url, 'heat')).not.toEqual([]);
  });

  test('feeds stay current while every slot in use is migrating, and inboxes serve afterwards', SLOW, async () => {
    const { api, group } = context;
    const { author } = freshIds();
    const readers = freshReaders(8);
    await each(readers, (reader) => api.follow(reader, author));
    const [newest, deleted, oldest] = await expectInboxesInUse(api, readers, author, await api.postMany(author, 2));
    const primaries = await group.primaries();
    const slots = TAGS.map((tag) => slotOf(`{${tag}}`));
    const migrations = await each(slots, (slot) => startSlotMigration(primaries, slot));
    // Sequential, because MIGRATE blocks its source, and concurrent ones between the same nodes would deadlock.
    for (const migration of migrations) await migration.moveKeys((key) => key.includes(':cache:'));

    await api.publish.deletePost({ authorId: author, postId: deleted });
    const feed = [await api.post(author), newest, oldest];
    await expectFeeds(api, readers, feed);
    for (const migration of migrations) await migration.finish();
    await expectFeeds(api, readers, feed);
    await api.settle();
    await expectInboxesInUse(api, readers, author, feed);
  });

  test.each([
    ['inboxes alone', false],
    ['the change log too', true],
  ])('after a failover that loses writes to %s, nothing is stale and inboxes serve again', SLOW, async (_, hasLog) => {
    const primaries = await context.group.primaries();
    const findLogs = () => each(primaries, ({ url }) => keysOn(url, 'log'));
    // Its key does not exist until a server has used it.
    await context.api.post(freshIds().author);
    await expect.poll(async () => (await findLogs()).flat()).toHaveLength(1);
    const logs = await findLogs();
    const primary = primaries.find((_, index) => logs[index].length > 0 === hasLog);
    await checkLossyFailover(context, primary);
  });
});

describe('Redis Cluster, with tiny limits', () => {
  const context = useTopology(startRedisCluster, TINY_LIMITS);

  test('a random history, read on a second server, equals the naive model', SLOW, async () => {
    const { api, env, group, stores } = context;
    const second = await launchForTest(env);
    const controls = {
      flushCaches: async () => each(await group.primaries(), ({ url }) => askRedis(url, 'flushall')),
      makeDormant: (userId) => makeDormant(stores, userId),
    };
    await checkRandomHistory({ ...controls, writer: api, reader: second.api }, SHORT_HISTORY_SEED, 400);
  });
});

describe('Redis Sentinel', () => {
  const context = useTopology(startRedisSentinel);

  test('after a failover that loses writes, nothing is stale and inboxes serve again', SLOW, async () => {
    await checkLossyFailover(context, (await context.group.primaries())[0]);
  });
});

describe('a NATS cluster', () => {
  const context = useTopology(startNatsCluster);

  test('jobs are kept on three nodes, and delivery goes on when their leader is killed', SLOW, async () => {
    const { api, group } = context;
    const { author } = freshIds();
    const readers = freshReaders(5);
    await each(readers, (reader) => api.follow(reader, author));
    const feed = await expectInboxesInUse(api, readers, author, [await api.post(author)]);

    const connection = await connect({ servers: group.nodes[0].url, reconnect: false });
    onTestFinished(() => connection.close());
    const { streams } = await jetstreamManager(connection);
    const { cluster } = await streams.info(`${storage.settings.namespace}_jobs`);
    expect(cluster.replicas).toHaveLength(2);

    feed.unshift(await api.post(author));
    await group.nodes[Number(cluster.leader.replace('node-', ''))].kill();
    feed.unshift(await api.post(author));
    await expectFeeds(api, readers, feed);
    await api.settle();
    await expectInboxesInUse(api, readers, author, feed);
  });
});
