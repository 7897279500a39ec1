import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { toWire } from '../model/wire.ts';
import { packViewer, ViewerContext } from './accounts.ts';

// Few letters, so that ids are often prefixes of each other, or of two that are joined.
const id = fc.string({
  unit: fc.constantFrom('a', 'b', '\0', '\ufeff', 'é', 'Ã', '©', '😀'),
  minLength: 1,
  maxLength: 4,
});
const createViewer = (targetIds, versions = targetIds.map((_, index) => 2 ** 50 + index)) =>
  new ViewerContext('reader', toWire(packViewer({ targetIds, versions, mutedIds: [] }, 0)));

test('follows that were packed are the same set, in the same order', async () => {
  await fc.assert(
    fc.property(fc.uniqueArray(id, { maxLength: 60 }), fc.array(id, { minLength: 30 }), (ids, others) => {
      const following = createViewer(ids);
      const { follows } = following;
      expect([follows.size, [...follows]]).toEqual([ids.length, ids]);
      expect(following.getFollowVersions()).toEqual(ids.map((_, index) => 2 ** 50 + index));
      for (const each of [...ids, ...others, '']) expect(follows.has(each)).toBe(ids.includes(each));
    }),
    { seed: 1 },
  );
});

test('the most follows of the longest ids are all found', () => {
  const ids = Array.from({ length: 50_000 }, (_, index) => String(index).padStart(128, 'x'));
  const { follows } = createViewer(ids);
  expect(ids.filter((each) => !follows.has(each))).toEqual([]);
  expect(follows.has('50000'.padStart(128, 'x'))).toBe(false);
});
