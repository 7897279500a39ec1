import type { EdgeChange } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { chunks } from '../platform/collections.ts';
import { replacedBy } from '../platform/edges/changes.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { type EdgeStore, type Segment, segmentName } from '../platform/edges/edge-store.ts';
import { recount } from '../platform/edges/recount.ts';
import { isLive } from '../platform/edges/versions.ts';
import { type CatchUp, type ConsumerContext, consumeEvents, handleIsolatingFailures } from './event-flow.ts';

/** A viral target is counted after this many changes, so that its segments stay near their size. */
const MAX_PENDING_CHANGES = 1000;
const SEGMENTS_PER_RECOUNT = 1000;

interface CounterOptions {
  field: 'followerSegments' | 'reactionSegments';
  store: EdgeStore;
  delayMs: number;
  /** Runs once the counts of `segments` are stored. */
  afterCount?(segments: Segment[]): Promise<void>;
}

/** Stores the row count of each segment that the event log names. It adds nothing up, so a repeat cannot cause drift. */
export function startSegmentCounter(
  context: ConsumerContext,
  { field, store, delayMs, afterCount }: CounterOptions,
): CatchUp {
  return consumeEvents(context, {
    name: field,
    field,
    delayMs,
    maxPendingCount: MAX_PENDING_CHANGES,
    async handle(batches) {
      const failed = [];
      for (const chunk of chunks(listDistinctSegments(batches), SEGMENTS_PER_RECOUNT)) {
        const groups = chunk.map((segment) => [segment]);
        const countSegments = (segments: Segment[]): Promise<void> =>
          recount(store, segments).then(() => afterCount?.(segments));
        failed.push(...(await handleIsolatingFailures(context.platform, groups, countSegments)));
      }
      return failed;
    },
  });
}

export function listDistinctSegments<Item extends Segment>(batches: { records: Item[] }[]): Item[] {
  return [...new Map(batches.flatMap(({ records }) => records.map((each) => [segmentName(each), each]))).values()];
}

/**
 * The segments whose counts `changes` and the removal of the versions in `removed` make stale. The replaced segments
 * are taken from `changes`, as an earlier run may have emptied them and died.
 */
export function listDirtySegments(changes: readonly EdgeChange[], removed: readonly Edge[] = []): Segment[] {
  return [...changes, ...changes.map(replacedBy), ...removed]
    .filter(isLive)
    .map(({ targetId, segment }) => ({ targetId, segment }));
}
