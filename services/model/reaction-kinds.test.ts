import { expect, test } from 'vitest';
import { getReaction, REACTIONS } from './reaction-kinds.ts';

test('stored codes and index prefixes keep their released values', () => {
  const expected = { like: 0, comment: 1, repost: 2, bookmark: 3, view: 4, completion: 5 };
  expect(Object.fromEntries(REACTIONS.map(({ kind, code }) => [kind, code]))).toMatchObject(expected);
  expect([getReaction('like').indexPrefix, getReaction('bookmark').indexPrefix]).toEqual(['L', 'B']);
});

test('a code is one digit and its own index, and viewer flags are distinct bits of one byte', () => {
  expect(REACTIONS.map(({ code }) => code)).toEqual([...REACTIONS.keys()].slice(0, 10));
  const bits = REACTIONS.flatMap(({ viewerFlag }) => viewerFlag?.bit ?? []).sort((a, b) => a - b);
  expect(bits).toEqual(bits.slice(0, 8).map((_, index) => 2 ** index));
});
