import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { gridsOver } from './grids.ts';

const pairOf = ([source, target]) => ({ sourceId: `s${source}`, targetId: `t${target}` });
const range = (length) => Array.from({ length }, (_, index) => index);

test('each pair is in exactly one grid, and no grid is large', async () => {
  const pairs = fc
    .tuple(fc.constantFrom(0, 2, 300), fc.constantFrom(0, 10, 900))
    .chain(([sources, targets]) =>
      fc.array(fc.tuple(fc.nat(sources), fc.nat(targets)), { maxLength: 800, size: 'max' }),
    );
  await fc.assert(
    fc.property(pairs, (numbers) => {
      const grids = gridsOver(numbers.map(pairOf));
      const holders = ({ sourceId, targetId }) =>
        grids.filter(({ sourceIds, targetIds }) => sourceIds.has(sourceId) && targetIds.has(targetId));
      expect(numbers.map(pairOf).filter((pair) => holders(pair).length !== 1)).toEqual([]);
      expect(
        grids.filter(({ sourceIds, targetIds }) => sourceIds.size > 50 || sourceIds.size * targetIds.size > 200),
      ).toEqual([]);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('likes of one post, and likes of a few, take few requests', () => {
  expect(gridsOver(range(100).map((user) => pairOf([user, 0])))).toHaveLength(2);
  expect(gridsOver(range(14).map((user) => pairOf([user, user])))).toHaveLength(1);
});
