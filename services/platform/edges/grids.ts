import { PARTITIONS_A_REQUEST } from '../cassandra.ts';
import { chunks } from '../collections.ts';
import type { Pair } from './edge-store.ts';

/** Bounds the pairs that a request looks up in vain. */
const MAX_CELLS = 200;

/** Every source with every target, which one request can ask for. */
export interface Grid {
  sourceIds: Set<string>;
  targetIds: Set<string>;
}

/** Few grids that cover the pairs. No pair is in two. */
export function gridsOver(pairs: readonly Pair[]): Grid[] {
  const grids: Grid[] = [];
  let open: Grid | undefined;
  for (const [sourceId, own] of Map.groupBy(pairs, (pair) => pair.sourceId)) {
    const targetIds = [...new Set(own.map(({ targetId }) => targetId))];
    const joined = open && new Set([...open.targetIds, ...targetIds]);
    if (
      open &&
      joined &&
      open.sourceIds.size < PARTITIONS_A_REQUEST &&
      (open.sourceIds.size + 1) * joined.size <= MAX_CELLS
    ) {
      open.sourceIds.add(sourceId);
      open.targetIds = joined;
      continue;
    }
    const parts = chunks(targetIds, MAX_CELLS).map((some) => ({
      sourceIds: new Set([sourceId]),
      targetIds: new Set(some),
    }));
    grids.push(...parts);
    // A grid that grew could take in a target of its source's other parts.
    open = parts.length === 1 ? parts[0] : undefined;
  }
  return grids;
}
