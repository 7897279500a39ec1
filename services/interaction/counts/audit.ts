import { Counter, type Registry } from 'prom-client';
import { FindingKind } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { PostView } from '../../hydration/post-view.ts';
import { type ConsumerContext, consumeEvents } from '../../model/event-flow.ts';
import { REACTION_KINDS } from '../../model/reaction-kinds.ts';
import { listDistinctSegments } from '../../model/segment-counter.ts';
import type { Check } from '../../model/verify.ts';
import { chunks } from '../../platform/collections.ts';
import { type EdgeStore, segmentName } from '../../platform/edges/edge-store.ts';
import { countTargets, findMiscounts, type Miscount, recount, recountTargets } from '../../platform/edges/recount.ts';
import { postOf, targetOf } from '../reaction-edges.ts';
import type { LiveCounts } from './live.ts';

const SEGMENTS_PER_READ = 1000;

interface AuditOptions extends ConsumerContext {
  reactions: EdgeStore;
  live: LiveCounts;
  metrics: Registry;
  settings: { countSaveMs: number; countAuditMs: number };
}

/** Counts the rows of the segments that changed since the last audit once more, and repairs what differs. */
export function startAudit(options: AuditOptions): void {
  const { platform, reactions, live, metrics, settings } = options;
  const { background } = platform;
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers: [metrics] });
  const audited = counter(
    'feedmesh_count_audited_segments_total',
    'Saved counts that were checked against their rows.',
  );
  const drifted = counter('feedmesh_count_drifted_segments_total', 'Those of them that were wrong, and were mended.');
  const drift = counter(
    'feedmesh_count_drift_total',
    'The sum of the errors that were found in saved counts, and mended.',
  );

  /** A count that only waits for its save is no drift, so each suspect gets time for one. */
  async function mend(suspects: Miscount[]): Promise<void> {
    if (suspects.length === 0) return;
    await background.pause(2 * settings.countSaveMs);
    background.signal.throwIfAborted();
    const before = new Map(suspects.map((count) => [segmentName(count), count]));
    const wrong = (await findMiscounts(reactions, [...before.values()])).filter((count) => {
      const { size, stamp } = before.get(segmentName(count)) as Miscount;
      return count.size === size && count.stamp === stamp;
    });
    await recount(reactions, wrong);
    await live.reset([...new Set(wrong.map(postOf))]);
    drifted.inc(wrong.length);
    for (const { size, actual } of wrong) drift.inc(Math.abs(size - actual));
  }

  consumeEvents(options, {
    name: 'count_audit',
    field: 'reactionSegments',
    delayMs: settings.countAuditMs,
    async handle(batches) {
      const mismatches: Miscount[] = [];
      for (const segments of chunks(listDistinctSegments(batches), SEGMENTS_PER_READ)) {
        mismatches.push(...(await findMiscounts(reactions, segments)));
        audited.inc(segments.length);
      }
      await mend(mismatches);
      return undefined;
    },
  });
}

export function postCountCheck(
  reactions: EdgeStore,
  live: LiveCounts,
  posts: PostView[],
  settle: Check['settle'],
): Check {
  const keys = posts.map(({ key }) => key);
  const counts = posts.flatMap((post) => REACTION_KINDS.map((kind) => ({ post, kind })));
  const targets = counts.map(({ post, kind }) => targetOf(post.key, kind));
  return {
    async compare() {
      const [tallies, saved, actual] = await Promise.all([
        live.tallies(keys),
        reactions.totals(targets),
        countTargets(reactions, targets),
      ]);
      const shown = tallies.flat();
      return counts.flatMap(({ post, kind }, index) => {
        if (shown[index] === actual[index] && saved[index] === actual[index]) return [];
        const detail = `${kind}s: ${shown[index]} shown, ${saved[index]} saved, ${actual[index]} rows`;
        return [{ kind: FindingKind.POST_COUNT, userId: post.authorId, postId: post.id, detail }];
      });
    },
    settle,
    repair: () => recountTargets(reactions, targets).then(() => live.reset(keys)),
  };
}
