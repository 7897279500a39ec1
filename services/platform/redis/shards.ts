import { hashOf } from '../bytes.ts';

// In Redis Cluster a script's keys must share a slot, so all keys go to a few slots. These hash tags are evenly spaced
// over the 16,384. They are part of every key: processes that differed in them would not invalidate each other's values.
// biome-ignore format: a table
const SLOT_BY_TAG = [
  ['10', 247], ['6d', 785], ['25', 1281], ['4w', 1825], ['c6', 2284], ['db', 2826], ['b', 3300], ['s', 3828],
  ['6t', 4384], ['7s', 4854], ['24', 5408], ['33', 5878], ['1y', 6426], ['1h', 6922], ['59', 7450], ['2m', 7932],
  ['7m', 8457], ['6j', 8927], ['4h', 9471], ['5', 9974], ['1v', 10485], ['1g', 10981], ['2s', 11523], ['2b', 12051],
  ['6z', 12526], ['6k', 13054], ['4i', 13534], ['5n', 14088], ['62', 14626], ['75', 15092], ['m', 15627], ['3u', 16116],
] as const;

const slots = new Map<string, number>(SLOT_BY_TAG);

export const TAGS: readonly string[] = [...slots.keys()];

export function tagOf(name: string): string {
  return TAGS[(hashOf([name]) >>> 16) % TAGS.length] as string;
}

/** For a key that has a tag. Only its first counts, so braces in a user's text change nothing. */
export function getKeyTag(key: string): string {
  return key.slice(key.indexOf('{') + 1, key.indexOf('}'));
}

export function slotOf(key: string): number {
  return slots.get(getKeyTag(key)) as number;
}
