import { mapSection } from '../sections.ts';
import type { Sqlite, SqlValue } from '../sqlite.ts';
import { type Edge, type EdgeStore, type EdgeTables, REMOVED, type Segment, type SegmentCount } from './edge-store.ts';

const NOTED_BATCH = 2000;
const IN_SEGMENT = 'target_id = ? AND segment = ?';
const IN_PAIR = 'source_id = ? AND target_id = ?';
/** Matches the partial index that keeps removals out of a scan of one source. */
const NOT_REMOVED = `source_id = ? AND segment != ${REMOVED}`;
const EDGE_COLUMNS = ['source_id', 'target_id', 'stamp', 'segment'];
/** The driver takes far longer over a blob than over text, and JSON escapes the NUL at which it would cut that. */
const EDGE_JSON = 'json_array(CAST(source_id AS TEXT), CAST(target_id AS TEXT), stamp, segment)';

type EdgeRow = [sourceId: Buffer | string, targetId: Buffer | string, stamp: number, segment: number];

const valuesOf = ({ sourceId, targetId, stamp, segment }: Edge): SqlValue[] => [sourceId, targetId, stamp, segment];
const edgesOf = (rows: EdgeRow[]): Edge[] =>
  rows.map(([sourceId, targetId, stamp, segment]) => ({
    sourceId: sourceId.toString(),
    targetId: targetId.toString(),
    stamp,
    segment,
  }));

