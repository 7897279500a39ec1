import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Background } from './background.ts';
import type { Cassandra, CassandraOptions } from './cassandra.ts';
import { connectCassandra, createCassandra } from './cassandra-client.ts';
import {
  FORMAT_ID,
  fenceOldServers,
  getRecordedId,
  type KeyspaceOptions,
  readRecordedIds,
  recordId,
  skipFormat1Events,
} from './cassandra-format.ts';
import { isUnavailable, SetupError } from './errors.ts';
import { type Migration, type MigrationFolder, readMigrations } from './migration-files.ts';

const AGREEMENT_TIMEOUT_MS = 60_000;
/** A busy node takes many seconds over a new table. */
const ALTER_TIMEOUT_MS = 60_000;
const RETRY_INTERVAL_MS = 1000;
const NO_ANSWER =
  /ECONN(REFUSED|RESET)|E(HOST|NET)UNREACH|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|timeout|did not reply|be resolved/i;
const LOCK_SECONDS = 300;
/** Row 0 of `migration_lock` is the lock of storage format 1. */
const LOCK_ID = 1;
const MIGRATION_TABLES = [
  'migrations (id text PRIMARY KEY, applied_at timestamp)',
  'migration_lock (id int PRIMARY KEY, holder text)',
];
/** A fixed delay. One that involves a percentile stays at 2.5 s for a table that a coordinator has not read lately. */
const SPECULATION = '25ms';
/** Cassandra's default, and that of storage format 1. */
const REPLACED_SPECULATIONS = ['99p', 'MIN(99p,25ms)'];

/** Nothing answers yet. Unlike a refused password or certificate, that may pass. */
class Unreachable extends SetupError {}

/** Creates the keyspace if need be and applies what is pending. Returns the ids applied. */
export async function migrateCassandra(
  { replication = 1, ...options }: KeyspaceOptions,
  folders: readonly MigrationFolder[],
): Promise<string[]> {
  // Without `replication` nothing is sent to two nodes, which could give one table two ids.
  const { keyspace, dataCenter } = options;
  return using(await reach({ ...options, keyspace: undefined }, ALTER_TIMEOUT_MS), async (cluster) => {
    await alter(
      cluster,
      `CREATE KEYSPACE IF NOT EXISTS "${keyspace}"
       WITH replication = {'class': 'NetworkTopologyStrategy', '${dataCenter}': ${replication}}`,
    );
    for (const table of MIGRATION_TABLES) await alter(cluster, `CREATE TABLE IF NOT EXISTS "${keyspace}".${table}`);
    return whileLocked(cluster, keyspace, async () => {
      await fenceOldServers(cluster, options);
      const recordedIds = await readRecordedIds(cluster, keyspace);
      const pending = listPendingMigrations(recordedIds, folders);
      await using(await reach(options, ALTER_TIMEOUT_MS), async (db) => {
        for (const { id, source } of pending) {
          for (const statement of statementsOf(source)) await alter(db, statement);
          if (id === 'platform/004') await skipFormat1Events(db);
          await recordId(cluster, keyspace, getRecordedId(id));
        }
        if (!recordedIds.has(FORMAT_ID)) await recordId(cluster, keyspace, FORMAT_ID);
        if (replication > 1) await capSpeculation(db, keyspace);
      });
      return pending.map(({ id }) => id);
    });
  });
}

/**
 * A dead node is asked for some 20 s, until gossip gives it up. By default each such read waits out the table's p99
 * before it tries another, and those waits raise the p99. A table that an operator has tuned is left alone.
 */
async function capSpeculation(db: Cassandra, keyspace: string): Promise<void> {
  const tables = await db.run<{ table_name: string; speculative_retry: string }>(
    'SELECT table_name, speculative_retry FROM system_schema.tables WHERE keyspace_name = ?',
    [keyspace],
  );
  for (const { table_name } of tables.filter(({ speculative_retry }) =>
    REPLACED_SPECULATIONS.includes(speculative_retry),
  ))
    await alter(db, `ALTER TABLE "${table_name}" WITH speculative_retry = '${SPECULATION}'`);
}

