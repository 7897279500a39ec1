import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { PostEditSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { keyBytes, keyFrom } from '../../model/key.ts';
import { mergeSlices, type Slice, sliceOf } from '../../model/slice.ts';
import { mapSection } from '../../platform/sections.ts';
import type { Sqlite } from '../../platform/sqlite.ts';
import { type Claim, EDITED_SCAN_ROW_COUNT, POSTS_A_STEP, type PostStore } from './post-store.ts';

const IS_NOT_ERASED = 'NOT EXISTS (SELECT 1 FROM posts WHERE key = ?2 AND length(record) = 0)';

export function createEmbeddedPostStore(db: Sqlite): PostStore {
  const claimOf = (postId: string): Claim | undefined => {
    const [row] = db.rows<[Buffer, Buffer]>('SELECT author_id, key FROM post_ids WHERE post_id = ?', postId);
    return row && { authorId: row[0].toString(), key: keyFrom(row[1]) };
  };
  return {
    put: (key, record) => db.write(() => db.run('INSERT OR IGNORE INTO posts VALUES (?, ?)', keyBytes(key), record)),
    shrink: (key, record) =>
      db.write(() =>
        db.run('UPDATE posts SET record = ?2 WHERE key = ?1 AND length(record) > length(?2)', keyBytes(key), record),
      ),
    edit: (key, edits) =>
      db.write(() => {
        for (const edit of edits) {
          db.run(
            `INSERT INTO post_edits SELECT ?2, ?1, ?3, ?4 WHERE ${IS_NOT_ERASED}
             ON CONFLICT DO UPDATE SET stamp = ?3, edit = ?4 WHERE stamp < ?3`,
            ...[edit.part, keyBytes(key), edit.stamp, toBinary(PostEditSchema, edit)],
          );
        }
      }),
    get: async (keys) =>
      keys.map((key) => {
        const query = 'SELECT record, edit FROM posts LEFT JOIN post_edits USING (key) WHERE key = ?';
        const rows = db.rows<[Buffer, Buffer | null]>(query, keyBytes(key));
        const record = rows[0]?.[0];
        if (!record?.length) return undefined;
        return { record, edits: rows.flatMap(([, edit]) => (edit ? [fromBinary(PostEditSchema, edit)] : [])) };
      }),
    scanKeys: () =>
      mapSection(db.scan<[Buffer]>('posts', ['key'], [], undefined, POSTS_A_STEP), (rows) =>
        rows.map(([key]) => keyFrom(key)),
      ),
    async scanEditedKeys(position) {
      const query = 'SELECT rowid, key FROM post_edits WHERE rowid > ? ORDER BY rowid LIMIT ?';
      const rows = db.rows<[number, Buffer]>(query, position, EDITED_SCAN_ROW_COUNT);
      return { keys: rows.map(([, key]) => keyFrom(key)), nextPosition: rows[EDITED_SCAN_ROW_COUNT - 1]?.[0] };
    },
    erase: (authorId, key) =>
      db.write(() => {
        db.run("INSERT OR REPLACE INTO posts VALUES (?, x'')", keyBytes(key));
        db.run('DELETE FROM post_edits WHERE key = ?', keyBytes(key));
        db.run('DELETE FROM outboxes WHERE user_id = ? AND key = ?', authorId, keyBytes(key));
      }),

    claimId: (postId, { authorId, key }) =>
      db.write(() => {
        db.run('INSERT OR IGNORE INTO post_ids VALUES (?, ?, ?)', postId, authorId, keyBytes(key));
        return claimOf(postId) as Claim;
      }),
    releaseId: (postId, key) =>
      db.writeEach('DELETE FROM post_ids WHERE post_id = ? AND key = ?', [[postId, keyBytes(key)]]),
    markIdDeleted: (postId, userId) =>
      db.write(() => db.run('INSERT OR IGNORE INTO deleted_post_ids VALUES (?, ?)', postId, userId)),
    lookUpIds: async (postIds) =>
      postIds.map((postId) => ({
        claim: claimOf(postId),
        deletedBy: db
          .rows<[Buffer]>('SELECT deleted_by FROM deleted_post_ids WHERE post_id = ?', postId)
          .map(([userId]) => userId.toString()),
      })),
    scanDeletionMarkers: (userId) =>
      mapSection(db.scan<[Buffer, Buffer]>('deleted_post_ids', ['deleted_by', 'post_id'], [], userId), (rows) =>
        rows.map(([deletedBy, postId]) => ({ postId: postId.toString(), userId: deletedBy.toString() })),
      ),

    addToOutbox: (authorId, key) =>
      db.write(() =>
        db.run(`INSERT OR IGNORE INTO outboxes SELECT ?1, ?2 WHERE ${IS_NOT_ERASED}`, authorId, keyBytes(key)),
      ),
    isInOutbox: async (authorId, key) =>
      db.rows('SELECT 1 FROM outboxes WHERE user_id = ? AND key = ?', authorId, keyBytes(key)).length > 0,
    async readOutboxes(authorIds, range) {
      let merged: Slice = { keys: [], floor: range.floor };
      for (const authorId of authorIds) {
        const rest = { ...range, floor: merged.floor };
        const rows = db.rows<[Buffer]>(
          'SELECT key FROM outboxes WHERE user_id = ? AND key < ? AND key >= ? ORDER BY key DESC LIMIT ?',
          authorId,
          keyBytes(rest.before),
          keyBytes(rest.floor),
          rest.limit,
        );
        const keys = rows.map(([key]) => keyFrom(key));
        merged = mergeSlices([merged, sliceOf(keys, rest)], range);
      }
      return merged;
    },
  };
}
