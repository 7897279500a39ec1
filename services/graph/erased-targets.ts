import { LRUCache } from 'lru-cache';
import type { MarkRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { chunks } from '../platform/collections.ts';
import { type MarkWriter, markAbove, writeMarks } from './mark-writer.ts';
import { type GraphStore, getCollectionKey, MarkKind } from './store/graph-store.ts';

const LOOKUP_BATCH_SIZE = 200;
/** A scan reads one partition per target, so one that finds nothing is not repeated for this long per target. */
const COOLDOWN_MS_PER_TARGET = 5;
/** Scans of fewer targets cost one batch, and have no cooldown. */
const MIN_TARGETS_FOR_COOLDOWN = LOOKUP_BATCH_SIZE;
const MAX_COOLDOWNS = 10_000;

/** `marks` share a user, kind and list. Stops after the first batch with an erased target. Returns the number cleared. */
export type ClearErasedTargets = (marks: readonly MarkRecord[]) => Promise<number>;

/**
 * Clears blocks, mutes and list members whose target is erased. Erasure cannot find them, since they have no index by
 * target, and no listing shows them, so their owner could not free the quota that they use.
 */
export function createErasedTargetCleaner(store: GraphStore, markWriter: MarkWriter): ClearErasedTargets {
  const cooldowns = new LRUCache<string, true>({ max: MAX_COOLDOWNS });
  return async (marks) => {
    const [first] = marks;
    if (!first || first.kind === MarkKind.list) return 0;
    const cooldownKey = getCollectionKey(first);
    if (cooldowns.has(cooldownKey)) return 0;
    if (marks.length > MIN_TARGETS_FOR_COOLDOWN)
      cooldowns.set(cooldownKey, true, { ttl: marks.length * COOLDOWN_MS_PER_TARGET });
    for (const batch of chunks(marks, LOOKUP_BATCH_SIZE)) {
      const targetIds = batch.map(({ name }) => name);
      const erasures = await store.marks.upTo(targetIds, MarkKind.erased);
      const erasedIds = new Set(erasures.map(({ userId }) => userId));
      if (erasedIds.size === 0) continue;
      const cleared = batch.filter(({ name }) => erasedIds.has(name)).map((mark) => markAbove(mark, mark, false));
      // Written as an import, which emits no event that would name the erased account.
      await writeMarks(markWriter, cleared, true);
      cooldowns.delete(cooldownKey);
      return cleared.length;
    }
    return 0;
  };
}
