import { create } from '@bufbuild/protobuf';
import { type MarkRecord, MarkRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Cassandra, FINAL_STAMP } from '../../platform/cassandra.ts';
import { flatten, inChunks } from '../../platform/collections.ts';
import type { RemovalArchive } from '../../platform/edges/cassandra-outgoing.ts';
import { type Edge, type Pair, REMOVED } from '../../platform/edges/edge-store.ts';
import { mapSection, type Section } from '../../platform/sections.ts';
import { getCollectionKey, type MarkName, markName } from './graph-store.ts';

/** Stored in `kind`, where no MarkKind has this value. */
const UNFOLLOW_KIND = 0;
const NAMES_PER_QUERY = 100;
const SELECT_REMOVALS = 'SELECT user_id, kind, list_id, name, stamp FROM removals';

interface RemovalRow {
  user_id: string;
  kind: number;
  list_id: string | null;
  name: string;
  stamp: number;
}

/** Unfollows and cleared marks that were swept from the partitions that reads scan. Only an export scans this table. */
export interface GraphArchive {
  follows: RemovalArchive;
  addMarks(clearedMarks: readonly (MarkName & { stamp: number })[]): Promise<void>;
  findMarks(names: readonly MarkName[]): Promise<MarkRecord[]>;
  scan(userId: string | undefined): Section<MarkRecord | Edge>;
  erase(userId: string): Promise<void>;
}

const toMark = ({ user_id, kind, list_id, name, stamp }: RemovalRow): MarkRecord =>
  create(MarkRecordSchema, { userId: user_id, kind, listId: list_id ?? '', name, stamp });
const toUnfollow = ({ userId, name, stamp }: MarkRecord): Edge => ({
  sourceId: userId,
  targetId: name,
  stamp,
  segment: REMOVED,
});
const toMarkName = ({ sourceId, targetId }: Pair): MarkName => markName(sourceId, UNFOLLOW_KIND, targetId);

export function createGraphArchive(db: Cassandra): GraphArchive {
  const addMarks: GraphArchive['addMarks'] = (marks) =>
    db.runEach(
      'INSERT INTO removals (user_id, kind, list_id, name, stamp) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?',
      marks.map(({ userId, kind, listId, name, stamp }) => [userId, kind, listId, name, stamp, stamp]),
    );
  const findMarks: GraphArchive['findMarks'] = async (names) => {
    const collections = Map.groupBy(names, getCollectionKey);
    const reads = [...collections].map(([key, members]) =>
      inChunks(members, NAMES_PER_QUERY, (chunk) =>
        db.run<RemovalRow>(`${SELECT_REMOVALS} WHERE user_id = ? AND kind = ? AND list_id = ? AND name IN ?`, [
          ...JSON.parse(key),
          chunk.map(({ name }) => name),
        ]),
      ),
    );
    return flatten(await Promise.all(reads)).map(toMark);
  };
  return {
    addMarks,
    findMarks,
    follows: {
      add: (removals) => addMarks(removals.map((edge) => ({ ...toMarkName(edge), stamp: edge.stamp }))),
      find: async (pairs) => (await findMarks(pairs.map(toMarkName))).map(toUnfollow),
    },
    scan: (userId) =>
      mapSection<RemovalRow, MarkRecord | Edge>(
        userId === undefined ? db.scan(SELECT_REMOVALS, []) : db.scan(`${SELECT_REMOVALS} WHERE user_id = ?`, [userId]),
        (rows) => rows.map(toMark).map((mark) => (mark.kind === UNFOLLOW_KIND ? toUnfollow(mark) : mark)),
      ),
    erase: (userId) => db.write('DELETE FROM removals USING TIMESTAMP ? WHERE user_id = ?', [FINAL_STAMP, userId]),
  };
}
