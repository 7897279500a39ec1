import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { type MarkRecord, MarkRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { asBuffer, NO_BYTES } from '../../platform/bytes.ts';
import { type Cassandra, FINAL_STAMP, type Int64 } from '../../platform/cassandra.ts';
import {
  ARCHIVE_FLAG_ID,
  getSweepTimestamp,
  MIN_SWEPT_ROWS,
  REMOVAL_MARGIN_MICROS,
  sweepDeadRows,
  writeWithCurrentTimestamp,
} from '../../platform/cassandra-dead-rows.ts';
import { flatten } from '../../platform/collections.ts';
import { createCassandraEdgeStore } from '../../platform/edges/cassandra.ts';
import { gridsOver } from '../../platform/edges/grids.ts';
import { mapSection } from '../../platform/sections.ts';
import { createGraphArchive, type GraphArchive } from './cassandra-archive.ts';
import {
  FOLLOW_TABLES,
  type GraphStore,
  getCollectionKey,
  getMarkKey,
  isClearedMember,
  isCollectionKind,
  MarkKind,
  type MarkName,
  type MarkStore,
} from './graph-store.ts';

const INSERT_MARK = 'INSERT INTO marks (user_id, kind, list_id, name, record) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?';
const IN_COLLECTION = 'WHERE user_id = ? AND kind = ? AND list_id = ?';

/** The record is empty in the row that says that a collection has archived marks. */
interface MarkRow {
  record: Buffer | null;
}

interface TimedMarkRow extends MarkRow {
  user_id: string;
  name: string;
  written_at: Int64;
}

const decodeMarks = (rows: MarkRow[]): MarkRecord[] =>
  rows.filter(({ record }) => record?.length).map(({ record }) => fromBinary(MarkRecordSchema, record as Buffer));

/** A collection is a user's blocks, mutes or lists, or one list's members. Its cleared marks are swept to the archive. */
function createCassandraMarkStore(db: Cassandra, archive: GraphArchive): MarkStore {
  const insertMarks = (marks: readonly MarkRecord[], getTimestamp: (mark: MarkRecord) => number): Promise<void> =>
    db.runEach(
      INSERT_MARK,
      marks.map((mark) => {
        const record = asBuffer(toBinary(MarkRecordSchema, mark));
        return [mark.userId, mark.kind, mark.listId, mark.name, record, getTimestamp(mark)];
      }),
    );

  /** The flag is written before the read, so `rewriteBackdated` sees it if the read misses a backdated mark. */
  async function sweepCollection({ userId, kind, listId }: MarkName): Promise<void> {
    const timestamp = getSweepTimestamp();
    await db.write(INSERT_MARK, [userId, kind, listId, ARCHIVE_FLAG_ID, NO_BYTES, Date.now() * 1000]);
    const query = `SELECT name, record, writetime(record) AS written_at FROM marks ${IN_COLLECTION}`;
    const rows = (await db.run<TimedMarkRow>(query, [userId, kind, listId])).map((row) => ({
      ...row,
      mark: decodeMarks([row])[0],
    }));
    await sweepDeadRows(
      db,
      rows,
      {
        getRemovalTime: ({ mark, written_at }) => (mark && !mark.isSet ? written_at.toNumber() : undefined),
        deleteBetween: (low, high) => ({
          query: `DELETE FROM marks USING TIMESTAMP ? ${IN_COLLECTION} AND name > ? AND name < ?`,
          params: [timestamp, userId, kind, listId, low.name, high.name],
        }),
        beforeSweep: (deadRows) => archive.addMarks(deadRows.map(({ mark }) => mark as MarkRecord)),
      },
      timestamp,
    );
  }

  /** Decodes whole collections, and leaves out their cleared marks. A failed sweep is left to the next reader. */
  async function decodeAndSweep(rows: MarkRow[]): Promise<MarkRecord[]> {
    const marks = decodeMarks(rows);
    if (marks.length >= MIN_SWEPT_ROWS) {
      const timestamp = getSweepTimestamp();
      const sweepable = marks.filter((mark) => isClearedMember(mark) && mark.stamp <= timestamp);
      for (const cleared of Map.groupBy(sweepable, getCollectionKey).values())
        if (cleared.length >= MIN_SWEPT_ROWS) await sweepCollection(cleared[0] as MarkRecord).catch(() => {});
    }
    return marks.filter((mark) => !isClearedMember(mark));
  }

  const readKinds = async (userIds: readonly string[], condition: string): Promise<MarkRecord[]> => {
    const query = `SELECT user_id, record FROM marks WHERE user_id IN ? AND ${condition}`;
    return decodeAndSweep(flatten(await db.lookUp<MarkRow>(query, userIds)));
  };

  /** For each name its stored mark with that mark's write timestamp, and whether its collection has been swept. */
  async function readStored(
    names: readonly MarkName[],
  ): Promise<{ mark: MarkRecord | undefined; writtenAt: number; isSwept: boolean }[]> {
    const rowsByKey = new Map<string, TimedMarkRow>();
    const reads = [...Map.groupBy(names, ({ kind, listId }) => `${kind}:${listId}`).values()].flatMap((group) => {
      const { kind, listId } = group[0] as MarkName;
      const pairs = group.map(({ userId, name }) => ({ sourceId: userId, targetId: name }));
      return gridsOver(pairs).map(async ({ sourceIds, targetIds }) => {
        const rows = await db.run<TimedMarkRow>(
          `SELECT user_id, name, record, writetime(record) AS written_at FROM marks
           WHERE user_id IN ? AND kind = ? AND list_id = ? AND name IN ?`,
          [[...sourceIds], kind, listId, [...targetIds, ARCHIVE_FLAG_ID]],
        );
        for (const row of rows)
          rowsByKey.set(getMarkKey({ userId: row.user_id, kind, listId, name: row.name ?? '' }), row);
      });
    });
    await Promise.all(reads);
    const stored = names.map((name) => {
      const row = rowsByKey.size > 0 ? rowsByKey.get(getMarkKey(name)) : undefined;
      const isSwept = rowsByKey.size > 0 && rowsByKey.has(getMarkKey({ ...name, name: ARCHIVE_FLAG_ID }));
      return { name, mark: row && decodeMarks([row])[0], writtenAt: row?.written_at.toNumber() ?? 0, isSwept };
    });
    const archived = await archive.findMarks(stored.filter(({ isSwept }) => isSwept).map(({ name }) => name));
    const archivedByKey = new Map(archived.map((mark) => [getMarkKey(mark), mark]));
    return stored.map((entry) => {
      const cleared = entry.isSwept ? archivedByKey.get(getMarkKey(entry.name)) : undefined;
      return cleared && cleared.stamp > (entry.mark?.stamp ?? 0) ? { ...entry, mark: cleared } : entry;
    });
  }

  /** A sweep hides what is written at an old stamp, so in a swept collection such a mark gets a recent timestamp. */
  async function rewriteBackdated(marks: readonly MarkRecord[], minTimestamp: number): Promise<void> {
    const timestamps = new Map<MarkRecord, number>();
    const newest = [
      ...new Map(marks.toSorted((a, b) => a.stamp - b.stamp).map((mark) => [getMarkKey(mark), mark])).values(),
    ];
    for (const [index, { mark: stored, writtenAt, isSwept }] of (await readStored(newest)).entries()) {
      const mark = newest[index] as MarkRecord;
      if (isSwept && mark.stamp >= (stored?.stamp ?? 0)) timestamps.set(mark, Math.max(minTimestamp, writtenAt + 1));
    }
    await insertMarks([...timestamps.keys()], (mark) => timestamps.get(mark) as number);
  }

  return {
    put: (marks) =>
      writeWithCurrentTimestamp(async (nowMicros) => {
        await insertMarks(marks, ({ stamp }) => stamp);
        // Below the stamp of any concurrent live write, and above any sweep.
        const minTimestamp = nowMicros - REMOVAL_MARGIN_MICROS;
        await rewriteBackdated(
          marks.filter(({ kind, stamp }) => isCollectionKind(kind) && stamp < minTimestamp),
          minTimestamp,
        );
      }),
    get: async (name) => (await readStored([name]))[0]?.mark,
    getMany: async (names) => (await readStored(names)).map(({ mark }) => mark),
    upTo: (userIds, lastKind) => readKinds(userIds, `kind <= ${lastKind}`),
    ofKinds: (userIds, kinds) => readKinds(userIds, `kind IN (${kinds})`),
    ofKind: async (userId, kind, listId) =>
      decodeAndSweep(await db.run(`SELECT record FROM marks ${IN_COLLECTION}`, [userId, kind, listId])),
    async count(userId, kind, listId) {
      const query = `SELECT count(*) FROM marks ${IN_COLLECTION}`;
      const [row] = await db.run<{ count: Int64 }>(query, [userId, kind, listId]);
      return row?.count.toNumber() ?? 0;
    },
    scan: (userId) =>
      mapSection<MarkRow, MarkRecord>(
        userId === undefined
          ? db.scan('SELECT record FROM marks', [])
          : db.scan('SELECT record FROM marks WHERE user_id = ?', [userId]),
        decodeMarks,
      ),
    async erase(userId) {
      const query = 'DELETE FROM marks USING TIMESTAMP ? WHERE user_id = ? AND kind > ?';
      await Promise.all([db.run(query, [FINAL_STAMP, userId, MarkKind.erased]), archive.erase(userId)]);
    },
  };
}

export function createCassandraGraphStore(db: Cassandra): GraphStore {
  const archive = createGraphArchive(db);
  return {
    follows: createCassandraEdgeStore(db, FOLLOW_TABLES, archive.follows),
    marks: createCassandraMarkStore(db, archive),
    scanArchivedRemovals: archive.scan,
  };
}
