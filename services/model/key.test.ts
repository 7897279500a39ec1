import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  firstKeyAt,
  importedKey,
  isNews,
  keyBytes,
  keyFrom,
  MIN_KEY,
  newestFirst,
  newKey,
  packKeys,
  repostKey,
  timeOf,
  unpackKeys,
} from './key.ts';

const NOW = 1_700_000_000_000;
const times = fc.integer({ min: 0, max: 2 ** 48 - 2 });
const bytes = fc.uint8Array({ minLength: 16, maxLength: 16 });

test('a key keeps its time, sorts within its millisecond, and is news unless imported', async () => {
  const property = fc.property(times, bytes, (time, content) => {
    const keys = [newKey(time), importedKey(time, content)];
    expect(keys.map(timeOf)).toEqual([time, time]);
    expect(keys.map(isNews)).toEqual([true, false]);
    for (const key of keys) expect(firstKeyAt(time) <= key && key < firstKeyAt(time + 1)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test('keys made in one millisecond sort in the order they were made', () => {
  const keys = Array.from({ length: 1000 }, () => newKey(NOW));
  expect([...new Set(keys)].sort()).toEqual(keys);
});

test('keys with the same time and sequence number still differ', () => {
  const [first, , again] = [newKey(NOW + 1), newKey(NOW + 2), newKey(NOW + 1)];
  expect(again.slice(0, 8)).toBe(first.slice(0, 8));
  expect(again).not.toBe(first);
});

test('an imported key depends only on time and content', () => {
  const keyOf = (text) => importedKey(NOW, Buffer.from(text));
  expect(keyOf('a')).toBe(keyOf('a'));
  expect(keyOf('a')).not.toBe(keyOf('b'));
});

test("a repost's key has its stamp's time, and is news if the stamp is odd", async () => {
  const property = fc.property(fc.maxSafeNat(), (stamp) => {
    const key = repostKey('user', MIN_KEY, stamp);
    expect([timeOf(key), isNews(key)]).toEqual([Math.floor(stamp / 1000), stamp % 2 === 1]);
  });
  await fc.assert(property, { seed: 1 });
});

test("a repost's key depends on its user, post and stamp, and on nothing else", () => {
  const [post, other, stamp] = [newKey(), newKey(), NOW * 1000 + 1];
  const keys = [
    repostKey('a', post, stamp),
    repostKey('b', post, stamp),
    repostKey('a', other, stamp),
    repostKey('a', post, stamp + 2),
  ];
  expect(new Set(keys).size).toBe(4);
  expect(repostKey('a', post, stamp)).toBe(keys[0]);
});

test('a time before 1970 gives the lowest key', () => {
  expect(firstKeyAt(-1)).toBe(MIN_KEY);
});

test('keys survive packing, and sort as their bytes do in a store', async () => {
  const property = fc.property(fc.array(bytes), (raw) => {
    const keys = raw.map((key) => keyFrom(key));
    expect(unpackKeys(packKeys(keys))).toEqual(keys);
    expect(keys.sort(newestFirst).map(keyBytes)).toEqual(
      raw.map((key) => Buffer.from(key)).sort((a, b) => b.compare(a)),
    );
  });
  await fc.assert(property, { seed: 1 });
});
