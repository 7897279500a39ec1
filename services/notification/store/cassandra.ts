import { type Cassandra, FINAL_STAMP, type Int64 } from '../../platform/cassandra.ts';
import { flatten } from '../../platform/collections.ts';
import { ACTION_BUCKET_BYTES, KEPT_MS, type NotificationStore } from './notification-store.ts';

const VERSIONED = `USING TIMESTAMP ? AND TTL ${KEPT_MS / 1000}`;
const getBucket = (id: Buffer): Buffer => id.subarray(0, ACTION_BUCKET_BYTES);

export function createCassandraNotificationStore(db: Cassandra): NotificationStore {
  return {
    async groupsOf(userIds) {
      const found = await db.lookUp<{ user_id: string; record: Buffer; position: Int64 }>(
        'SELECT user_id, record, writetime(record) AS position FROM notifications WHERE user_id IN ?',
        userIds,
      );
      return new Map(
        flatten(found).map((row) => [row.user_id, { position: row.position.toNumber(), record: row.record }]),
      );
    },
    async putGroups(byUser) {
      const query = `INSERT INTO notifications (user_id, record) VALUES (?, ?) ${VERSIONED}`;
      await Promise.all(
        [...byUser].map(([userId, { record, position }]) => db.write(query, [userId, record, position])),
      );
    },
    async marks(userId, names) {
      const rows = await db.run<{ name: string; position: number }>(
        'SELECT name, position FROM notification_marks WHERE user_id = ? AND name IN ?',
        [userId, names],
      );
      return new Map(rows.map(({ name, position }) => [name, position]));
    },
    raiseMarks: (userId, names, position) =>
      db.runEach(
        `INSERT INTO notification_marks (user_id, name, position) VALUES (?, ?, ?) ${VERSIONED}`,
        names.map((name) => [userId, name, position, position]),
      ),
    addEvictedActions: (ids) =>
      db.runEach(
        `INSERT INTO evicted_actions (bucket, id) VALUES (?, ?) USING TTL ${KEPT_MS / 1000}`,
        ids.map((id) => [getBucket(id), id]),
      ),
    async hasEvictedAction(ids) {
      const query = 'SELECT id FROM evicted_actions WHERE bucket IN ? AND id IN ?';
      return (await db.runIn(query, ids.map(getBucket), [ids])).length > 0;
    },
    async eraseUser(userId) {
      await Promise.all(
        ['notifications', 'notification_marks'].map((table) =>
          db.run(`DELETE FROM ${table} USING TIMESTAMP ? WHERE user_id = ?`, [FINAL_STAMP, userId]),
        ),
      );
    },
  };
}
