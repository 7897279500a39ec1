import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { type JournalCheckpoint, JournalCheckpointSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { shareLoads } from '../batcher.ts';
import { asBuffer, NO_BYTES } from '../bytes.ts';
import type { Cassandra, Statement } from '../cassandra.ts';
import { inChunks } from '../collections.ts';
import { unavailable } from '../errors.ts';
import { firstEntryIdAt, type Journal, type JournalEntry, timeOfEntry, toEntry } from './journal.ts';

const MINUTE_MS = 60_000;
const SHARDS = [0, 1, 2, 3];
/** A minute is closed once a further one has passed, which leaves room for this delay and for clock skew. */
const MAX_RECORD_MS = 30_000;
const IDS_A_READ = 100;
/** Above the table's `gc_grace_seconds`, so that an expired cell is purgeable at once and never counts as a tombstone. */
const CLEARED_TTL_SECONDS = 25 * 3600;

const SELECT_ENTRIES = 'SELECT topic, id, intent, job FROM journal';
const PARTITION = 'topic = ? AND minute = ? AND shard = ?';

interface EntryRow {
  topic: string;
  id: Buffer;
  intent: Buffer | null;
  job: Buffer | null;
}

const minuteOf = (timeMs: number): number => Math.floor(timeMs / MINUTE_MS);
const getPartition = (topic: string, id: Buffer): unknown[] => [
  topic,
  minuteOf(timeOfEntry(id)),
  id.readUInt8(15) % SHARDS.length,
];
const toUnfinishedEntries = (rows: EntryRow[]): JournalEntry[] =>
  rows
    .filter(({ intent, job }) => intent?.length || job?.length)
    .map((row) => toEntry(row.topic, row.id, row.intent, row.job));

/** Sets the cell, or clears it if there is no `value`. A clear has the higher timestamp, so it wins in either order. */
function setCell(topic: string, id: Buffer, column: 'intent' | 'job', value?: Buffer): Statement {
  const [timestampOffset, ttl] = value ? [0, 0] : [2, CLEARED_TTL_SECONDS];
  return {
    query: `UPDATE journal USING TIMESTAMP ? AND TTL ? SET ${column} = ? WHERE ${PARTITION} AND id = ?`,
    params: [timeOfEntry(id) * 1000 + timestampOffset, ttl, value ?? NO_BYTES, ...getPartition(topic, id), id],
  };
}

/** A new topic needs a first checkpoint, or its first scan reads each minute since the keyspace was created. */
export function addTopic(db: Cassandra, topic: string): Promise<void> {
  return saveCheckpoint(db, topic, { firstLiveBucket: minuteOf(Date.now()) - 1, unfinishedBuckets: [] });
}

function saveCheckpoint(db: Cassandra, topic: string, fields: Omit<JournalCheckpoint, '$typeName'>): Promise<void> {
  const checkpoint = asBuffer(toBinary(JournalCheckpointSchema, create(JournalCheckpointSchema, fields)));
  return db.write('INSERT INTO journal_checkpoints (topic, checkpoint) VALUES (?, ?)', [topic, checkpoint]);
}

export function createCassandraJournal(db: Cassandra): Journal {
  const areFinished = shareLoads(async (entries: { topic: string; id: Buffer }[]) => {
    const getName = ({ topic, id }: (typeof entries)[number]): string => topic + id.toString('hex');
    const reads = [...Map.groupBy(entries, ({ topic, id }) => String(getPartition(topic, id))).values()].map((same) =>
      inChunks(same, IDS_A_READ, (chunk) => {
        const { topic, id } = chunk[0] as (typeof chunk)[number];
        const params = [...getPartition(topic, id), chunk.map((entry) => entry.id)];
        return db.run<EntryRow>(`${SELECT_ENTRIES} WHERE ${PARTITION} AND id IN ?`, params);
      }),
    );
    const unfinishedNames = new Set(toUnfinishedEntries((await Promise.all(reads)).flat()).map(getName));
    return entries.map((entry) => !unfinishedNames.has(getName(entry)));
  });

  async function* scan(
    topics: readonly string[],
    minute: number,
    fromMs: number,
    toMs: number,
  ): AsyncIterable<JournalEntry[]> {
    const pages = db.pages<EntryRow>(
      `${SELECT_ENTRIES} WHERE topic IN ? AND minute = ? AND shard IN ? AND id >= ? AND id < ?`,
      [topics, minute, SHARDS, firstEntryIdAt(fromMs), firstEntryIdAt(toMs)],
    );
    for await (const rows of pages) yield toUnfinishedEntries(rows);
  }

  async function loadCheckpoints(topics: readonly string[]): Promise<JournalCheckpoint[]> {
    const query = 'SELECT topic, checkpoint FROM journal_checkpoints WHERE topic IN ?';
    const found = await db.lookUp<{ checkpoint: Buffer }>(query, topics);
    const [origin] = found.some((rows) => rows.length === 0)
      ? await db.run<{ applied_at: Date }>("SELECT applied_at FROM migrations WHERE id = 'platform/001'")
      : [];
    return found.map(([row]) =>
      row
        ? fromBinary(JournalCheckpointSchema, row.checkpoint)
        : create(JournalCheckpointSchema, { firstLiveBucket: minuteOf(Number(origin?.applied_at)) - 1 }),
    );
  }

  return {
    async record(topic, id, intent) {
      await db.runUnlogged([setCell(topic, id, 'intent', intent)]);
      if (Date.now() - timeOfEntry(id) > MAX_RECORD_MS) throw unavailable('Cassandra');
    },
    // A batch within one partition is atomic.
    markAnnounced: (topic, id, job) =>
      db.runUnlogged([setCell(topic, id, 'intent'), ...(job ? [setCell(topic, id, 'job', job)] : [])]),
    finishJob: (topic, id) => db.runUnlogged([setCell(topic, id, 'job')]),
    isFinished: async (topic, id) => (await areFinished([{ topic, id }]))[0] as boolean,

    /** A closed minute never gains entries, so any checkpoint stays true and it does not matter whose lands last. */
    async *unfinished(topics) {
      const now = minuteOf(Date.now());
      const checkpoints = await loadCheckpoints(topics);
      const minutes = new Set(checkpoints.flatMap(({ unfinishedBuckets }) => unfinishedBuckets));
      const firstMinute = Math.min(...checkpoints.map(({ firstLiveBucket }) => firstLiveBucket));
      // The next minute too: a writer's clock may be ahead.
      for (let minute = firstMinute; minute <= now + 1; minute++) minutes.add(minute);

      const unfinishedMinutes = new Map(topics.map((topic) => [topic, new Set<number>()]));
      for (const minute of [...minutes].sort((a, b) => a - b)) {
        for await (const entries of scan(topics, minute, minute * MINUTE_MS, (minute + 1) * MINUTE_MS)) {
          for (const { topic } of entries) unfinishedMinutes.get(topic)?.add(minute);
          yield entries;
        }
      }
      const writes = checkpoints.map((known, index) => {
        const topic = topics[index] as string;
        const firstLiveBucket = Math.max(known.firstLiveBucket, now - 1);
        const unfinishedBuckets = [...(unfinishedMinutes.get(topic) ?? [])].filter(
          (minute) => minute < firstLiveBucket,
        );
        if (firstLiveBucket === known.firstLiveBucket && unfinishedBuckets.length === known.unfinishedBuckets.length)
          return undefined;
        return saveCheckpoint(db, topic, { firstLiveBucket, unfinishedBuckets });
      });
      await Promise.all(writes);
    },

    async *unfinishedBetween(topics, fromMs, toMs) {
      for (let minute = minuteOf(fromMs); minute <= minuteOf(toMs); minute++) yield* scan(topics, minute, fromMs, toMs);
    },
  };
}
