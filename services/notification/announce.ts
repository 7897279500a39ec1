import { encodeChange } from '../model/events.ts';
import { hashOf } from '../platform/bytes.ts';
import type { Platform } from '../platform/platform.ts';

/** 3 KB, of a change log that must outlast its slowest follower's pause. */
const MAX_NAMED = 600;

/** What names a user in the change log: three ASCII characters. Users who share them only wake each other. */
export function callSignOf(userId: string): string {
  const hash = hashOf([userId]);
  return String.fromCharCode((hash >>> 11) & 127, (hash >>> 18) & 127, hash >>> 25);
}

/** Wakes these users' streams. It cannot fail: a stream that is not woken looks at its next heartbeat. */
export async function announce({ log, background }: Platform, userIds: readonly string[]): Promise<void> {
  if (userIds.length === 0) return;
  const named = [...new Set(userIds.map(callSignOf))];
  await log
    .append(encodeChange({ case: 'notified', value: { userIds: named.length > MAX_NAMED ? [] : named } }))
    .catch((error: unknown) => background.warn('announcing notifications', error));
}
