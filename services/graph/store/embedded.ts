import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { type MarkRecord, MarkRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { createEmbeddedEdgeStore } from '../../platform/edges/embedded.ts';
import { joinSections, mapSection } from '../../platform/sections.ts';
import type { Sqlite, SqlValue } from '../../platform/sqlite.ts';
import {
  FOLLOW_TABLES,
  type GraphStore,
  isClearedMember,
  MarkKind,
  type MarkName,
  type MarkStore,
} from './graph-store.ts';

const OF_KIND = 'user_id = ? AND kind = ? AND list_id = ?';
const LISTED_MARKS = 'marks INDEXED BY marks_not_cleared WHERE is_cleared = 0';

const decode = (rows: unknown[][]): MarkRecord[] =>
  rows.map((row) => fromBinary(MarkRecordSchema, row.at(-1) as Buffer));

export function createEmbeddedGraphStore(db: Sqlite): GraphStore {
  const readListed = (where: string, ...params: SqlValue[]): MarkRecord[] =>
    decode(db.rows(`SELECT record FROM ${LISTED_MARKS} AND ${where}`, ...params)).filter(
      (mark) => !isClearedMember(mark),
    );
  const getMark = ({ userId, kind, listId, name }: MarkName): MarkRecord | undefined =>
    decode(db.rows(`SELECT record FROM marks WHERE ${OF_KIND} AND name = ?`, userId, kind, listId, name))[0];
  const marks: MarkStore = {
    put: (records) =>
      db.writeEach(
        `INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET stamp = ?5, record = ?6, is_cleared = ?7 WHERE stamp < ?5`,
        records.map((mark) => [
          ...[mark.userId, mark.kind, mark.listId, mark.name, mark.stamp],
          ...[toBinary(MarkRecordSchema, mark), Number(isClearedMember(mark))],
        ]),
      ),
    get: async (name) => getMark(name),
    getMany: async (names) => names.map(getMark),
    upTo: async (userIds, lastKind) =>
      userIds.flatMap((userId) => readListed('user_id = ? AND kind <= ?', userId, lastKind)),
    ofKinds: async (userIds, kinds) =>
      userIds.flatMap((userId) => readListed(`user_id = ? AND kind IN (${kinds})`, userId)),
    ofKind: async (userId, kind, listId) => readListed(OF_KIND, userId, kind, listId),
    count: async (userId, kind, listId) =>
      db.rows<[number]>(`SELECT count(*) FROM ${LISTED_MARKS} AND ${OF_KIND}`, userId, kind, listId)[0]?.[0] ?? 0,
    scan: (userId) => mapSection(db.scan('marks', ['user_id', 'kind', 'list_id', 'name'], ['record'], userId), decode),
    erase: (userId) =>
      db.write(() => db.run('DELETE FROM marks WHERE user_id = ? AND kind > ?', userId, MarkKind.erased)),
  };
  return { follows: createEmbeddedEdgeStore(db, FOLLOW_TABLES), marks, scanArchivedRemovals: () => joinSections() };
}
