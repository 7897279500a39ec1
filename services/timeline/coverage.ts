// The coverage rule of persistent timelines. A block that is made at local time T covers only keys older than
// T - SETTLING_MS. A push that completes more than LATE_PUSH_MS after its key's time also writes a late row. The two
// differ by more than the maximum clock skew (10 s), so each pushed key in a block's range is in it or in a late row.

import type { ViewerContext } from '../hydration/accounts.ts';
import { type Key, timeOf } from '../model/key.ts';

export const SETTLING_MS = 30_000;
const LATE_PUSH_MS = 15_000;

/** The exclusive upper bound of a new block. Call it before reading the inbox or the outboxes that supply the keys. */
export function getCeilingMs(): number {
  return Date.now() - SETTLING_MS;
}

/** Call it after the push has completed. */
export function isLatePush(key: Key): boolean {
  return Date.now() - timeOf(key) > LATE_PUSH_MS;
}

/** Identifies the reader's follow set and the bulk-load generation. An inbox or a block is valid for one basis only. */
export function getBasis(reader: ViewerContext, generation: number): string {
  return reader.digest + generation.toString(36).slice(-8).padStart(8);
}
