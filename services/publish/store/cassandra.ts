import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { LRUCache } from 'lru-cache';
import { PostEditSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Key, keyBytes, keyFrom, MAX_KEY, timeOf } from '../../model/key.ts';
import { asBuffer, NO_BYTES } from '../../platform/bytes.ts';
import { type Cassandra, FINAL_STAMP } from '../../platform/cassandra.ts';
import { REMOVAL_MARGIN_MICROS, writeWithCurrentTimestamp } from '../../platform/cassandra-dead-rows.ts';
import { mapSection } from '../../platform/sections.ts';
import { bucketOf, readOutboxes } from './cassandra-outboxes.ts';
import { EDITED_SCAN_ROW_COUNT, POSTS_A_STEP, type PostStore } from './post-store.ts';

/** Stamps come from the key, so a repeat, however late, is the same write. */
const stampOf = (key: Key): number => timeOf(key) * 1000;

/** Above the length of any record. */
const MAX_RECORD_BYTES = 2 ** 31;
/** A scan position is the top 52 bits of a partition token, made unsigned, so that it fits a number. */
const TOKEN_SHIFT = 12n;
const MIN_TOKEN = -(2n ** 63n);

interface PostRow {
  key: Buffer;
  record: Buffer | null;
  edits: Record<number, Buffer> | null;
}

interface IdRow {
  post_id: string;
  deleted_by: string;
  author_id: string;
  key: Buffer;
}

export function createCassandraPostStore(db: Cassandra): PostStore {
  const { cold } = db;
  /** By author, a bucket that `outbox_buckets` has. Its rows are never deleted. */
  const listedBuckets = new LRUCache<string, number>({ max: 100_000 });
  const writeRecord = (key: Key, record: Buffer, timestamp: number): Promise<void> =>
    db.write('UPDATE posts USING TIMESTAMP ? SET record = ? WHERE key = ?', [timestamp, record, keyBytes(key)]);
  return {
    put: (key, record) => writeRecord(key, record, stampOf(key)),
    // The shorter the record, the higher its timestamp.
    shrink: (key, record) => writeRecord(key, record, stampOf(key) + MAX_RECORD_BYTES - record.length),
    // A batch within one partition is atomic.
    edit: (key, edits) =>
      db.runUnlogged(
        edits.map((edit) => ({
          query: 'UPDATE posts USING TIMESTAMP ? SET edits[?] = ? WHERE key = ?',
          params: [edit.stamp, edit.part, asBuffer(toBinary(PostEditSchema, edit)), keyBytes(key)],
        })),
      ),
    async get(keys) {
      const found = await db.lookUp<PostRow>('SELECT key, record, edits FROM posts WHERE key IN ?', keys.map(keyBytes));
      return found.map(([row]) => {
        const { record, edits } = row ?? {};
        if (!record?.length) return undefined;
        return { record, edits: Object.values(edits ?? {}).map((edit) => fromBinary(PostEditSchema, edit)) };
      });
    },
    scanKeys: () =>
      mapSection(db.scan<PostRow>('SELECT key FROM posts', [], POSTS_A_STEP), (rows) =>
        rows.map(({ key }) => keyFrom(key)),
      ),
    async scanEditedKeys(position) {
      const rows = await cold.run<Omit<PostRow, 'record'> & { partition_token: object }>(
        'SELECT token(key) AS partition_token, key, edits FROM posts WHERE token(key) >= ? LIMIT ?',
        [String((BigInt(position) << TOKEN_SHIFT) + MIN_TOKEN), EDITED_SCAN_ROW_COUNT],
      );
      const lastRow = rows[EDITED_SCAN_ROW_COUNT - 1];
      return {
        keys: rows.flatMap(({ key, edits }) => (edits ? [keyFrom(key)] : [])),
        nextPosition: lastRow && Number((BigInt(String(lastRow.partition_token)) - MIN_TOKEN) >> TOKEN_SHIFT),
      };
    },
    async erase(authorId, key) {
      const blank = 'UPDATE posts USING TIMESTAMP ? SET record = ?, edits = null WHERE key = ?';
      await db.write(blank, [FINAL_STAMP, NO_BYTES, keyBytes(key)]);
      await db.write(
        'UPDATE outboxes USING TIMESTAMP ? SET is_removed = true WHERE user_id = ? AND bucket = ? AND key = ?',
        [Date.now() * 1000 + REMOVAL_MARGIN_MICROS, authorId, bucketOf(key), keyBytes(key)],
      );
    },

    async claimId(postId, claim) {
      const [found] = await db.run<Partial<IdRow>>(
        "INSERT INTO post_ids (post_id, deleted_by, author_id, key) VALUES (?, '', ?, ?) IF NOT EXISTS",
        [postId, claim.authorId, keyBytes(claim.key)],
      );
      return found?.key ? { authorId: found.author_id as string, key: keyFrom(found.key) } : claim;
    },
    async releaseId(postId, key) {
      await db.run("DELETE FROM post_ids WHERE post_id = ? AND deleted_by = '' IF key = ?", [postId, keyBytes(key)]);
    },
    async markIdDeleted(postId, userId) {
      await db.write('INSERT INTO post_ids (post_id, deleted_by) VALUES (?, ?)', [postId, userId]);
    },
    async lookUpIds(postIds) {
      const query = 'SELECT post_id, deleted_by, author_id, key FROM post_ids WHERE post_id IN ?';
      return (await db.lookUp<IdRow>(query, postIds)).map((rows) => {
        const claim = rows.find((row) => !row.deleted_by);
        return {
          claim: claim && { authorId: claim.author_id, key: keyFrom(claim.key) },
          deletedBy: rows.filter((row) => row !== claim).map((row) => row.deleted_by),
        };
      });
    },
    scanDeletionMarkers(userId) {
      const query = 'SELECT post_id, deleted_by FROM post_ids';
      return mapSection(
        userId === undefined ? db.scan<IdRow>(query, []) : db.scan<IdRow>(`${query} WHERE deleted_by = ?`, [userId]),
        (rows) => rows.filter((row) => row.deleted_by).map((row) => ({ postId: row.post_id, userId: row.deleted_by })),
      );
    },

    async addToOutbox(authorId, key) {
      const bucket = bucketOf(key);
      await writeWithCurrentTimestamp((nowMicros) => {
        const row = {
          query: 'INSERT INTO outboxes (user_id, bucket, key) VALUES (?, ?, ?) USING TIMESTAMP ?',
          params: [authorId, bucket, keyBytes(key), nowMicros],
        };
        const bucketRow = {
          query: 'INSERT INTO outbox_buckets (user_id, bucket) VALUES (?, ?)',
          params: [authorId, bucket],
        };
        return db.runUnlogged(listedBuckets.get(authorId) === bucket ? [row] : [row, bucketRow]);
      });
      listedBuckets.set(authorId, bucket);
    },
    async isInOutbox(authorId, key) {
      const query = 'SELECT is_removed FROM outboxes WHERE user_id = ? AND bucket = ? AND key = ?';
      const [row] = await db.run<{ is_removed: boolean | null }>(query, [authorId, bucketOf(key), keyBytes(key)]);
      return row !== undefined && !row.is_removed;
    },
    // A single head is what a warm read may be waiting for.
    readOutboxes: (authorIds, range) =>
      readOutboxes(authorIds.length === 1 && range.before === MAX_KEY ? db : cold, authorIds, range),
  };
}
