import { createBatcher } from '../batcher.ts';
import { type Cassandra, FINAL_STAMP, type Int64, type Statement } from '../cassandra.ts';
import {
  ARCHIVE_FLAG_ID,
  ERASURE_MARGIN_MICROS,
  getSweepTimestamp,
  type MaybeDeadRow,
  MIN_SWEPT_ROWS,
  REMOVAL_MARGIN_MICROS,
  sweepDeadRows,
  writeWithCurrentTimestamp,
} from '../cassandra-dead-rows.ts';
import { flatten } from '../collections.ts';
import { mapSection } from '../sections.ts';
import { getWriteTimestamp } from './cassandra-incoming.ts';
import { type Edge, type OutgoingEdges, type Pair, REMOVED } from './edge-store.ts';
import { gridsOver } from './grids.ts';
import { currentVersions, hasIncomingRow, pairName } from './versions.ts';

const MAX_SHARED_PAIRS = 32;

interface OutgoingRow {
  source_id: string;
  target_id: string;
  stamp: number;
  segment: number;
}

/** Keeps the removals that `listOutgoing` has swept. They are still needed to overrule an older import or replay. */
export interface RemovalArchive {
  add(removals: readonly Edge[]): Promise<void>;
  find(pairs: readonly Pair[]): Promise<Edge[]>;
}

const isFlagRow = (row: OutgoingRow): boolean => row.target_id === ARCHIVE_FLAG_ID;
const toEdges = (rows: OutgoingRow[], sourceId?: string): Edge[] =>
  rows
    .filter((row) => !isFlagRow(row))
    .map((row) => ({
      sourceId: sourceId ?? row.source_id,
      targetId: row.target_id,
      segment: row.segment,
      stamp: row.stamp,
    }));

