import { randomBytes, randomInt } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Cassandra, FINAL_STAMP, type Int64, type Statement } from '../cassandra.ts';
import {
  getRemovalTime,
  getSweepTimestamp,
  type MaybeDeadRow,
  MIN_SWEPT_ROWS,
  REMOVAL_MARGIN_MICROS,
  readLiveRows,
  SWEEP_DELAY_MS,
  writeWithCurrentTimestamp,
} from '../cassandra-dead-rows.ts';
import { IN_SEGMENT, readSegmentRows, type SegmentRow } from './cassandra-segments.ts';
import { type Edge, type IncomingEdges, type Segment, segmentName } from './edge-store.ts';

interface IncomingRow extends MaybeDeadRow {
  stamp: number;
  source_id: string;
}

/**
 * A random id, as erasing a user could not find a dead row that named them. It sorts below or above all ids, so the dead
 * rows of one stamp enclose that stamp's tombstones, and a sweep covers them.
 */
const createDeadRowId = (): string =>
  (randomInt(2) === 0 ? '\0\0' : '\u{10ffff}\u{10ffff}') + randomBytes(9).toString('base64');

/** The write timestamp of an edge's row. It is not the stamp, as a sweep would hide a backdated import. */
export const getWriteTimestamp = ({ stamp }: Edge, nowMicros: number): number => Math.max(stamp, nowMicros);

export function createCassandraIncomingEdges(db: Cassandra, table: string): IncomingEdges {
  const INSERT_DEAD_ROW = `INSERT INTO ${table} (target_id, segment, stamp, source_id, is_removed) VALUES (?, ?, ?, ?, true) USING TIMESTAMP ?`;
  const recentlySwept = new LRUCache<string, true>({ max: 10_000, ttl: SWEEP_DELAY_MS / 2 });

  const incoming: IncomingEdges['incoming'] = async ({ targetId, segment }, after, limit) => {
    const deleteBetween = (newer: IncomingRow, older: IncomingRow, timestamp: number): Statement => ({
      query: `DELETE FROM ${table} USING TIMESTAMP ?
              WHERE ${IN_SEGMENT} AND (stamp, source_id) < (?, ?) AND (stamp, source_id) > (?, ?)`,
      params: [timestamp, targetId, segment, newer.stamp, newer.source_id, older.stamp, older.source_id],
    });
    const start = after && { stamp: after.stamp, source_id: after.sourceId };
    async function readPage(lastRow = start, rowCount: number): Promise<IncomingRow[]> {
      const query = `SELECT target_id, stamp, source_id, writetime(is_removed) AS removed_at FROM ${table} WHERE`;
      if (lastRow) {
        const params = [targetId, segment, lastRow.stamp, lastRow.source_id, rowCount];
        return db.run(`${query} ${IN_SEGMENT} AND (stamp, source_id) < (?, ?) LIMIT ?`, params);
      }
      const condition = 'target_id IN ? AND segment = ? PER PARTITION LIMIT ?';
      return (await db.lookUp<IncomingRow>(`${query} ${condition}`, [targetId], [segment, rowCount])).flat();
    }
    const rows = await readLiveRows<IncomingRow>(db, { getRemovalTime, deleteBetween }, limit, readPage);
    return rows.map((row) => ({ targetId, segment, stamp: row.stamp, sourceId: row.source_id }));
  };

  const deleteIndex = (targetId: string, timestamp: number): Promise<void> =>
    db.write(`DELETE FROM ${table} USING TIMESTAMP ? WHERE ${IN_SEGMENT}`, [timestamp, targetId, 0]);

  /** A segment that is counted but never listed would otherwise keep its dead rows. */
  async function sweepSegment(segment: Segment): Promise<void> {
    if (recentlySwept.has(segmentName(segment))) return;
    recentlySwept.set(segmentName(segment), true);
    await incoming(segment, undefined, Infinity);
  }

  return {
    addIncoming: (edges) =>
      writeWithCurrentTimestamp((nowMicros) =>
        db.runEach(
          `INSERT INTO ${table} (target_id, segment, source_id, stamp) VALUES (?, ?, ?, ?) USING TIMESTAMP ?`,
          edges.map((edge) => [
            edge.targetId,
            edge.segment,
            edge.sourceId,
            edge.stamp,
            getWriteTimestamp(edge, nowMicros),
          ]),
        ),
      ),
    removeIncoming(edge) {
      const { sourceId, targetId, segment, stamp } = edge;
      const timestamp = getWriteTimestamp(edge, Date.now() * 1000) + REMOVAL_MARGIN_MICROS;
      return db.runUnlogged([
        {
          query: `DELETE FROM ${table} USING TIMESTAMP ? WHERE ${IN_SEGMENT} AND stamp = ? AND source_id = ?`,
          params: [timestamp, targetId, segment, stamp, sourceId],
        },
        { query: INSERT_DEAD_ROW, params: [targetId, segment, stamp, createDeadRowId(), timestamp] },
      ]);
    },
    removeIndexRow(edge) {
      const timestamp = getWriteTimestamp(edge, Date.now() * 1000) + REMOVAL_MARGIN_MICROS;
      return db.write(INSERT_DEAD_ROW, [edge.targetId, edge.segment, edge.stamp, edge.sourceId, timestamp]);
    },
    eraseIndex: (targetId) => deleteIndex(targetId, FINAL_STAMP),
    eraseRemovedIndexRows: (targetId) => deleteIndex(targetId, getSweepTimestamp()),
    incoming,
    async countRowsAtStamp({ targetId, segment, stamp }) {
      const query = `SELECT count(*) AS row_count FROM ${table} WHERE ${IN_SEGMENT} AND stamp = ?`;
      return (await db.run<{ row_count: Int64 }>(query, [targetId, segment, stamp]))[0]?.row_count.toNumber() ?? 0;
    },
    async countRows(segments) {
      const rows = await readSegmentRows<SegmentRow & { row_count: Int64; dead_count: Int64 }>(
        db,
        `SELECT target_id, segment, count(*) AS row_count, count(is_removed) AS dead_count FROM ${table}
         WHERE target_id IN ? AND segment = ? GROUP BY target_id, segment`,
        segments,
      );
      const deadCounts = rows.map((row) => row?.dead_count.toNumber() ?? 0);
      await Promise.all(
        segments.filter((_, index) => (deadCounts[index] as number) >= MIN_SWEPT_ROWS).map(sweepSegment),
      );
      return rows.map((row, index) => (row?.row_count.toNumber() ?? 0) - (deadCounts[index] as number));
    },
  };
}
