import { randomUUID } from 'node:crypto';
import { asBuffer } from '../bytes.ts';
import type { ChangeLog } from './change-log.ts';

const MAX_ENTRIES = 5000;

export function createEmbeddedChangeLog(): ChangeLog {
  let logId = randomUUID();
  let firstOffset = 0;
  const entries: Buffer[] = [];
  return {
    async append(entry) {
      if (entries.push(asBuffer(entry)) > MAX_ENTRIES) firstOffset += entries.splice(0, MAX_ENTRIES / 4).length;
    },
    async fetch(after) {
      const unbroken = after?.logId === logId && after.offset >= firstOffset;
      return {
        position: { logId, offset: firstOffset + entries.length },
        entries: unbroken ? entries.slice(after.offset - firstOffset) : undefined,
      };
    },
    async restart() {
      logId = randomUUID();
    },
  };
}
