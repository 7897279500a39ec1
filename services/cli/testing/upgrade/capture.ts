// Writes the upgrade fixture of this checkout to released/$RELEASE. CONTRIBUTING.md has the command.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import driver from 'cassandra-driver';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { DeliveryMode } from '../../../../gen/feedmesh/v1/admin_pb.ts';
import { BoardPeriod } from '../../../../gen/feedmesh/v1/ranking_pb.ts';
import { startRoles } from '../../../host/roles.ts';
import { closeStores, openStores } from '../../../host/stores.ts';
import { localApi } from '../../../host/testing/api.ts';
import { createStorage, DEPLOYMENTS } from '../../../host/testing/deployment.ts';
import { fail } from '../../../host/testing/hold.ts';
import { HOUR_MS } from '../../../model/time.ts';
import { Background } from '../../../platform/background.ts';
import { createLogger } from '../../../platform/logger.ts';
import { fillCommunity } from '../community.ts';
import { toPlainJson, writeFixture } from './fixture.ts';
import { observeAfterPendingWork, PENDING_READER } from './observe.ts';

const RELEASE = process.env.RELEASE as string;

afterEach(() => vi.restoreAllMocks());

/** Records each statement that changes the keyspace. A replay then has the same timestamps, TTLs and tombstones. */
function recordCassandraWrites() {
  const statements = [];
  let timestamp = 0;
  const record = (query, params = []) => {
    timestamp = Math.max(timestamp + 1, Date.now() * 1000);
    // The fixture is replayed in another keyspace.
    const unqualifiedQuery = query.replace(/"test_\w+"\./, '');
    if (!/^\s*(SELECT|CREATE KEYSPACE)/.test(query)) statements.push({ query: unqualifiedQuery, params, timestamp });
  };
  const { execute, batch } = driver.Client.prototype;
  vi.spyOn(driver.Client.prototype, 'execute').mockImplementation(function (query, params, options) {
    record(query, params);
    return execute.call(this, query, params, options);
  });
  vi.spyOn(driver.Client.prototype, 'batch').mockImplementation(function (queries, options) {
    for (const { query, params } of queries) record(query, params);
    return batch.call(this, queries, options);
  });
  return statements;
}

async function runServer(settings, task, prepareStores = (_stores) => {}) {
  const stores = await openStores(settings, new Background(createLogger('silent')));
  prepareStores(stores);
  return task(localApi(startRoles(stores, settings).routes), stores).finally(() => closeStores(stores));
}

/** Fills the tables that `fillCommunity` leaves empty. */
async function fillRemainingTables(api) {
  await api.admin.setDeliveryMode({ userId: 'star', mode: DeliveryMode.PULL });
  for (const authorId of ['writer', 'star', 'erased']) await api.follow(PENDING_READER, authorId);
  await api.admin.bulkLoad({ loadId: 'load', follows: [{ userId: 'imported', targetId: 'writer' }] });
  await api.admin.finishBulkLoad({ loadId: 'load' });
  await api.walk(PENDING_READER);
  await api.settle();
  for (const postId of ['delivered', 'retracted']) await api.post('writer', { postId });
  await api.post('star', { postId: 'pulled' });
  await api.post('erased', { postId: 'by-erased' });
  await api.interaction.like({ userId: 'erased', postId: 'delivered' });
  await api.interaction.like({ userId: PENDING_READER, postId: 'retracted' });
  await api.settle();
  await api.timeline.getRankedFeed({ userId: PENDING_READER, markSeen: true });
  await api.notification.markSeen({ userId: 'ann' });
  await api.settle();
}

/** With no relay and no worker but fan-out, every write leaves its journal entry and its job. */
function disableBackgroundWork({ bus, journal }) {
  const { consume } = bus;
  bus.consume = (queue, ...rest) => queue === 'inbox_small' && consume(queue, ...rest);
  journal.finish = async () => {};
  journal.unfinished = journal.unfinishedBetween = async function* () {};
}

