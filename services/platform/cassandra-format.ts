// The storage format is recorded in table `migrations`: the row `fence/N` stops servers of formats below N from
// starting, and the row `format/N`, written after the migrations, lets servers of format N start.
// Until then no process of format N selects the keyspace on a connection, so any server that has selected it is older.
// `db` is therefore a connection without a keyspace, except in `skipFormat1Events`.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cassandra, CassandraOptions } from './cassandra.ts';
import { listServerAddresses } from './cassandra-connections.ts';
import { SetupError } from './errors.ts';
import { addTopic } from './journal/cassandra.ts';
import { OldServersRunningError, STORAGE_FORMAT } from './storage-format.ts';

export const FORMAT_ID = `format/${STORAGE_FORMAT}`;
const FENCE_PREFIX = 'fence/';
/** Above the maximum delay between a server's attempts to reconnect, which is 2 s. */
const RECHECK_DELAY_MS = 2500;
const MAX_LISTED_ADDRESSES = 10;

// Format 1 ignores those rows. Its server exits if one of its migrations is not recorded, and its `migrate` exits if
// row 0 of `migration_lock` exists. So one migration is recorded under another id, and that lock is never released.
const FORMAT_1_MIGRATION_ID = 'graph/001';
const RENAMED_MIGRATION_ID = 'graph/001-fenced';
const FORMAT_1_LOCK_HOLDER = 'fence';

export type KeyspaceOptions = CassandraOptions & { keyspace: string };

/** The id under which a migration is recorded. */
export function getRecordedId(migrationId: string): string {
  return migrationId === FORMAT_1_MIGRATION_ID ? RENAMED_MIGRATION_ID : migrationId;
}

/** Returns the ids in table `migrations`. Throws if the keyspace has a newer format than this version. */
export async function readRecordedIds(db: Cassandra, keyspace: string): Promise<Set<string>> {
  const ids = (await db.run<{ id: string }>(`SELECT id FROM "${keyspace}".migrations`)).map(({ id }) => id);
  const format = Math.max(
    ...ids.filter((id) => id.startsWith(FENCE_PREFIX)).map((id) => Number(id.slice(FENCE_PREFIX.length))),
  );
  if (format > STORAGE_FORMAT)
    throw new SetupError(
      `keyspace ${keyspace} has storage format ${format}, and this version supports format ${STORAGE_FORMAT}: ` +
        'run the newer version, or restore a snapshot from before the upgrade',
    );
  return new Set(ids);
}

export async function recordId(db: Cassandra, keyspace: string, id: string): Promise<void> {
  await db.run(`INSERT INTO "${keyspace}".migrations (id, applied_at) VALUES (?, ?)`, [id, new Date()]);
}

/** Resolves once no server of an older format is running or can start. Idempotent. Requires the migration lock. */
export async function fenceOldServers(db: Cassandra, options: KeyspaceOptions): Promise<void> {
  const { keyspace } = options;
  const recordedIds = await readRecordedIds(db, keyspace);
  if (recordedIds.has(FORMAT_ID)) return;
  const isNewKeyspace = recordedIds.size === 0;
  // Before any write, so that the old version can still restart after a refusal.
  if (!isNewKeyspace) await assertNoOldServers(options);

  const [lock] = await db.run<{ holder?: string }>(
    `INSERT INTO "${keyspace}".migration_lock (id, holder) VALUES (0, ?) IF NOT EXISTS`,
    [FORMAT_1_LOCK_HOLDER],
  );
  if ((lock?.holder ?? FORMAT_1_LOCK_HOLDER) !== FORMAT_1_LOCK_HOLDER)
    throw new SetupError('another migration is running, of an older version; if it died, its lock expires by itself');
  await recordId(db, keyspace, `${FENCE_PREFIX}${STORAGE_FORMAT}`);
  if (recordedIds.has(FORMAT_1_MIGRATION_ID)) {
    await recordId(db, keyspace, RENAMED_MIGRATION_ID);
    await db.run(`DELETE FROM "${keyspace}".migrations WHERE id = ?`, [FORMAT_1_MIGRATION_ID]);
  }
  if (isNewKeyspace) return;

  // The first check misses a server that started just before the fence, or was reconnecting after a node's restart.
  await sleep(RECHECK_DELAY_MS);
  await assertNoOldServers(options);
}

/** Starts the journal topic and the event consumers that format 2 added at the present, past all that is not theirs. */
export async function skipFormat1Events(db: Cassandra): Promise<void> {
  await addTopic(db, 'clean_ups');
  const [end] = await db.run<{ number: number }>('SELECT number FROM event_log_end WHERE id = 0');
  const names = end ? ['followerSegments', 'reactionSegments', 'count_audit', 'ranking'] : [];
  await db.runEach(
    "INSERT INTO switches (scope, name, value) VALUES ('cursors', ?, ?)",
    names.map((name) => [name, end?.number]),
  );
}

async function assertNoOldServers(options: KeyspaceOptions): Promise<void> {
  const addresses = await listServerAddresses(options);
  if (addresses.length === 0) return;
  const omittedCount = addresses.length - MAX_LISTED_ADDRESSES;
  throw new OldServersRunningError(
    `cannot migrate keyspace ${options.keyspace} to storage format ${STORAGE_FORMAT}: servers of an older format, ` +
      `which would misread the new data, are connected from ${addresses.slice(0, MAX_LISTED_ADDRESSES).join(', ')}` +
      `${omittedCount > 0 ? ` and ${omittedCount} more addresses` : ''}. ` +
      'Stop them, run "feedmesh migrate", then start the new version',
  );
}
