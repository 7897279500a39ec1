// Test projects: embedded, cluster
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';
import { firstKeyAt, MAX_KEY, newKey, packKeys } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { NO_BYTES } from '../../platform/bytes.ts';
import { retentionFloor } from './timeline-store.ts';

const HOUR_MS = DAY_MS / 24;
const BASIS = '\x00\xff'.repeat(8);
const OTHER_BASIS = 'b'.repeat(16);

function createTestBlock(userId, basis, floorMs, keyCount = 2) {
  const keys = Array.from({ length: keyCount }, (_, index) => newKey(floorMs + keyCount - index));
  return { userId, basis, floor: firstKeyAt(floorMs), ceilingMs: floorMs + HOUR_MS, keys: packKeys(keys) };
}

describe.each(DEPLOYMENTS)('TimelineStore, %s', (kind) => {
  const context = useStores(kind);
  const keysOf = async (userId) =>
    (await context.stores.timelines.readLateRows(userId, { before: MAX_KEY, floor: retentionFloor(), limit: 2000 }))
      .keys;

  test('blocks are read by user and basis, highest floor first, and are replaced and deleted', async () => {
    const { timelines } = context.stores;
    const { reader, other } = freshIds();
    const startMs = Date.now() - DAY_MS;
    const blocks = [4000, 0, 2].map((keyCount, index) => createTestBlock(reader, BASIS, startMs - index, keyCount));
    const others = [createTestBlock(reader, OTHER_BASIS, startMs), createTestBlock(other, BASIS, startMs)];
    const readAll = () =>
      Promise.all([blocks[0], ...others].map(({ userId, basis }) => timelines.readBlocks(userId, basis, MAX_KEY, 9)));
    await timelines.setActiveAt([reader, other], startMs);
    await timelines.addBlocks([createTestBlock(reader, BASIS, startMs)]);
    await Promise.all([timelines.addBlocks([...blocks, ...others]), timelines.addBlocks([])]);
    expect(await readAll()).toEqual([blocks, [others[0]], [others[1]]]);
    expect(await timelines.readBlocks(reader, BASIS, blocks[0].floor, 1)).toEqual([blocks[1]]);
    await timelines.deleteBlocks(reader, BASIS);
    expect(await readAll()).toEqual([[], [others[0]], [others[1]]]);
    await timelines.deleteBlocks(reader);
    expect(await readAll()).toEqual([[], [], [others[1]]]);
  });

  test('blocks that are added and deleted within one millisecond keep that order', async () => {
    const { timelines } = context.stores;
    const { reader } = freshIds();
    const nowMs = Date.now();
    await timelines.setActiveAt([reader], nowMs);
    vi.spyOn(Date, 'now').mockReturnValue(nowMs);
    const block = createTestBlock(reader, BASIS, nowMs - HOUR_MS);
    for (let writeCount = 0; writeCount < 5; writeCount++) await timelines.addBlocks([block]);
    await timelines.deleteBlocks(reader);
    expect(await timelines.readBlocks(reader, BASIS, MAX_KEY, 1)).toEqual([]);
    await timelines.addBlocks([block]);
    expect(await timelines.readBlocks(reader, BASIS, MAX_KEY, 1)).toEqual([block]);
  });

  test('a late row reaches each of many readers once, and nobody else', async () => {
    const { timelines } = context.stores;
    const { reader, other } = freshIds();
    const readers = Array.from({ length: 230 }, (_, index) => `${reader}\0😀${index}`);
    const key = newKey();
    await timelines.addLateRows(readers, key);
    await timelines.addLateRows(readers.slice(0, 3), key);
    await timelines.addLateRows([], key);
    expect(await Promise.all(readers.map(keysOf))).toEqual(readers.map(() => [key]));
    expect([await keysOf(reader), await keysOf(other)]).toEqual([[], []]);
  });

  test('any range of late rows reads as from a sorted list, from an hour ahead to the end of retention', async () => {
    const { timelines } = context.stores;
    const { reader } = freshIds();
    const now = Date.now();
    // Every 6 hours, and many in one millisecond.
    const sparse = Array.from({ length: 120 }, (_, index) => newKey(now + HOUR_MS - index * 6 * HOUR_MS));
    const dense = Array.from({ length: 60 }, () => newKey(now - 10 * DAY_MS));
    const all = [...sparse, ...dense].sort().reverse();
    await Promise.all(all.map((key) => timelines.addLateRows([reader], key)));
    expect(await keysOf(reader)).toEqual(all);

    const ranges = fc.record({
      before: fc.constantFrom(MAX_KEY, ...sparse),
      floor: fc.constantFrom(retentionFloor(), ...sparse),
      limit: fc.constantFrom(1, 7, 40, 700),
    });
    const property = fc.asyncProperty(ranges, async (range) => {
      fc.pre(range.floor < range.before);
      const keys = all.filter((key) => key < range.before && key >= range.floor).slice(0, range.limit);
      const floor = keys[range.limit - 1] ?? range.floor;
      expect(await timelines.readLateRows(reader, range)).toEqual({ keys, floor });
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('coverage is no bytes until it is set, and can be replaced', async () => {
    const { timelines } = context.stores;
    const { reader, other } = freshIds();
    for (const coverage of [Buffer.alloc(80_000, 1), Buffer.from([0, 255])]) {
      await timelines.setCoverage(reader, coverage);
      expect((await timelines.coverage(reader)).equals(coverage)).toBe(true);
    }
    expect(await timelines.coverage(other)).toEqual(NO_BYTES);
  });

  test('pull marks only rise, and all of them are listed', async () => {
    const { timelines } = context.stores;
    const now = Date.now();
    const authors = Array.from({ length: 60 }, (_, index) => `star\0😀${index}`);
    for (const step of [0, 2, 1]) {
      await Promise.all(authors.map((author, index) => timelines.raisePullMark(author, now + index + step)));
    }
    expect(await timelines.pullMarks()).toEqual(new Map(authors.map((author, index) => [author, now + index + 2])));
  });

  test('the delivery mode is AUTO until set, and the last one set holds while the clock runs backwards', async () => {
    const { timelines } = context.stores;
    const { author } = freshIds();
    expect(await timelines.deliveryMode(author)).toBe(DeliveryMode.AUTO);
    for (const mode of [DeliveryMode.PULL, DeliveryMode.PUSH, DeliveryMode.AUTO]) {
      await timelines.setDeliveryMode(author, mode);
      expect(await timelines.deliveryMode(author)).toBe(mode);
      vi.setSystemTime(Date.now() - HOUR_MS);
    }
  });

  test('the time of activity is set for thousands of readers with short ids at once, and for no others', async () => {
    const { timelines } = context.stores;
    const readers = Array.from({ length: 2000 }, (_, index) => String(index));
    await Promise.all([timelines.setActiveAt(readers, 1000), timelines.setActiveAt([], 2000)]);
    await timelines.registerUsers(['never read', readers[0]]);
    expect(await timelines.getActiveTimes(['never read', ...readers])).toEqual([undefined, ...readers.map(() => 1000)]);
  });

  test("eraseUser leaves no row of the user, and all of another's", async () => {
    const { timelines } = context.stores;
    const { erased, kept, unknown } = freshIds();
    const now = Date.now();
    const keys = Array.from({ length: 30 }, (_, days) => newKey(now + HOUR_MS - days * DAY_MS));
    const stateOf = async (userId) => [
      await keysOf(userId),
      await timelines.coverage(userId),
      await timelines.getActiveTimes([userId]),
      (await timelines.readBlocks(userId, BASIS, MAX_KEY, 9)).length,
      (await timelines.pullMarks()).get(userId),
      await timelines.deliveryMode(userId),
    ];
    for (const userId of [erased, kept]) {
      await Promise.all(keys.map((key) => timelines.addLateRows([userId], key)));
      await timelines.setCoverage(userId, Buffer.of(1));
      await timelines.setActiveAt([userId], now);
      await timelines.addBlocks([createTestBlock(userId, BASIS, now)]);
      await timelines.raisePullMark(userId, now + HOUR_MS);
      await timelines.setDeliveryMode(userId, DeliveryMode.PULL);
    }
    await timelines.eraseUser(erased);
    await timelines.eraseUser(erased);
    expect(await stateOf(erased)).toEqual(await stateOf(unknown));
    expect(await stateOf(kept)).toEqual([keys, Buffer.of(1), [now], 1, now + HOUR_MS, DeliveryMode.PULL]);
  });
});
