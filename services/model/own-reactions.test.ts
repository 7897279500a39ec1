import { expect, test } from 'vitest';
import { MIN_KEY, newKey } from './key.ts';
import { flagsIn, packOwnReactions } from './own-reactions.ts';
import { getReaction } from './reaction-kinds.ts';

const [liked, bookmarked, reposted] = (['like', 'bookmark', 'repost'] as const).map(
  (kind) => getReaction(kind).viewerFlag.bit,
);
const pack = (entries, wholeAbove = MIN_KEY) => packOwnReactions(new Map(entries), wholeAbove).toString('latin1');
const KEYS = [1, 2, 3, 4, 5].map((timeMs) => newKey(timeMs));
const flagsOfAll = (own) => KEYS.map((key) => flagsIn(own, key));

test('a user with no reactions takes no bytes, and has none to any post', () => {
  expect(pack([])).toBe('');
  expect(flagsOfAll('')).toEqual([0, 0, 0, 0, 0]);
});

test('each post has its own flags', () => {
  const own = pack([
    [KEYS[3], liked | reposted],
    [KEYS[1], bookmarked],
  ]);
  expect(flagsOfAll(own)).toEqual([0, bookmarked, 0, liked | reposted, 0]);
});

test('at and below the key above which it is whole, it cannot tell', () => {
  expect(flagsOfAll(pack([[KEYS[3], liked]], KEYS[1]))).toEqual([undefined, undefined, 0, liked, 0]);
  expect(flagsOfAll(pack([], KEYS[1]))).toEqual([undefined, undefined, 0, 0, 0]);
});

test('bytes that straddle two entries are not taken for a key', () => {
  const entries = [
    [KEYS[0], liked],
    [KEYS[1], liked],
  ];
  const straddling = pack(entries).slice(24, 40);
  expect(flagsIn(pack(entries), straddling)).toBe(0);
  expect(flagsIn(pack([...entries, [straddling, reposted]]), straddling)).toBe(reposted);
});
