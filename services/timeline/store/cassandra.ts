import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { keyBytes, keyFrom, newestFirst, timeOf } from '../../model/key.ts';
import { sliceOf } from '../../model/slice.ts';
import { DAY_MS } from '../../model/time.ts';
import { digestOf, NO_BYTES } from '../../platform/bytes.ts';
import { type Cassandra, FINAL_STAMP, type Int64 } from '../../platform/cassandra.ts';
import { inChunks } from '../../platform/collections.ts';
import { mapSection } from '../../platform/sections.ts';
import { stampAbove } from '../../platform/stamp.ts';
import { EXPIRY_MS, READER_PARTS, type TimelineStore } from './timeline-store.ts';

const BUCKET_MS = 7 * DAY_MS;
const USERS_A_WRITE = 100;
const CEILING_BYTES = 6;
const MARK_SHARDS = Array.from({ length: 16 }, (_, shard) => shard);

const bucketAt = (timeMs: number): number => Math.floor(timeMs / BUCKET_MS);
const markShardOf = (authorId: string): number => digestOf(authorId).readUInt8() % MARK_SHARDS.length;
const getTtlSeconds = (timeMs: number): number => Math.max(1, Math.ceil((timeMs + EXPIRY_MS - Date.now()) / 1000));
const encodeBasis = (basis: string): Buffer => Buffer.from(basis, 'latin1');

