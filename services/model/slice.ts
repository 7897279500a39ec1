import { chunks } from '../platform/collections.ts';
import { higherKey, KEY_BYTES, type Key, keyFrom, MAX_KEY, MIN_KEY, packKeys, unpackKeys } from './key.ts';

const MERGED_AT_ONCE = 16;

/**
 * Keys, newest first, that say how far they can be trusted: none is missing from `floor` up to where the read began.
 * A floor of MIN_KEY means that there is nothing older.
 */
export interface Slice {
  keys: readonly Key[];
  floor: Key;
}

/** At most `limit` keys that are below `before`, and not below `floor`. */
export interface Range {
  before: Key;
  floor: Key;
  limit: number;
  /** For a selection, not a whole feed: a pulled author's keys below their cached head may be left out. */
  headsSuffice?: boolean;
}

export function newest(limit: number): Range {
  return { before: MAX_KEY, floor: MIN_KEY, limit };
}

/** The answer of a store that was asked for `range` and returned these keys. */
export function sliceOf(keys: readonly Key[], range: Range): Slice {
  return { keys, floor: keys.length < range.limit ? range.floor : (keys.at(-1) as Key) };
}

/**
 * The k-way merge. Each key comes once, and the result reaches only as far down as every input does.
 * Once it is full, its floor rises, so that an input with nothing to add costs one comparison.
 */
export function mergeSlices(slices: readonly Slice[], range: Range): Slice {
  // Each input may cost a pass over the result, so many are merged in tiers.
  if (slices.length > MERGED_AT_ONCE) {
    return mergeSlices(
      chunks(slices, MERGED_AT_ONCE).map((some) => mergeSlices(some, range)),
      range,
    );
  }
  let floor = range.floor;
  for (const slice of slices) floor = higherKey(floor, slice.floor);
  let merged: readonly Key[] = [];
  for (const { keys } of slices) {
    const start = firstBelow(keys.length, (index) => keys[index] as Key, range.before);
    if (start === keys.length || (keys[start] as Key) < floor) continue;
    merged = mergeTwo(merged, keys, start, floor, range.limit);
    if (merged.length === range.limit) floor = merged.at(-1) as Key;
  }
  return { keys: merged, floor };
}

/** Concatenates two slices, of which `lower` begins at the floor of `upper`. */
export function joinSlices(upper: Slice, lower: Slice): Slice {
  return { keys: [...upper.keys, ...lower.keys], floor: lower.floor };
}

function mergeTwo(a: readonly Key[], b: readonly Key[], bStart: number, floor: Key, limit: number): Key[] {
  const merged: Key[] = [];
  for (let i = 0, j = bStart; merged.length < limit;) {
    // The empty string is below every key, so it ends a list.
    const fromA = i < a.length ? (a[i] as Key) : '';
    const fromB = j < b.length ? (b[j] as Key) : '';
    const key = higherKey(fromA, fromB);
    if (key < floor) break;
    if (key === fromA) i++;
    if (key === fromB) j++;
    merged.push(key);
  }
  return merged;
}

function firstBelow(length: number, keyAt: (index: number) => Key, before: Key): number {
  let low = 0;
  for (let high = before === MAX_KEY ? 0 : length; low < high;) {
    const middle = (low + high) >> 1;
    if (keyAt(middle) < before) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The keys, then the floor. */
export function packSlice({ keys, floor }: Slice): Buffer {
  return packKeys([...keys, floor]);
}

export function unpackSlice(packed: Uint8Array): Slice {
  const keys = unpackKeys(packed);
  return { floor: keys.pop() as Key, keys };
}

/** Reads a range of packed keys that are whole down to `floor`, decoding only what it returns. */
export function sliceOfPacked(packed: Buffer, floor: Key, range: Range): Slice {
  const count = packed.length / KEY_BYTES;
  const keyAt = (index: number): Key => keyFrom(packed, index * KEY_BYTES);
  const covered = { ...range, floor: higherKey(floor, range.floor) };
  const keys: Key[] = [];
  for (let index = firstBelow(count, keyAt, range.before); index < count && keys.length < range.limit; index++) {
    const key = keyAt(index);
    if (key < covered.floor) break;
    keys.push(key);
  }
  return sliceOf(keys, covered);
}
