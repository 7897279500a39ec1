import { firstKeyAt, type Key, packKeys } from '../../model/key.ts';
import type { Slice } from '../../model/slice.ts';

/** Fan-out writes a block once an inbox has this many settled keys that are in no block. */
export const MIN_BLOCK_KEYS = 48;

/** A checkpoint of an inbox. With the late rows, it has every pushed key from `floor` up to `ceilingMs`. */
export interface Block {
  userId: string;
  basis: string;
  floor: Key;
  /** Exclusive. */
  ceilingMs: number;
  /** Packed, newest first. */
  keys: Buffer;
}

/** Lower for a small inbox, which would otherwise be trimmed before it has enough keys. */
export function getMinBlockKeys(inboxCap: number): number {
  return Math.min(MIN_BLOCK_KEYS, Math.ceil(inboxCap / 6));
}

/** Returns the part of `slice` that is older than `ceilingMs`, or undefined if that range is empty. */
export function createBlock(userId: string, basis: string, slice: Slice, ceilingMs: number): Block | undefined {
  const { floor } = slice;
  const ceiling = firstKeyAt(ceilingMs);
  if (floor >= ceiling) return undefined;
  return { userId, basis, floor, ceilingMs, keys: packKeys(slice.keys.filter((key) => key >= floor && key < ceiling)) };
}
