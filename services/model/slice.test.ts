import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstKeyAt, MAX_KEY, MIN_KEY, packKeys } from './key.ts';
import { mergeSlices, packSlice, sliceOfPacked, unpackSlice } from './slice.ts';

/** Newest first, and few, so that slices overlap and bounds fall on keys. */
const KEYS = Array.from({ length: 30 }, (_, index) => firstKeyAt(270 - index));
const floors = fc.oneof({ arbitrary: fc.constant(MIN_KEY), weight: 3 }, fc.constantFrom(...KEYS));
const slices = fc
  .tuple(fc.subarray(KEYS), floors)
  .map(([keys, floor]) => ({ keys: keys.filter((key) => key >= floor), floor }));
const ranges = fc.record({
  before: fc.oneof(fc.constant(MAX_KEY), fc.constantFrom(...KEYS)),
  floor: floors,
  limit: fc.integer({ min: 1, max: 32 }),
});

function naiveMerge(inputs, range) {
  const floor = [range, ...inputs]
    .map((input) => input.floor)
    .sort()
    .at(-1);
  const keys = KEYS.filter((key) => key < range.before && key >= floor)
    .filter((key) => inputs.some((input) => input.keys.includes(key)))
    .slice(0, range.limit);
  return { keys, floor: keys[range.limit - 1] ?? floor };
}

test('a merge has each key once, and reaches only as far as the limit and every input', async () => {
  const property = fc.property(fc.array(slices, { maxLength: 5 }), ranges, (inputs, range) => {
    expect(mergeSlices(inputs, range)).toEqual(naiveMerge(inputs, range));
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a range of packed keys is that range of the slice', async () => {
  const property = fc.property(slices, ranges, (slice, range) => {
    expect(sliceOfPacked(packKeys(slice.keys), slice.floor, range)).toEqual(naiveMerge([slice], range));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a slice survives packing', async () => {
  const property = fc.property(slices, (slice) => {
    expect(unpackSlice(packSlice(slice))).toEqual(slice);
  });
  await fc.assert(property, { seed: 1 });
});
