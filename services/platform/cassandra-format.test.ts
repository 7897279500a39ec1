// Test projects: cluster
import { randomBytes } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import driver from 'cassandra-driver';
import { afterAll, beforeAll, beforeEach, expect, inject, onTestFinished, test } from 'vitest';
import { dropNamespace } from '../../scripts/drop-namespace.ts';
import { runFeedmesh } from '../../scripts/launch.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { listServerAddresses } from './cassandra-connections.ts';
import { migrateCassandra, openKeyspace } from './cassandra-schema.ts';
import { OldServersRunningError, STORAGE_FORMAT } from './storage-format.ts';

const keyspace = `test_${randomBytes(6).toString('hex')}`;
const options = { contactPoints: inject('stack').FEEDMESH_CASSANDRA, dataCenter: 'datacenter1', keyspace };

const createClient = (overrides = {}) =>
  new driver.Client({
    ...{ contactPoints: options.contactPoints.split(','), localDataCenter: options.dataCenter, keyspace },
    ...{ isMetadataSyncEnabled: false, ...overrides },
  });
// It has an application name, so it does not count as a server.
const testClient = createClient({ applicationName: 'test' });
const runQuery = async (query, params = []) => (await testClient.execute(query, params, { prepare: true })).rows;

beforeAll(() => migrateCassandra(options, []));
afterAll(async () => {
  await testClient.shutdown();
  await dropNamespace(inject('stack'), keyspace);
});

const readIds = async () => (await runQuery('SELECT id FROM migrations')).map(({ id }) => id).sort();

// Resets the keyspace to storage format 1, with one migration applied.
beforeEach(async () => {
  await runQuery('DELETE FROM migrations WHERE id IN ?', [await readIds()]);
  await runQuery("INSERT INTO migrations (id) VALUES ('graph/001')");
  await runQuery('DELETE FROM migration_lock WHERE id = 0 IF EXISTS');
});

async function createMigrations() {
  const files = { '001-applied.cql': 'must not run again', '002-pending.cql': 'SELECT id FROM migrations' };
  return [{ owner: 'graph', url: pathToFileURL(`${await scratchDirectory(files)}/`) }];
}

/** Without `overrides`, it connects as a server of format 1 does. */
async function connectClient(overrides = {}) {
  const client = createClient(overrides);
  onTestFinished(() => client.shutdown());
  await client.connect();
  return client;
}

/** The statement with which `migrate` of format 1 starts. */
async function acquireFormat1Lock() {
  const [row] = await runQuery("INSERT INTO migration_lock (id, holder) VALUES (0, 'old') IF NOT EXISTS USING TTL 300");
  return row['[applied]'];
}

test('migrate changes nothing while a server of format 1 is connected, and names its address', async () => {
  await connectClient();
  const migrations = await createMigrations();
  const error = await migrateCassandra(options, migrations).catch((error) => error);
  expect(error).toBeInstanceOf(OldServersRunningError);
  expect(error.message).toMatch(/servers of an older format.*connected from 127\.0\.0\.1\. Stop them/);
  expect(await readIds()).toEqual(['graph/001']);
  expect(await acquireFormat1Lock()).toBe(true);
});

test('feedmesh migrate --wait retries until its timeout, then exits with the cause', async () => {
  await connectClient();
  const result = await runFeedmesh(['migrate', '--wait=1'], { ...inject('stack'), FEEDMESH_NAMESPACE: keyspace });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('feedmesh: cannot migrate keyspace') });
  expect(result.stderr).toContain('Retrying for up to 1 s');
});

test('a server of format 1 that connects during migrate is detected, and none can start afterwards', async () => {
  const migrations = await createMigrations();
  const outcome = migrateCassandra(options, migrations).catch((error) => error);
  await expect.poll(readIds, { interval: 10 }).not.toContain('graph/001');
  const oldServer = await connectClient();
  expect(await outcome).toBeInstanceOf(OldServersRunningError);
  await expect(openKeyspace(options, [])).rejects.toThrow('run "feedmesh migrate"');

  await oldServer.shutdown();
  await expect.poll(() => listServerAddresses(options)).toEqual([]);
  expect(await migrateCassandra(options, migrations)).toEqual(['graph/002']);
  await (await openKeyspace(options, migrations)).close();
  // A server of format 1 requires this id, and its `migrate` requires the lock.
  expect(await readIds()).not.toContain('graph/001');
  expect(await acquireFormat1Lock()).toBe(false);
});

test('migrate is refused while one of format 1 holds its lock', async () => {
  await acquireFormat1Lock();
  await expect(migrateCassandra(options, [])).rejects.toThrow('another migration is running');
  expect(await readIds()).toEqual(['graph/001']);
});

test('clients of another keyspace and named applications are not listed as servers', async () => {
  await connectClient({ keyspace: 'system' });
  await connectClient({ applicationName: 'reporting' });
  expect(await listServerAddresses(options)).toEqual([]);
});

test('a server and migrate refuse a keyspace of a newer format', async () => {
  await runQuery('INSERT INTO migrations (id) VALUES (?)', [`fence/${STORAGE_FORMAT + 1}`]);
  const expected = `has storage format ${STORAGE_FORMAT + 1}, and this version supports format ${STORAGE_FORMAT}`;
  await expect(openKeyspace(options, [])).rejects.toThrow(expected);
  await expect(migrateCassandra(options, [])).rejects.toThrow(expected);
});

test('the journal topic that format 2 added gets a checkpoint, so that no scan starts at the creation of the keyspace', async () => {
  await migrateCassandra(options, [{ owner: 'platform', url: new URL('./migrations/', import.meta.url) }]);
  expect(await runQuery('SELECT topic FROM journal_checkpoints')).toEqual([{ topic: 'clean_ups' }]);
});
