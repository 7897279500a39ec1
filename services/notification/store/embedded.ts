import type { Background } from '../../platform/background.ts';
import type { Sqlite } from '../../platform/sqlite.ts';
import { KEPT_MS, type NotificationStore } from './notification-store.ts';

const USER_TABLES = ['notifications', 'notification_marks'];
const EXPIRING_TABLES = [...USER_TABLES, 'evicted_actions'];
const EXPIRY_INTERVAL_MS = 10_000;
const ROWS_AN_EXPIRY = 2000;

export function createEmbeddedNotificationStore(db: Sqlite, background: Background): NotificationStore {
  const deleteWhere = (tables: string[], condition: (table: string) => string, value: string | number): Promise<void> =>
    db.write(() => {
      for (const table of tables) db.run(`DELETE FROM ${table} WHERE ${condition(table)}`, value);
    });
  background.repeat('expiring notifications', EXPIRY_INTERVAL_MS, () =>
    deleteWhere(
      EXPIRING_TABLES,
      (table) => `rowid IN (SELECT rowid FROM ${table} WHERE stored_at < ? LIMIT ${ROWS_AN_EXPIRY})`,
      Date.now() - KEPT_MS,
    ),
  );
  return {
    groupsOf: async (userIds) =>
      new Map(
        userIds.flatMap((userId) =>
          db
            .rows<[number, Buffer]>('SELECT position, record FROM notifications WHERE user_id = ?', userId)
            .map(([position, record]) => [userId, { position, record }] as const),
        ),
      ),
    putGroups: (byUser) =>
      db.writeEach(
        `INSERT INTO notifications VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET position = ?2, stored_at = ?3, record = ?4 WHERE position < ?2`,
        [...byUser].map(([userId, { position, record }]) => [userId, position, Date.now(), record]),
      ),
    marks: async (userId, names) =>
      new Map(
        names.flatMap((name) =>
          db
            .rows<[number]>('SELECT position FROM notification_marks WHERE user_id = ? AND name = ?', userId, name)
            .map(([position]) => [name, position] as const),
        ),
      ),
    raiseMarks: (userId, names, position) =>
      db.writeEach(
        `INSERT INTO notification_marks VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET position = ?3, stored_at = ?4 WHERE position < ?3`,
        names.map((name) => [userId, name, position, Date.now()]),
      ),
    addEvictedActions: (ids) =>
      db.writeEach(
        'INSERT OR REPLACE INTO evicted_actions VALUES (?, ?)',
        ids.map((id) => [id, Date.now()]),
      ),
    hasEvictedAction: async (ids) =>
      ids.some((id) => db.rows('SELECT 1 FROM evicted_actions WHERE id = ?', id).length > 0),
    eraseUser: (userId) => deleteWhere(USER_TABLES, () => 'user_id = ?', userId),
  };
}
