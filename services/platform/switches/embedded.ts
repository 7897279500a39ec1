import type { Sqlite } from '../sqlite.ts';
import type { Switches } from './switches.ts';

export function createEmbeddedSwitches(db: Sqlite): Switches {
  return {
    get: async (scope, name) =>
      db.rows<[number]>('SELECT value FROM switches WHERE scope = ? AND name = ?', scope, name)[0]?.[0] ?? 0,
    set: (scope, name, value) =>
      db.write(() => {
        if (value === 0) db.run('DELETE FROM switches WHERE scope = ? AND name = ?', scope, name);
        else db.run('INSERT OR REPLACE INTO switches VALUES (?, ?, ?)', scope, name, value);
      }),
    raise: (scope, name, value) =>
      db.writeEach('INSERT INTO switches VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = max(value, ?3)', [
        [scope, name, value],
      ]),
    async list(scope) {
      const rows = db.rows<[Buffer, number]>('SELECT name, value FROM switches WHERE scope = ?', scope);
      return new Map(rows.map(([name, value]) => [name.toString(), value]));
    },
  };
}