/**
 * Connects to a keyspace that has this storage format and every migration. Servers never change the schema: concurrent
 * DDL loses data.
 */
export async function openKeyspace(options: KeyspaceOptions, folders: readonly MigrationFolder[]): Promise<Cassandra> {
  const { keyspace } = options;
  // Without selecting the keyspace, or `migrate` would count this process as a server of an older format.
  const recordedIds = await using(await reach({ ...options, keyspace: undefined }), async (cluster) => {
    const query = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ? AND table_name = 'migrations'";
    return (await cluster.run(query, [keyspace])).length > 0 ? readRecordedIds(cluster, keyspace) : new Set<string>();
  });
  if (!recordedIds.has(FORMAT_ID) || listPendingMigrations(recordedIds, folders).length > 0)
    throw new SetupError(`keyspace ${keyspace} is missing or out of date: run "feedmesh migrate"`);
  return reach(options);
}

/** The same, but if Cassandra does not answer, it is waited for in the background. Requests fail until `isOpen`. */
export async function openKeyspaceInTime(
  options: KeyspaceOptions,
  folders: readonly MigrationFolder[],
  background: Background,
): Promise<{ db: Cassandra; isOpen(): boolean }> {
  try {
    return { db: await openKeyspace(options, folders), isOpen: () => true };
  } catch (error) {
    // A ring that is coming up answers before it has a quorum.
    if (!(error instanceof Unreachable || isUnavailable(error))) throw error;
  }
  let hasOpened = false;
  const isOpen = (): boolean => hasOpened;
  background.repeat('waiting for Cassandra', RETRY_INTERVAL_MS, async () => {
    if (hasOpened) return;
    await (await openKeyspace(options, folders)).close();
    hasOpened = true;
  });
  return { db: createCassandra(options, isOpen), isOpen };
}

function reach(options: CassandraOptions, readTimeoutMs?: number): Promise<Cassandra> {
  return connectCassandra(options, readTimeoutMs).catch((error: Error & { innerErrors?: Record<string, Error> }) => {
    const [cause = error] = Object.values(error.innerErrors ?? {});
    const Fault = NO_ANSWER.test(cause.message) ? Unreachable : SetupError;
    throw new Fault(`cannot use Cassandra at ${options.contactPoints}: ${cause.message}`);
  });
}

function using<T>(db: Cassandra, task: (db: Cassandra) => Promise<T>): Promise<T> {
  return task(db).finally(() => db.close());
}

function listPendingMigrations(recordedIds: Set<string>, directories: readonly MigrationFolder[]): Migration[] {
  return readMigrations(directories, '.cql').filter(({ id }) => !recordedIds.has(getRecordedId(id)));
}

function statementsOf(source: string): string[] {
  return source
    .replace(/--.*$/gm, '')
    .split(';')
    .filter((statement) => statement.trim() !== '');
}

/** The driver gives up waiting for agreement without saying so. */
async function alter(db: Cassandra, statement: string): Promise<void> {
  await db.run(statement);
  const deadline = Date.now() + AGREEMENT_TIMEOUT_MS;
  while (!(await db.schemaAgrees())) {
    if (Date.now() > deadline) throw new SetupError('the Cassandra nodes do not agree on the schema');
    await sleep(200);
  }
}

async function whileLocked<T>(db: Cassandra, keyspace: string, task: () => Promise<T>): Promise<T> {
  const holder = randomUUID();
  const table = `"${keyspace}".migration_lock`;
  const [claim] = await db.run<{ holder?: string }>(
    `INSERT INTO ${table} (id, holder) VALUES (${LOCK_ID}, ?) IF NOT EXISTS USING TTL ${LOCK_SECONDS}`,
    [holder],
  );
  if ((claim?.holder ?? holder) !== holder) {
    throw new SetupError(`another migration is running; if it died, its lock expires within ${LOCK_SECONDS} s`);
  }
  return task().finally(() => db.run(`DELETE FROM ${table} WHERE id = ${LOCK_ID} IF holder = ?`, [holder]));
}
