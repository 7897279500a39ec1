import { randomUUID } from 'node:crypto';
import { createBatcher } from '../batcher.ts';
import type { Redis } from '../redis/redis.ts';
import { isSlotMigrating } from '../redis/router.ts';
import type { ChangeLog } from './change-log.ts';

const ENTRIES_PER_APPEND = 64;

const lua = (name: string): URL[] => ['log', name].map((file) => new URL(`./lua/${file}.lua`, import.meta.url));

/** One string, so that eviction cannot take a part of it. Offsets count bytes. */
export function createRedisChangeLog(redis: Redis): ChangeLog {
  const keys = [redis.key('log', 'changes')];
  const append = redis.script<null>(lua('append'), 'allow-oom');
  const fetch = redis.script<[logId: Buffer, end: number, entries?: Buffer]>(lua('fetch'), 'allow-oom');
  async function appendFrames(frames: Buffer[]): Promise<never[]> {
    await append(keys, [randomUUID(), Buffer.concat(frames)]).catch((error: unknown) => {
      if (!isSlotMigrating(error)) throw error;
      // Readers must not continue past a missing entry. Deleting the log gives each a gap, which empties its caches.
      return redis.delete(keys);
    });
    return [];
  }
  const appendFrame = createBatcher<Buffer, void>(appendFrames, { maxSize: ENTRIES_PER_APPEND });
  return {
    append(entry) {
      const framed = Buffer.allocUnsafe(2 + entry.length);
      framed.set(entry, framed.writeUInt16BE(entry.length));
      return appendFrame(framed);
    },
    async fetch(after) {
      const [logId, offset, framed] = await fetch(keys, [randomUUID(), after?.logId ?? '', after?.offset ?? 0]);
      return { position: { logId: logId.toString('latin1'), offset }, entries: framed && unframe(framed) };
    },
    restart: () => redis.delete(keys),
  };
}

function unframe(framed: Buffer): Buffer[] {
  const entries: Buffer[] = [];
  for (let start = 0; start < framed.length;) {
    const end = start + 2 + framed.readUInt16BE(start);
    entries.push(framed.subarray(start + 2, end));
    start = end;
  }
  return entries;
}