async function leavePendingWork(api, stores) {
  await api.post('writer', { postId: 'half-delivered' });
  await expect.poll(() => stores.bus.backlog('inbox_small')).toBe(0);
  await api.admin.bulkLoad({ loadId: 'open-load', follows: [{ userId: 'imported', targetId: 'star' }] });
  await api.admin.pauseDelivery({});
  await api.post('writer', { postId: 'queued' });
  await api.publish.deletePost({ authorId: 'writer', postId: 'retracted' });
  await api.follow('acknowledged', 'writer');
  await api.interaction.like({ userId: 'acknowledged', postId: 'delivered' });
  await api.interaction.createComment({ userId: 'acknowledged', postId: 'delivered', text: 'acknowledged' });
  await api.graph.mute({ userId: PENDING_READER, targetId: 'acknowledged' });
  await api.admin.eraseUser({ userId: 'erased' });
  await expect.poll(() => stores.bus.backlog('engagements')).toBeGreaterThan(0);

  // These writes stop between their journal entry and their last row.
  const interrupt = async (store, method, write) => {
    const restoreStore = fail(store, method);
    await expect(write()).rejects.toThrow('unavailable');
    restoreStore();
  };
  await interrupt(stores.posts, 'addToOutbox', () => api.post('writer', { postId: 'interrupted' }));
  await interrupt(stores.graph.follows, 'addOutgoing', () => api.follow('interrupted', 'writer'));
  await interrupt(stores.interactions.reactions, 'addOutgoing', () =>
    api.interaction.like({ userId: 'interrupted', postId: 'delivered' }),
  );
}

async function readQueuedJobs({ nats, namespace }) {
  const connection = await connect({ servers: nats });
  onTestFinished(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  const { state } = await streams.info(`${namespace}_jobs`);
  const jobs = [];
  for (let seq = state.first_seq; seq <= state.last_seq; seq++) {
    const message = await streams.getMessage(`${namespace}_jobs`, { seq });
    if (message) jobs.push({ queue: message.subject.split('.')[1], job: message.data });
  }
  return jobs;
}

const readStoredData = {
  async embedded({ dataDir }) {
    const path = join(dataDir, 'feedmesh.db');
    using db = new DatabaseSync(path);
    const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
    expect(tables.filter(({ name }) => !db.prepare(`SELECT 1 FROM ${name}`).get())).toEqual([]);
    db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    return { file: await readFile(path) };
  },
  async cluster(settings, statements) {
    const findTables = (pattern) => new Set(statements.flatMap(({ query }) => pattern.exec(query)?.[1] ?? []));
    expect(findTables(/(?:INSERT INTO|UPDATE) (\w+)/)).toEqual(findTables(/CREATE TABLE IF NOT EXISTS (\w+)/));
    return { statements: [...statements], jobs: await readQueuedJobs(settings) };
  },
};

test.each(DEPLOYMENTS)('capture the %s deployment', async (kind) => {
  expect(RELEASE, 'the variable RELEASE').toBeTruthy();
  const statements = recordCassandraWrites();
  const { settings, flushRedis, remove } = await createStorage(kind, { FEEDMESH_BOARD_REFRESH_MS: '1000' });
  onTestFinished(remove);

  await runServer(settings, async (api) => {
    await fillCommunity(api);
    await fillRemainingTables(api);
    // An hour's board is stored once that hour is over.
    const { now } = Date;
    vi.spyOn(Date, 'now').mockImplementation(() => now() + HOUR_MS + 60_000);
    await expect.poll(async () => (await api.ranking.getHotBoard({ period: BoardPeriod.HOUR })).items).not.toEqual([]);
    await api.settle();
  });
  await runServer(settings, leavePendingWork, disableBackgroundWork);
  const stored = await readStoredData[kind](settings, statements);
  const timeMs = Date.now();

  if (kind === 'cluster') await flushRedis();
  const expected = toPlainJson(await runServer(settings, observeAfterPendingWork));
  await writeFixture(RELEASE, kind, { timeMs, ...stored, expected });
});
