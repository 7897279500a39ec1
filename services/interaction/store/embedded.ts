import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { CommentRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { keyBytes } from '../../model/key.ts';
import { REACTION_KINDS } from '../../model/reaction-kinds.ts';
import { createEmbeddedEdgeStore } from '../../platform/edges/embedded.ts';
import type { Sqlite } from '../../platform/sqlite.ts';
import {
  type BackfillStore,
  type CommentStore,
  type ExclusionStore,
  type InteractionStore,
  REACTION_TABLES,
} from './interaction-store.ts';

export function createEmbeddedInteractionStore(db: Sqlite): InteractionStore {
  const comments: CommentStore = {
    put(comment) {
      const sql = `INSERT OR ${comment.text === '' ? 'REPLACE' : 'IGNORE'} INTO comments VALUES (?, ?)`;
      return db.write(() => db.run(sql, comment.id, toBinary(CommentRecordSchema, comment)));
    },
    anonymize: (comment) => comments.put({ ...comment, userId: '', text: '' }),
    get: async (ids) =>
      ids.map((id) => {
        const [row] = db.rows<[Buffer]>('SELECT record FROM comments WHERE id = ?', id);
        return row && fromBinary(CommentRecordSchema, row[0]);
      }),
    remove: (id) => db.write(() => db.run('DELETE FROM comments WHERE id = ?', id)),
  };
  const backfill: BackfillStore = {
    getCursor: async () => db.rows<[Buffer]>('SELECT cursor FROM reaction_backfill')[0]?.[0],
    putCursor: (cursor) => db.writeEach('INSERT OR REPLACE INTO reaction_backfill VALUES (0, ?)', [[cursor]]),
  };
  return {
    reactions: createEmbeddedEdgeStore(db, REACTION_TABLES),
    comments,
    exclusions: createEmbeddedExclusionStore(db),
    backfill,
  };
}

function createEmbeddedExclusionStore(db: Sqlite): ExclusionStore {
  return {
    async getVersions(keys) {
      const query = 'SELECT version FROM excluded_reactions WHERE post = ? AND id = ?';
      return keys.map(({ post, id }) => db.rows<[number]>(query, keyBytes(post), id)[0]?.[0] ?? 0);
    },
    putVersions: (rows) =>
      db.writeEach(
        'INSERT INTO excluded_reactions VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET version = ?4 WHERE version < ?4',
        rows.map(({ post, id, kindIndex, version }) => [keyBytes(post), id, kindIndex, version]),
      ),
    getCounts: async (posts) =>
      posts.map((post) => {
        const query = 'SELECT kind, sum(version % 2) FROM excluded_reactions WHERE post = ? GROUP BY kind';
        const counts = new Map(db.rows<[number, number]>(query, keyBytes(post)));
        return REACTION_KINDS.map((_, kindIndex) => counts.get(kindIndex) ?? 0);
      }),
    removePost: (post) => db.write(() => db.run('DELETE FROM excluded_reactions WHERE post = ?', keyBytes(post))),
  };
}
