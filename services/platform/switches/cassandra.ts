import type { Cassandra, Int64 } from '../cassandra.ts';
import { stampAbove } from '../stamp.ts';
import type { Switches } from './switches.ts';

/**
 * A zero stays this long, so that its stamp is there for the next writer to exceed. It is above the table's
 * `gc_grace_seconds`, so that an expired zero is purgeable at once and never counts as a tombstone.
 */
const ZERO_TTL_SECONDS = 10 * 86_400 + 3600;
/** Above every clock, so that `raise` replaces a value that `set` wrote. */
const RAISED_TIMESTAMP_BASE = 2 ** 52;

export function createCassandraSwitches(db: Cassandra): Switches {
  const read = async (scope: string, name: string): Promise<{ value: number; stamp: Int64 } | undefined> => {
    const query = 'SELECT value, writetime(value) AS stamp FROM switches WHERE scope = ? AND name = ?';
    return (await db.run<{ value: number; stamp: Int64 }>(query, [scope, name]))[0];
  };
  return {
    get: async (scope, name) => (await read(scope, name))?.value ?? 0,
    async set(scope, name, value) {
      const stamp = stampAbove((await read(scope, name))?.stamp.toNumber() ?? 0);
      await db.run('UPDATE switches USING TIMESTAMP ? AND TTL ? SET value = ? WHERE scope = ? AND name = ?', [
        stamp,
        value === 0 ? ZERO_TTL_SECONDS : 0,
        value,
        scope,
        name,
      ]);
    },
    raise: (scope, name, value) =>
      db.write('UPDATE switches USING TIMESTAMP ? SET value = ? WHERE scope = ? AND name = ?', [
        RAISED_TIMESTAMP_BASE + value,
        value,
        scope,
        name,
      ]),
    async list(scope) {
      const query = 'SELECT name, value FROM switches WHERE scope = ?';
      const rows = await db.run<{ name: string; value: number }>(query, [scope]);
      return new Map(rows.filter(({ value }) => value !== 0).map(({ name, value }) => [name, value]));
    },
  };
}
