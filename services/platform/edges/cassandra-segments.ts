import { digestOf } from '../bytes.ts';
import type { Cassandra, Int64 } from '../cassandra.ts';
import { type EdgeTables, type Segment, type SegmentCount, type SegmentCounts, segmentName } from './edge-store.ts';

const NOTE_SHARDS = 64;
export const IN_SEGMENT = 'target_id = ? AND segment = ?';

export interface SegmentRow {
  target_id: string;
  segment: number;
}

interface CountRow extends SegmentRow {
  size: number | null;
  stamp: Int64 | null;
}

const segmentOf = (row: SegmentRow): Segment => ({ targetId: row.target_id, segment: row.segment });

function countOf({ targetId, segment }: Segment, row: CountRow | undefined): SegmentCount {
  return { targetId, segment, size: row?.size ?? 0, stamp: row?.stamp?.toNumber() ?? 0 };
}

/** Runs `… WHERE target_id IN ? AND segment = ?` over any segments, and returns each one's row. */
export async function readSegmentRows<Row extends SegmentRow>(
  db: Cassandra,
  query: string,
  segments: readonly Segment[],
): Promise<(Row | undefined)[]> {
  const reads = [...Map.groupBy(segments, ({ segment }) => segment)].map(([segment, same]) =>
    db.runIn<Row>(
      query,
      same.map(({ targetId }) => targetId),
      [segment],
    ),
  );
  const found = new Map((await Promise.all(reads)).flat().map((row) => [segmentName(segmentOf(row)), row]));
  return segments.map((segment) => found.get(segmentName(segment)));
}

export function createCassandraSegmentCounts(db: Cassandra, { segments: counts, noted }: EdgeTables): SegmentCounts {
  const COUNTS = `SELECT target_id, segment, size, writetime(size) AS stamp FROM ${counts}`;

  const writeAll = <T>(query: string, items: readonly T[], paramsOf: (item: T) => unknown[]): Promise<void> =>
    db.runEach(query, items.map(paramsOf));

  return {
    async openSegment({ targetId, segment }) {
      await db.write(`INSERT INTO ${counts} (target_id, segment) VALUES (?, ?)`, [targetId, segment]);
    },
    async lastSegments(targetIds) {
      const found = await db.lookUp<CountRow>(`${COUNTS} WHERE target_id IN ? PER PARTITION LIMIT 1`, targetIds);
      return found.map(([row], index) =>
        countOf({ targetId: targetIds[index] as string, segment: row?.segment ?? 0 }, row),
      );
    },
    async storedCounts(segments) {
      const rows = await readSegmentRows<CountRow>(db, `${COUNTS} WHERE target_id IN ? AND segment = ?`, segments);
      return segments.map((segment, index) => countOf(segment, rows[index]));
    },
    storeCounts: (stored) =>
      writeAll(
        `INSERT INTO ${counts} (target_id, segment, size) VALUES (?, ?, ?) USING TIMESTAMP ?`,
        stored,
        ({ targetId, segment, size, stamp }) => [targetId, segment, size, stamp],
      ),
    /** Cassandra logs a warning for each sum over several partitions, so those are summed here. */
    async totals(targetIds) {
      const found = await db.lookUp<CountRow>(`SELECT target_id, size FROM ${counts} WHERE target_id IN ?`, targetIds);
      return found.map((rows) => rows.reduce((total, { size }) => total + (size ?? 0), 0));
    },

    note: (label, segments) =>
      writeAll(
        `INSERT INTO ${noted} (shard, label, target_id, segment) VALUES (?, ?, ?, ?)`,
        segments,
        ({ targetId, segment }) => [digestOf(targetId).readUInt8() % NOTE_SHARDS, label, targetId, segment],
      ),
    async *noted(label) {
      const query = `SELECT target_id, segment FROM ${noted} WHERE label = ? AND shard = ?`;
      for (let shard = 0; shard < NOTE_SHARDS; shard++) {
        for await (const rows of db.pages<SegmentRow>(query, [label, shard])) yield rows.map(segmentOf);
      }
    },
  };
}
