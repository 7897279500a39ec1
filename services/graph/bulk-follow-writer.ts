import { LRUCache } from 'lru-cache';
import type { EdgeChange } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { LoadingCache } from '../platform/cache/loading-cache.ts';
import { takeRoom } from '../platform/edges/changes.ts';
import {
  type Edge,
  type EdgeStore,
  type Segment,
  type SegmentCount,
  segmentName,
} from '../platform/edges/edge-store.ts';
import { recount } from '../platform/edges/recount.ts';
import { isLive } from '../platform/edges/versions.ts';
import { storeChanges } from '../platform/edges/write.ts';

const MAX_LOADS = 4;
const MAX_ACCOUNTS_A_LOAD = 150_000;

/** What this process remembers of a load, to save reads and writes. All of it can be lost. */
interface Load {
  /** Each account's last segment, with the rows that this load has added, which are not counted yet. */
  filling: LoadingCache<SegmentCount>;
  noted: Set<string>;
  opened: Set<string>;
}

/** Writes a bulk load's follows without journal and change log. They are counted when the load ends. */
export class BulkFollowWriter {
  private readonly loads = new LRUCache<string, Load>({
    max: MAX_LOADS,
    ttl: 120_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  constructor(
    private readonly store: EdgeStore,
    private readonly segmentSize: number,
  ) {}

  /** `changes` are live follows. `storedVersions` are the rows that were read for the batch's pairs. */
  async write(loadId: string, changes: EdgeChange[], storedVersions: Edge[]): Promise<void> {
    const load = this.loadNamed(loadId);
    await this.assignSegments(load, changes);
    // Stored follows are counted again too: a change may replace one, or the run that stored it may have died uncounted.
    await this.note(loadId, load, [...changes, ...storedVersions]);
    const { removed } = await (await storeChanges(this.store, changes, false)).settle();
    // A live write may have come between the read of `storedVersions` and these rows.
    await this.note(loadId, load, removed);
  }

  async count(loadId: string): Promise<void> {
    this.loads.delete(loadId);
    for await (const segments of this.store.noted(loadId)) await recount(this.store, segments);
  }

  private loadNamed(loadId: string): Load {
    const load = this.loads.get(loadId) ?? {
      filling: new LoadingCache({
        load: (targetIds) => this.store.lastSegments(targetIds),
        maxBytes: MAX_ACCOUNTS_A_LOAD,
        getBytes: () => 1,
      }),
      noted: new Set(),
      opened: new Set(),
    };
    this.loads.set(loadId, load);
    return load;
  }

  private async assignSegments(load: Load, edges: Edge[]): Promise<void> {
    const lastSegments = await load.filling.getMany(edges.map(({ targetId }) => targetId));
    for (const [index, edge] of edges.entries()) {
      edge.segment = takeRoom(lastSegments[index] as SegmentCount, this.segmentSize);
    }
    await onceEach(
      load.opened,
      edges.filter(({ segment }) => segment > 0),
      (segments) => Promise.all(segments.map((segment) => this.store.openSegment(segment))),
    );
  }

  private note(loadId: string, load: Load, edges: Edge[]): Promise<void> {
    return onceEach(load.noted, edges.filter(isLive), (segments) => this.store.note(loadId, segments));
  }
}

/** Writes the segments that are not in `done`, and adds them to it once that has succeeded. */
async function onceEach(
  done: Set<string>,
  segments: Segment[],
  write: (segments: Segment[]) => Promise<unknown>,
): Promise<void> {
  const fresh = new Map<string, Segment>();
  for (const segment of segments) if (!done.has(segmentName(segment))) fresh.set(segmentName(segment), segment);
  await write([...fresh.values()]);
  if (done.size > MAX_ACCOUNTS_A_LOAD) done.clear();
  for (const name of fresh.keys()) done.add(name);
}