export function createEmbeddedEdgeStore(
  db: Sqlite,
  { outgoing, incoming, segments: counts, noted }: EdgeTables,
): EdgeStore {
  const writeEach = <T>(sql: string, items: readonly T[], paramsOf: (item: T) => SqlValue[]): Promise<void> =>
    db.writeEach(sql, items.map(paramsOf));
  const add = (table: string, edges: readonly Edge[]): Promise<void> =>
    writeEach(`INSERT OR IGNORE INTO ${table} (${EDGE_COLUMNS}) VALUES (?, ?, ?, ?)`, edges, valuesOf);
  const removeIncoming = (edge: Edge): Promise<void> =>
    writeEach(`DELETE FROM ${incoming} WHERE ${IN_PAIR} AND stamp = ? AND segment = ?`, [edge], valuesOf);
  const removeOutgoing = (edge: Edge, includesOlder: boolean): Promise<void> =>
    writeEach(
      `DELETE FROM ${outgoing} WHERE ${IN_PAIR} AND (stamp, segment) ${includesOlder ? '<=' : '='} (?, ?)`,
      [edge],
      valuesOf,
    );
  const read = (table: string, where: string, ...params: SqlValue[]): Edge[] =>
    edgesOf(
      db.rows<[string]>(`SELECT ${EDGE_JSON} FROM ${table} WHERE ${where}`, ...params).map(([row]) => JSON.parse(row)),
    );
  const numberOf = (sql: string, ...params: SqlValue[]): number =>
    db.rows<[number | null]>(sql, ...params)[0]?.[0] ?? 0;
  const readCount = (usual: Segment, where: string, ...params: SqlValue[]): SegmentCount => {
    const query = `SELECT segment, size, stamp FROM ${counts} WHERE ${where}`;
    const [[segment, size, stamp] = [usual.segment, 0, 0]] = db.rows<[number, number, number]>(query, ...params);
    return { targetId: usual.targetId, segment, size, stamp };
  };

  return {
    addOutgoing: (edges) => add(outgoing, edges),
    removeOutgoing,
    erasePair: (edge) => removeOutgoing(edge, true),
    eraseOutgoing: (sourceId) => db.writeEach(`DELETE FROM ${outgoing} WHERE source_id = ?`, [[sourceId]]),
    listOutgoing: async (sourceId) =>
      read(
        `${outgoing} AS edge`,
        `${NOT_REMOVED} AND NOT EXISTS (SELECT 1 FROM ${outgoing} WHERE source_id = edge.source_id
           AND target_id = edge.target_id AND (stamp, segment) > (edge.stamp, edge.segment)) ORDER BY target_id`,
        sourceId,
      ),
    countOutgoingRows: async (sourceId) => numberOf(`SELECT count(*) FROM ${outgoing} WHERE ${NOT_REMOVED}`, sourceId),
    lastOutgoing: async (sourceId, limit) =>
      read(outgoing, 'source_id = ? ORDER BY target_id DESC LIMIT ?', sourceId, limit),
    scanOutgoing: (sourceId) => mapSection(db.scan<EdgeRow>(outgoing, EDGE_COLUMNS, [], sourceId), edgesOf),
    versions: async (pairs) => pairs.flatMap(({ sourceId, targetId }) => read(outgoing, IN_PAIR, sourceId, targetId)),

    addIncoming: (edges) => add(incoming, edges),
    removeIncoming,
    removeIndexRow: removeIncoming,
    eraseIndex: (targetId) => db.writeEach(`DELETE FROM ${incoming} WHERE ${IN_SEGMENT}`, [[targetId, 0]]),
    // A removal leaves nothing here.
    eraseRemovedIndexRows: async () => {},
    incoming: async ({ targetId, segment }, after, limit) =>
      read(
        incoming,
        `${IN_SEGMENT} AND (stamp, source_id) < (?, ?) ORDER BY stamp DESC, source_id DESC LIMIT ?`,
        ...[targetId, segment, after?.stamp ?? Number.MAX_SAFE_INTEGER, after?.sourceId ?? '', limit],
      ),

    openSegment: ({ targetId, segment }) =>
      db.write(() => db.run(`INSERT OR IGNORE INTO ${counts} VALUES (?, ?, 0, 0)`, targetId, segment)),
    lastSegments: async (targetIds) =>
      targetIds.map((targetId) =>
        readCount({ targetId, segment: 0 }, 'target_id = ? ORDER BY segment DESC LIMIT 1', targetId),
      ),
    storedCounts: async (segments) => segments.map((each) => readCount(each, IN_SEGMENT, each.targetId, each.segment)),
    storeCounts: (stored) =>
      writeEach(
        `INSERT INTO ${counts} VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET size = ?3, stamp = ?4 WHERE stamp < ?4`,
        stored,
        ({ targetId, segment, size, stamp }) => [targetId, segment, size, stamp],
      ),
    countRowsAtStamp: async ({ targetId, segment, stamp }) =>
      numberOf(`SELECT count(*) FROM ${incoming} WHERE ${IN_SEGMENT} AND stamp = ?`, targetId, segment, stamp),
    countRows: async (segments) =>
      segments.map(({ targetId, segment }) =>
        numberOf(`SELECT count(*) FROM ${incoming} WHERE ${IN_SEGMENT}`, targetId, segment),
      ),
    totals: async (targetIds) =>
      targetIds.map((targetId) => numberOf(`SELECT sum(size) FROM ${counts} WHERE target_id = ?`, targetId)),

    note: (label, segments) =>
      writeEach(`INSERT OR IGNORE INTO ${noted} VALUES (?, ?, ?)`, segments, ({ targetId, segment }) => [
        label,
        targetId,
        segment,
      ]),
    async *noted(label) {
      for (let isFull = true; isFull;) {
        const rows = db.rows<[Buffer, number]>(
          `SELECT target_id, segment FROM ${noted} WHERE label = ? LIMIT ${NOTED_BATCH}`,
          label,
        );
        if (rows.length === 0) return;
        yield rows.map(([targetId, segment]): Segment => ({ targetId: targetId.toString(), segment }));
        await writeEach(`DELETE FROM ${noted} WHERE label = ? AND ${IN_SEGMENT}`, rows, (row) => [label, ...row]);
        isFull = rows.length === NOTED_BATCH;
      }
    },
  };
}