/** The buckets from `startMs` to `endMs`, but at most a day ahead, which allows for writers with fast clocks. */
function listBuckets(startMs: number, endMs: number): number[] {
  const [first, last] = [bucketAt(startMs), bucketAt(Math.min(endMs, Date.now() + DAY_MS))];
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

export function createCassandraTimelineStore(db: Cassandra): TimelineStore {
  const { cold } = db;
  /** One statement for many rows costs the driver and the server far less than a batch of them. */
  async function updateUsers(query: string, params: unknown[], userIds: readonly string[]): Promise<void> {
    if (userIds.length === 1) await db.write(query, [...params, userIds]);
    else await inChunks(userIds, USERS_A_WRITE, (chunk) => db.run(query, [...params, chunk]));
  }

  return {
    async addBlocks(blocks) {
      const query = 'UPDATE timeline_blocks USING TTL ? SET block = ? WHERE user_id = ? AND basis = ? AND floor = ?';
      const writes = blocks.map(({ userId, basis, floor, ceilingMs, keys }) => {
        const block = Buffer.allocUnsafe(CEILING_BYTES + keys.length);
        keys.copy(block, block.writeUIntBE(ceilingMs, 0, CEILING_BYTES));
        return cold.write(query, [getTtlSeconds(ceilingMs), block, userId, encodeBasis(basis), keyBytes(floor)]);
      });
      await Promise.all(writes);
    },
    async readBlocks(userId, basis, before, limit) {
      const rows = await cold.run<{ floor: Buffer; block: Buffer }>(
        'SELECT floor, block FROM timeline_blocks WHERE user_id = ? AND basis = ? AND floor < ? LIMIT ?',
        [userId, encodeBasis(basis), keyBytes(before), limit],
      );
      return rows.map(({ floor, block }) => ({
        ...{ userId, basis, floor: keyFrom(floor) },
        ceilingMs: block.readUIntBE(0, CEILING_BYTES),
        keys: block.subarray(CEILING_BYTES),
      }));
    },
    // On the client of `addBlocks`: each has its own timestamps, which order writes of one millisecond only within it.
    deleteBlocks: (userId, basis) =>
      basis === undefined
        ? cold.write('DELETE FROM timeline_blocks WHERE user_id = ?', [userId])
        : cold.write('DELETE FROM timeline_blocks WHERE user_id = ? AND basis = ?', [userId, encodeBasis(basis)]),
    addLateRows: (userIds, key) =>
      updateUsers(
        'UPDATE timelines USING TTL ? SET present = true WHERE bucket = ? AND key = ? AND user_id IN ?',
        [getTtlSeconds(timeOf(key)), bucketAt(timeOf(key)), keyBytes(key)],
        userIds,
      ),
    async readLateRows(userId, range) {
      const { before, floor, limit } = range;
      const rows = await cold.run<{ key: Buffer }>(
        'SELECT key FROM timelines WHERE user_id = ? AND bucket IN ? AND key < ? AND key >= ? PER PARTITION LIMIT ?',
        [userId, listBuckets(timeOf(floor), timeOf(before)), keyBytes(before), keyBytes(floor), limit],
      );
      const keys = rows.map(({ key }) => keyFrom(key)).sort(newestFirst);
      return sliceOf(keys.slice(0, limit), range);
    },
    async coverage(userId) {
      const [row] = await cold.run<{ coverage: Buffer }>('SELECT coverage FROM timeline_coverage WHERE user_id = ?', [
        userId,
      ]);
      return row?.coverage ?? NO_BYTES;
    },
    async setCoverage(userId, coverage) {
      await db.write('INSERT INTO timeline_coverage (user_id, coverage) VALUES (?, ?)', [userId, coverage]);
    },

    async getActiveTimes(userIds) {
      const query = 'SELECT user_id, active_at FROM readers WHERE user_id IN ?';
      return (await db.lookUp<{ active_at: number | null }>(query, userIds)).map(
        ([row]) => row?.active_at ?? undefined,
      );
    },
    scanReaders(part) {
      const tokenAt = (place: number): string =>
        String((2n ** 64n * BigInt(place)) / BigInt(READER_PARTS) - 2n ** 63n - BigInt(place > 0));
      const query = 'SELECT user_id, active_at FROM readers WHERE token(user_id) > ? AND token(user_id) <= ?';
      return mapSection(
        db.scan<{ user_id: string; active_at: number | null }>(query, [tokenAt(part), tokenAt(part + 1)]),
        (rows) => rows.map((row) => ({ userId: row.user_id, activeAt: row.active_at ?? 0 })),
      );
    },
    registerUsers: (userIds) =>
      db.runEach(
        'INSERT INTO readers (user_id) VALUES (?)',
        userIds.map((userId) => [userId]),
      ),
    setActiveAt: (userIds, timeMs) =>
      updateUsers('UPDATE readers SET active_at = ? WHERE user_id IN ?', [timeMs], userIds),

    async raisePullMark(authorId, timeMs) {
      await db.write('UPDATE pull_marks USING TIMESTAMP ? SET time = ? WHERE shard = ? AND author_id = ?', [
        timeMs * 1000,
        timeMs,
        markShardOf(authorId),
        authorId,
      ]);
    },
    async pullMarks() {
      const query = 'SELECT author_id, time FROM pull_marks WHERE shard IN ?';
      const rows = await db.runIn<{ author_id: string; time: number }>(query, MARK_SHARDS);
      return new Map(rows.map((row) => [row.author_id, row.time]));
    },

    async deliveryMode(authorId) {
      const query = 'SELECT author_id, mode FROM delivery_modes WHERE author_id IN ?';
      const [rows] = await db.lookUp<{ mode: DeliveryMode }>(query, [authorId]);
      return rows?.[0]?.mode ?? DeliveryMode.AUTO;
    },
    async setDeliveryMode(authorId, mode) {
      const query = 'SELECT writetime(mode) AS stamp FROM delivery_modes WHERE author_id = ?';
      const [old] = await db.run<{ stamp: Int64 }>(query, [authorId]);
      const stamp = stampAbove(old?.stamp.toNumber() ?? 0);
      await db.run('UPDATE delivery_modes USING TIMESTAMP ? SET mode = ? WHERE author_id = ?', [stamp, mode, authorId]);
    },

    async eraseUser(userId) {
      const erase = (table: string, where: string, ...params: unknown[]): Promise<unknown> =>
        db.run(`DELETE FROM ${table} USING TIMESTAMP ? WHERE ${where}`, [FINAL_STAMP, ...params]);
      const buckets = listBuckets(Date.now() - EXPIRY_MS - BUCKET_MS, Infinity);
      // Every process scans the pull marks, so only an author who has one may leave a tombstone there.
      const pullMark = ['shard = ? AND author_id = ?', markShardOf(userId), userId] as const;
      const pullMarks = await db.run(`SELECT time FROM pull_marks WHERE ${pullMark[0]}`, pullMark.slice(1));
      await Promise.all([
        erase('timelines', 'user_id = ? AND bucket IN ?', userId, buckets),
        erase('timeline_blocks', 'user_id = ?', userId),
        erase('timeline_coverage', 'user_id = ?', userId),
        erase('readers', 'user_id = ?', userId),
        pullMarks.length > 0 && erase('pull_marks', ...pullMark),
        erase('delivery_modes', 'author_id = ?', userId),
      ]);
    },
  };
}
