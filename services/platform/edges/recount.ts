import { chunks } from '../collections.ts';
import { stampAbove } from '../stamp.ts';
import { type EdgeStore, type Segment, type SegmentCount, segmentName } from './edge-store.ts';

const MAX_ROUNDS = 2;
const SEGMENTS_AT_ONCE = 40;

/**
 * Stores each segment's number of rows, stamped with the time before they were counted, so that a slow count loses to
 * a later one. As clocks differ, it is also checked again after it is written. A segment that is still changing then
 * is left to the recount that those changes bring.
 */
export async function recount(store: EdgeStore, segments: readonly Segment[]): Promise<void> {
  let doubtful: readonly Segment[] = [...new Map(segments.map((segment) => [segmentName(segment), segment])).values()];
  for (let round = 0; round < MAX_ROUNDS && doubtful.length > 0; round++) {
    const startMs = Date.now();
    const wrong = await findMiscounts(store, doubtful);
    await store.storeCounts(
      wrong.map(({ actual, ...count }) => ({ ...count, size: actual, stamp: stampAbove(count.stamp, startMs) })),
    );
    doubtful = wrong;
  }
}

export type Miscount = SegmentCount & { actual: number };

/** The stored counts that differ from their rows. */
export async function findMiscounts(store: EdgeStore, segments: readonly Segment[]): Promise<Miscount[]> {
  const stored = await store.storedCounts(segments);
  const actual = await store.countRows(segments);
  return stored
    .map((count, index) => ({ ...count, actual: actual[index] as number }))
    .filter((count) => count.actual !== count.size);
}

/** For each target, its number of rows. */
export async function countTargets(store: EdgeStore, targetIds: readonly string[]): Promise<number[]> {
  const totals = new Map<string, number>();
  for (const segments of await allSegments(store, targetIds)) {
    for (const [index, rows] of (await store.countRows(segments)).entries()) {
      const { targetId } = segments[index] as Segment;
      totals.set(targetId, (totals.get(targetId) ?? 0) + rows);
    }
  }
  return targetIds.map((targetId) => totals.get(targetId) ?? 0);
}

export async function recountTargets(store: EdgeStore, targetIds: readonly string[]): Promise<void> {
  for (const segments of await allSegments(store, targetIds)) await recount(store, segments);
}

async function allSegments(store: EdgeStore, targetIds: readonly string[]): Promise<Segment[][]> {
  const lasts = await store.lastSegments([...new Set(targetIds)]);
  const all = lasts.flatMap((last) => Array.from({ length: last.segment + 1 }, (_, segment) => ({ ...last, segment })));
  return chunks(all, SEGMENTS_AT_ONCE);
}