/** Each pair keeps its newest row. Its older versions are under one range tombstone and at most one row tombstone. */
export function createCassandraOutgoingEdges(db: Cassandra, table: string, archive?: RemovalArchive): OutgoingEdges {
  const SELECT_EDGES = `SELECT source_id, target_id, stamp, segment FROM ${table}`;
  // Only a table with an archive has the column `is_removed`.
  const [flagColumn, flagMarker] = archive ? [', is_removed', ', ?'] : ['', ''];
  const INSERT_EDGE = `INSERT INTO ${table} (source_id, target_id, segment, stamp${flagColumn})
                       VALUES (?, ?, ?, ?${flagMarker}) USING TIMESTAMP ?`;

  const addOutgoing: OutgoingEdges['addOutgoing'] = (edges) =>
    writeWithCurrentTimestamp((nowMicros) =>
      db.runEach(
        INSERT_EDGE,
        edges.map((edge) => {
          const isRemoved = !hasIncomingRow(edge);
          // A removal must not be swept before the tombstone of the versions that it replaces.
          const timestamp = getWriteTimestamp(edge, nowMicros) + (isRemoved ? REMOVAL_MARGIN_MICROS : 0);
          const flag = archive ? [isRemoved || undefined] : [];
          return [edge.sourceId, edge.targetId, edge.segment, edge.stamp, ...flag, timestamp];
        }),
      ),
    );

  function deleteVersions(edge: Edge, includesOlder: boolean, marginMicros: number): Promise<void> {
    const { sourceId, targetId, stamp, segment } = edge;
    const versions = includesOlder ? '(stamp, segment) <= (?, ?)' : 'stamp = ? AND segment = ?';
    return db.write(`DELETE FROM ${table} USING TIMESTAMP ? WHERE source_id = ? AND target_id = ? AND ${versions}`, [
      getWriteTimestamp(edge, Date.now() * 1000) + marginMicros,
      sourceId,
      targetId,
      stamp,
      segment,
    ]);
  }

  const deleteBetween = (sourceId: string, lowId: string, highId: string, timestamp: number): Statement => ({
    query: `DELETE FROM ${table} USING TIMESTAMP ? WHERE source_id = ? AND target_id > ? AND target_id < ?`,
    params: [timestamp, sourceId, lowId, highId],
  });

  /** Sweeps the pairs that have only removals. */
  function sweepRemovals(sourceId: string, rows: (OutgoingRow & MaybeDeadRow)[], timestamp: number): Promise<void> {
    if (!archive) return Promise.resolve();
    const versionsByTarget = [...Map.groupBy(rows, (row) => row.target_id)];
    return sweepDeadRows(
      db,
      versionsByTarget,
      {
        // A removal without the column was written at its stamp.
        getRemovalTime: ([, versions]) =>
          versions.every((row) => row.segment === REMOVED)
            ? Math.max(...versions.map((row) => row.removed_at?.toNumber() ?? row.stamp))
            : undefined,
        deleteBetween: ([lowId], [highId]) => deleteBetween(sourceId, lowId, highId, timestamp),
        async beforeSweep(deadPairs) {
          await archive.add(toEdges(flatten(deadPairs.map(([, versions]) => versions)), sourceId));
          await addOutgoing([{ sourceId, targetId: ARCHIVE_FLAG_ID, stamp: 0, segment: REMOVED }]);
        },
      },
      timestamp,
    );
  }

  async function readPairs(pairs: readonly Pair[]): Promise<OutgoingRow[]> {
    const reads = gridsOver(pairs).map(({ sourceIds, targetIds }) =>
      db.run<OutgoingRow>(`${SELECT_EDGES} WHERE source_id IN ? AND target_id IN ?`, [
        [...sourceIds],
        archive ? [...targetIds, ARCHIVE_FLAG_ID] : [...targetIds],
      ]),
    );
    return flatten(await Promise.all(reads));
  }

  /** Each call also gets the rows of the others. */
  const readPairsTogether = createBatcher<readonly Pair[], OutgoingRow[]>(
    async (calls) => Array(calls.length).fill(await readPairs(flatten(calls))),
    { maxSize: MAX_SHARED_PAIRS, isolatesFailures: true },
  );

  return {
    addOutgoing,
    removeOutgoing: (edge, includesOlder) => deleteVersions(edge, includesOlder, REMOVAL_MARGIN_MICROS),
    /** The pair's tombstones would have no row beside them, so the gap is merged with those of earlier erasures. */
    async erasePair(edge) {
      const { sourceId, targetId } = edge;
      const timestamp = getSweepTimestamp();
      const findNeighbor = async (condition: string): Promise<string | undefined> => {
        const query = `SELECT target_id FROM ${table} WHERE source_id = ? AND target_id ${condition} LIMIT 1`;
        return (await db.run<OutgoingRow>(query, [sourceId, targetId]))[0]?.target_id;
      };
      await deleteVersions(edge, true, ERASURE_MARGIN_MICROS);
      // Inclusive, so that a newer version of the pair bounds the gap.
      const [lowId, highId] = await Promise.all([findNeighbor('< ? ORDER BY target_id DESC'), findNeighbor('>= ?')]);
      await db.runUnlogged([deleteBetween(sourceId, lowId ?? '', highId ?? ARCHIVE_FLAG_ID, timestamp)]);
    },
    eraseOutgoing: (sourceId) =>
      db.write(`DELETE FROM ${table} USING TIMESTAMP ? WHERE source_id = ?`, [FINAL_STAMP, sourceId]),
    async listOutgoing(sourceId) {
      const timestamp = getSweepTimestamp();
      const [rows = []] = await db.lookUp<OutgoingRow & MaybeDeadRow>(
        `SELECT source_id, target_id, stamp, segment, writetime(is_removed) AS removed_at FROM ${table} WHERE source_id IN ?`,
        [sourceId],
      );
      const current = [...currentVersions(toEdges(rows, sourceId), (edge) => edge.targetId).values()];
      const edges = current.filter(hasIncomingRow);
      if (current.length - edges.length >= MIN_SWEPT_ROWS) await sweepRemovals(sourceId, rows, timestamp);
      return edges;
    },
    async countOutgoingRows(sourceId) {
      const [row] = await db.run<{ count: Int64 }>(`SELECT count(*) FROM ${table} WHERE source_id = ?`, [sourceId]);
      return row?.count.toNumber() ?? 0;
    },
    async lastOutgoing(sourceId, limit) {
      const query = `SELECT target_id, stamp, segment FROM ${table} WHERE source_id = ? ORDER BY target_id DESC LIMIT ?`;
      return toEdges(await db.run<OutgoingRow>(query, [sourceId, limit]), sourceId);
    },
    scanOutgoing: (sourceId) =>
      mapSection(
        sourceId === undefined
          ? db.scan<OutgoingRow>(SELECT_EDGES, [])
          : db.scan<OutgoingRow>(`${SELECT_EDGES} WHERE source_id = ?`, [sourceId]),
        (rows) => toEdges(rows),
      ),
    async versions(pairs) {
      const requestedNames = new Set(pairs.map(pairName));
      // A large call gains nothing from sharing, and would delay the small ones.
      const rows = await (pairs.length > MAX_SHARED_PAIRS ? readPairs(pairs) : readPairsTogether(pairs));
      const edges = toEdges(rows).filter((edge) => requestedNames.has(pairName(edge)));
      const archivedSources = new Set(rows.filter(isFlagRow).map((row) => row.source_id));
      if (!archive || archivedSources.size === 0) return edges;
      const current = currentVersions(edges);
      const archived = await archive.find(pairs.filter(({ sourceId }) => archivedSources.has(sourceId)));
      return [...edges, ...archived.filter((edge) => edge.stamp > (current.get(pairName(edge))?.stamp ?? 0))];
    },
  };
}
