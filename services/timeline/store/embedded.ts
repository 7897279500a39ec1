import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { firstKeyAt, keyBytes, keyFrom } from '../../model/key.ts';
import { sliceOf } from '../../model/slice.ts';
import type { Background } from '../../platform/background.ts';
import { NO_BYTES } from '../../platform/bytes.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import type { Sqlite, SqlValue } from '../../platform/sqlite.ts';
import { EXPIRY_MS, READER_PARTS, type TimelineStore } from './timeline-store.ts';

const EXPIRY_INTERVAL_MS = 5000;
const READERS_AN_EXPIRY = 200;

export function createEmbeddedTimelineStore(db: Sqlite, background: Background): TimelineStore {
  expireRows(db, background);
  const forEachUser = (sql: string, userIds: readonly string[], value: SqlValue): Promise<void> =>
    db.writeEach(
      sql,
      userIds.map((userId) => [userId, value]),
    );
  return {
    // Only for a user with a `readers` row, so that a block that was taken just before an erasure is not stored.
    addBlocks: (blocks) =>
      db.writeEach(
        'INSERT OR REPLACE INTO timeline_blocks SELECT user_id, ?, ?, ?, ? FROM readers WHERE user_id = ?',
        blocks.map(({ userId, basis, floor, ceilingMs, keys }) => [basis, keyBytes(floor), ceilingMs, keys, userId]),
      ),
    async readBlocks(userId, basis, before, limit) {
      const rows = db.rows<[Buffer, number, Buffer]>(
        'SELECT floor, ceiling, keys FROM timeline_blocks WHERE user_id = ? AND basis = ? AND floor < ? ORDER BY floor DESC LIMIT ?',
        userId,
        basis,
        keyBytes(before),
        limit,
      );
      return rows.map(([floor, ceilingMs, keys]) => ({ userId, basis, floor: keyFrom(floor), ceilingMs, keys }));
    },
    deleteBlocks: (userId, basis) =>
      db.write(() =>
        basis === undefined
          ? db.run('DELETE FROM timeline_blocks WHERE user_id = ?', userId)
          : db.run('DELETE FROM timeline_blocks WHERE user_id = ? AND basis = ?', userId, basis),
      ),
    addLateRows: (userIds, key) => forEachUser('INSERT OR IGNORE INTO timelines VALUES (?, ?)', userIds, keyBytes(key)),
    async readLateRows(userId, range) {
      const rows = db.rows<[Buffer]>(
        'SELECT key FROM timelines WHERE user_id = ? AND key < ? AND key >= ? ORDER BY key DESC LIMIT ?',
        userId,
        keyBytes(range.before),
        keyBytes(range.floor),
        range.limit,
      );
      return sliceOf(
        rows.map(([key]) => keyFrom(key)),
        range,
      );
    },
    coverage: async (userId) =>
      db.rows<[Buffer]>('SELECT coverage FROM timeline_coverage WHERE user_id = ?', userId)[0]?.[0] ?? NO_BYTES,
    setCoverage: (userId, coverage) =>
      db.write(() => db.run('INSERT OR REPLACE INTO timeline_coverage VALUES (?, ?)', userId, coverage)),

    getActiveTimes: async (userIds) =>
      userIds.map(
        (userId) =>
          db.rows<[number]>('SELECT active_at FROM readers WHERE user_id = ? AND active_at > 0', userId)[0]?.[0],
      ),
    // By the id's first byte, which in UTF-8 is never 255.
    scanReaders: (part) => async (cursor) => {
      const byteAt = (place: number): Buffer => Buffer.of(Math.min(255, (256 * place) / READER_PARTS));
      const rows = db.rows<[Buffer, number]>(
        'SELECT user_id, active_at FROM readers WHERE user_id >= ? AND user_id < ? ORDER BY 1 LIMIT ?',
        cursor.length > 0 ? cursor : byteAt(part),
        byteAt(part + 1),
        ROWS_A_STEP + 1,
      );
      const items = rows.slice(0, ROWS_A_STEP).map(([id, activeAt]) => ({ userId: id.toString(), activeAt }));
      return { items, cursor: rows[ROWS_A_STEP]?.[0] ?? NO_BYTES };
    },
    registerUsers: (userIds) =>
      forEachUser('INSERT OR IGNORE INTO readers (user_id, active_at) VALUES (?, ?)', userIds, 0),
    setActiveAt: (userIds, timeMs) =>
      forEachUser(
        'INSERT INTO readers (user_id, active_at) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET active_at = ?2',
        userIds,
        timeMs,
      ),

    raisePullMark: (authorId, timeMs) =>
      db.write(() =>
        db.run(
          'INSERT INTO pull_marks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET time = max(time, ?2)',
          authorId,
          timeMs,
        ),
      ),
    pullMarks: async () =>
      new Map(
        db.rows<[Buffer, number]>('SELECT author_id, time FROM pull_marks').map(([id, time]) => [id.toString(), time]),
      ),

    deliveryMode: async (authorId) =>
      db.rows<[DeliveryMode]>('SELECT mode FROM delivery_modes WHERE author_id = ?', authorId)[0]?.[0] ??
      DeliveryMode.AUTO,
    setDeliveryMode: (authorId, mode) =>
      db.write(() => db.run('INSERT OR REPLACE INTO delivery_modes VALUES (?, ?)', authorId, mode)),

    eraseUser: (userId) =>
      db.write(() => {
        for (const table of ['timelines', 'timeline_blocks', 'timeline_coverage', 'readers'])
          db.run(`DELETE FROM ${table} WHERE user_id = ?`, userId);
        for (const table of ['pull_marks', 'delivery_modes'])
          db.run(`DELETE FROM ${table} WHERE author_id = ?`, userId);
      }),
  };
}

/** SQLite has no TTL, so this goes round the readers a few at a time. */
function expireRows(db: Sqlite, background: Background): void {
  let after: Buffer = NO_BYTES;
  background.repeat('expiring timeline rows', EXPIRY_INTERVAL_MS, async () => {
    const readers = db.rows<[Buffer]>(
      'SELECT user_id FROM readers WHERE user_id > ? ORDER BY 1 LIMIT ?',
      after,
      READERS_AN_EXPIRY,
    );
    after = readers[READERS_AN_EXPIRY - 1]?.[0] ?? NO_BYTES;
    const expiredMs = Date.now() - EXPIRY_MS;
    const expired = keyBytes(firstKeyAt(expiredMs));
    await db.write(() => {
      for (const [userId] of readers) {
        db.run('DELETE FROM timelines WHERE user_id = ? AND key < ?', userId, expired);
        db.run(
          'DELETE FROM timeline_blocks WHERE user_id = ? AND floor < ? AND ceiling < ?',
          userId,
          expired,
          expiredMs,
        );
      }
    });
  });
}
