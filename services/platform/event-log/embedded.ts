import type { Background } from '../background.ts';
import type { Sqlite } from '../sqlite.ts';
import type { EventLog } from './event-log.ts';

const EXPIRY_INTERVAL_MS = 1000;
const ROWS_AN_EXPIRY = 5000;

export function createEmbeddedEventLog(db: Sqlite, keptMs: number, background: Background): EventLog {
  background.repeat('expiring events', EXPIRY_INTERVAL_MS, async () => {
    const before = Date.now() - keptMs;
    const [[first, storedAt] = []] = db.rows<[number, number]>('SELECT number, stored_at FROM event_log LIMIT 1');
    if (first === undefined || (storedAt as number) >= before) return;
    await db.writeEach('DELETE FROM event_log WHERE number < ? AND stored_at < ?', [[first + ROWS_AN_EXPIRY, before]]);
  });
  return {
    append: (bytes) => db.writeEach('INSERT INTO event_log (stored_at, bytes) VALUES (?, ?)', [[Date.now(), bytes]]),
    end: async () => db.rows<[number]>("SELECT seq FROM sqlite_sequence WHERE name = 'event_log'")[0]?.[0] ?? 0,
    readAfter: async (after, limit) =>
      db
        .rows<[number, Buffer]>('SELECT number, bytes FROM event_log WHERE number > ? ORDER BY 1 LIMIT ?', after, limit)
        .map(([number, bytes]) => ({ number, bytes })),
  };
}
