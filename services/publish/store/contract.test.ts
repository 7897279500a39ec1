// Test projects: embedded, cluster
import { create } from '@bufbuild/protobuf';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PostEditSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { itemsOf } from '../../host/testing/steps.ts';
import { useStores } from '../../host/testing/world.ts';
import { firstKeyAt, importedKey, MAX_KEY, MIN_KEY, newestFirst, newKey } from '../../model/key.ts';
import { newest } from '../../model/slice.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import { EDITED_SCAN_ROW_COUNT, liveClaim } from './post-store.ts';

const BUCKET_MS = 2 ** 32;
const FIRST_BUCKET = 360;
const BUCKETS = 30;
const RECORD = Buffer.from([0, 255, 1]);

const unedited = (record) => ({ record, edits: [] });
const editOf = (part, stamp) => create(PostEditSchema, { part, stamp, value: { text: `${part} at ${stamp}` } });

describe.each(DEPLOYMENTS)('PostStore, %s', (kind) => {
  const context = useStores(kind);

  test('get answers each key in the order asked, with nothing for an unknown one', async () => {
    const { posts } = context.stores;
    const keys = Array.from({ length: 120 }, () => newKey());
    const records = keys.map((_, index) => Buffer.from([0, index]));
    await Promise.all(keys.map((key, index) => posts.put(key, records[index])));
    await posts.put(keys[0], records[0]);
    const found = await posts.get([newKey(), ...keys.toReversed(), keys[7]]);
    expect(found).toEqual([undefined, ...[...records.toReversed(), records[7]].map(unedited)]);
    expect(await posts.get([])).toEqual([]);
  });

  test.each([
    'put add erase',
    'put erase add',
    'erase put add',
    'add put erase erase add put',
    'put edit add erase',
    'put add erase edit put',
  ])('an erased post stays erased, and its neighbour stays: %s', async (order) => {
    const { posts } = context.stores;
    const { author } = freshIds();
    const [key, kept] = [newKey(), newKey()];
    await Promise.all([posts.put(kept, RECORD), posts.addToOutbox(author, kept)]);
    const steps = {
      put: () => posts.put(key, RECORD),
      add: () => posts.addToOutbox(author, key),
      edit: () => posts.edit(key, [editOf(1, Date.now() * 2000)]),
      erase: () => posts.erase(author, key),
    };
    for (const step of order.split(' ')) await steps[step]();
    expect(await posts.get([key, kept])).toEqual([undefined, unedited(RECORD)]);
    expect([await posts.isInOutbox(author, key), await posts.isInOutbox(author, kept)]).toEqual([false, true]);
    expect(await posts.readOutboxes([author], newest(5))).toEqual({ keys: [kept], floor: MIN_KEY });
  });

  test('for each part the edit with the highest stamp is kept, and the record stays as it was', async () => {
    const { posts } = context.stores;
    const [key, other] = [newKey(), newKey()];
    await Promise.all([posts.put(key, RECORD), posts.put(other, RECORD)]);
    // Stamps far below the key's time, as an import may give.
    await posts.edit(key, [editOf(1, 20), editOf(2, 20)]);
    await posts.edit(key, [editOf(1, 10), editOf(2, 30), editOf(3, 10)]);
    await posts.edit(key, [editOf(1, 20), editOf(2, 20)]);
    await posts.put(key, RECORD);
    const [edited, untouched] = await posts.get([key, other]);
    expect(edited.record).toEqual(RECORD);
    expect(edited.edits.toSorted((a, b) => a.part - b.part)).toEqual([editOf(1, 20), editOf(2, 30), editOf(3, 10)]);
    expect(untouched).toEqual(unedited(RECORD));
  });

  test('the shortest record is kept in any order of shrink and put, and none once the key is erased', async () => {
    const { posts } = context.stores;
    const key = newKey();
    await posts.put(key, RECORD);
    for (const length of [1, 2]) await posts.shrink(key, RECORD.subarray(0, length));
    await posts.put(key, RECORD);
    expect(await posts.get([key])).toEqual([unedited(RECORD.subarray(0, 1))]);
    await posts.erase(freshIds().author, key);
    await posts.shrink(key, RECORD.subarray(0, 1));
    expect(await posts.get([key])).toEqual([undefined]);
  });

  test('scanEditedKeys returns every edited key over several pages, and no unedited one', async () => {
    const { posts } = context.stores;
    const [uneditedKey, ...editedKeys] = Array.from({ length: EDITED_SCAN_ROW_COUNT + 10 }, () => newKey());
    await Promise.all([uneditedKey, ...editedKeys].map((key) => posts.put(key, RECORD)));
    await Promise.all(editedKeys.map((key) => posts.edit(key, [editOf(1, 10)])));
    const scannedKeys = [];
    for (let position = 0; position !== undefined;) {
      const { keys, nextPosition } = await posts.scanEditedKeys(position);
      scannedKeys.push(...keys);
      position = nextPosition;
    }
    expect(scannedKeys).toEqual(expect.arrayContaining(editedKeys));
    expect(scannedKeys).not.toContain(uneditedKey);
  });

  test('edits alone are no post', async () => {
    const { posts } = context.stores;
    const key = newKey();
    await posts.edit(key, [editOf(1, 10)]);
    expect(await posts.get([key])).toEqual([undefined]);
  });

  test('scanKeys gives every key once, erased ones too', async () => {
    const { posts } = context.stores;
    const before = await itemsOf(posts.scanKeys());
    const keys = Array.from({ length: ROWS_A_STEP + 1 }, () => newKey());
    await Promise.all(keys.map((key) => posts.put(key, RECORD)));
    await posts.erase('author', keys[0]);
    await posts.edit(keys[1], [editOf(1, 10), editOf(2, 10)]);
    expect((await itemsOf(posts.scanKeys())).sort()).toEqual([...before, ...keys].sort());
  });

  test('of concurrent claims one wins, and all get it back, then and later', async () => {
    const { posts } = context.stores;
    const { id } = freshIds();
    const claims = ['a', 'b', 'c', 'd'].map((authorId) => ({ authorId, key: newKey() }));
    const answers = await Promise.all(claims.map((claim) => posts.claimId(id, claim)));
    const [winner] = answers;
    expect(claims).toContainEqual(winner);
    expect(answers).toEqual(claims.map(() => winner));
    expect(await posts.claimId(id, { authorId: 'late', key: newKey() })).toEqual(winner);
    expect(await posts.lookUpIds([id])).toEqual([{ claim: winner, deletedBy: [] }]);
  });

  test("deletions of an id are kept from before and after its claim, and only its author's counts", async () => {
    const { posts } = context.stores;
    const { early, late, foreign, unknown } = freshIds();
    const claim = { authorId: 'author', key: newKey() };
    await Promise.all([posts.markIdDeleted(early, 'author'), posts.markIdDeleted(foreign, 'stranger')]);
    for (const id of [early, late, foreign]) expect(await posts.claimId(id, claim)).toEqual(claim);
    await Promise.all([posts.markIdDeleted(late, 'author'), posts.markIdDeleted(late, 'author')]);
    const states = await posts.lookUpIds([late, unknown, foreign, early]);
    expect(states.map(({ deletedBy }) => deletedBy)).toEqual([['author'], [], ['stranger'], ['author']]);
    expect(states.map((state) => state.claim)).toEqual([claim, undefined, claim, claim]);
    expect(states.map(liveClaim)).toEqual([undefined, undefined, claim, undefined]);
  });

  test('ids are compared exactly', async () => {
    const { posts } = context.stores;
    for (const id of ['e', 'E', 'e ', 'e\0', 'e\0x', '\u00e9', 'e\u0301', '😀', "e'--"]) {
      const claim = { authorId: id, key: newKey() };
      await Promise.all([posts.claimId(id, claim), posts.addToOutbox(id, claim.key)]);
      expect(await posts.lookUpIds([id])).toEqual([{ claim, deletedBy: [] }]);
      expect((await posts.readOutboxes([id], newest(20))).keys).toEqual([claim.key]);
    }
  });

  test('readOutboxes equals a naive merge, over many authors and buckets', async () => {
    const { posts } = context.stores;
    const timeIn = (buckets) =>
      fc
        .tuple(fc.nat(buckets - 1), fc.oneof(fc.constantFrom(0, BUCKET_MS - 1), fc.nat(2 ** 31 - 1)))
        .map(([back, offset]) => (FIRST_BUCKET + BUCKETS - back) * BUCKET_MS + offset);
    // Prolific in one bucket, spread over more buckets than one read lists, and many who are sparse.
    const shapes = [[90, 1], [90, 2], [60, BUCKETS], [40, BUCKETS], [0, 1], ...Array(65).fill([4, 4])];
    const outboxes = new Map(
      await Promise.all(
        shapes.map(async ([numRuns, buckets], seed) => {
          const times = await fc.sample(timeIn(buckets), { numRuns, seed, unbiased: true });
          return [`writer-${seed}`, times.map((time, index) => importedKey(time, Buffer.from([seed, index])))];
        }),
      ),
    );
    await Promise.all([...outboxes].flatMap(([author, keys]) => keys.map((key) => posts.addToOutbox(author, key))));

    const everyone = [...outboxes.keys()];
    const authorSets = fc.oneof(fc.subarray(everyone.slice(0, 6)), fc.subarray(everyone), fc.constant(everyone));
    const bound = fc.oneof(fc.constantFrom(...[...outboxes.values()].flat()), timeIn(BUCKETS).map(firstKeyAt));
    const ranges = fc
      .record({
        before: fc.oneof(fc.constant(MAX_KEY), bound),
        floor: fc.oneof(fc.constant(MIN_KEY), bound),
        limit: fc.constantFrom(1, 3, 20, 50, 1000),
      })
      .filter(({ before, floor }) => floor < before);
    const property = fc.asyncProperty(authorSets, ranges, async (authors, range) => {
      const all = authors.flatMap((author) => outboxes.get(author)).sort(newestFirst);
      for (let { before } = range, reads = 0; before > range.floor && reads < 4; reads++) {
        const { keys, floor } = await posts.readOutboxes(authors, { ...range, before });
        expect(keys).toEqual(all.filter((key) => key < before && key >= floor));
        expect(keys.length).toBeLessThanOrEqual(range.limit);
        expect(floor < before, 'the read makes progress').toBe(true);
        expect(floor >= range.floor, 'the read keeps to its range').toBe(true);
        before = floor;
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });

    const walked = [];
    for (let before = MAX_KEY, reads = 0; before !== MIN_KEY; reads++) {
      expect(reads).toBeLessThan(30);
      const { keys, floor } = await posts.readOutboxes(everyone, { ...newest(50), before });
      walked.push(...keys);
      before = floor;
    }
    expect(walked).toEqual([...outboxes.values()].flat().sort(newestFirst));
  });
});
