import { create } from '@bufbuild/protobuf';
import { type EdgeChange, EdgeChangeSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { stampAbove } from '../stamp.ts';
import { type Edge, type EdgeStore, type Pair, REMOVED, type SegmentCount, segmentName } from './edge-store.ts';
import { currentVersions, hasIncomingRow, isLive, type Version } from './versions.ts';

/** A change from the version that was found. With that version again, it repeats the steps of an earlier attempt. */
export function changeOf(
  { sourceId, targetId }: Pair,
  { stamp, segment }: Version,
  found: Version | undefined,
): EdgeChange {
  const replaced = { replacedStamp: found?.stamp ?? 0, replacedSegment: found?.segment ?? REMOVED };
  return create(EdgeChangeSchema, { sourceId, targetId, stamp, segment, ...replaced });
}

/** A live write's change. Where `segment` is 0, `assignSegments` picks the real one. */
export function changeAbove(pair: Pair, segment: number, found: Version | undefined): EdgeChange {
  return changeOf(pair, { stamp: stampAbove(found?.stamp ?? 0), segment }, found);
}

export function replacedBy({ sourceId, targetId, replacedStamp, replacedSegment }: EdgeChange): Edge {
  return { sourceId, targetId, stamp: replacedStamp, segment: replacedSegment };
}

/** The changes to those of these versions that are newer than what is stored. */
export async function changesToNewer(store: EdgeStore, versions: readonly Edge[]): Promise<EdgeChange[]> {
  return selectNewerChanges(versions, await store.versions([...currentVersions(versions).values()]));
}

/** Last-write-wins: the change to each pair's newest of `versions`, if that is newer than all its `storedVersions`. */
export function selectNewerChanges(versions: readonly Edge[], storedVersions: readonly Edge[]): EdgeChange[] {
  const current = currentVersions(storedVersions);
  return [...currentVersions(versions)].flatMap(([name, edge]) =>
    edge.stamp > (current.get(name)?.stamp ?? 0) ? [changeOf(edge, edge, current.get(name))] : [],
  );
}

/**
 * Puts each new edge in its target's last segment, and opens another where that has about `segmentSize`.
 * `lastSegments` may have been read beforehand, for all the targets.
 */
export async function assignSegments(
  store: EdgeStore,
  changes: readonly EdgeChange[],
  segmentSize: number,
  lastSegments?: SegmentCount[],
): Promise<void> {
  const added = changes.filter((change) => isLive(change) && change.stamp !== change.replacedStamp);
  const lasts = lastSegments ?? (await store.lastSegments([...new Set(added.map(({ targetId }) => targetId))]));
  const stored = new Set(lasts.map(segmentName));
  const byTarget = new Map(lasts.map((last) => [last.targetId, last]));
  for (const change of added) change.segment = takeRoom(byTarget.get(change.targetId) as SegmentCount, segmentSize);
  const opened = new Map(
    added.filter((edge) => !stored.has(segmentName(edge))).map((edge) => [segmentName(edge), edge]),
  );
  await Promise.all([...opened.values()].map((segment) => store.openSegment(segment)));
}

/** Counts one more edge into `last`, which moves on when it is full. Returns the edge's segment. */
export function takeRoom(last: SegmentCount, segmentSize: number): number {
  if (last.size >= segmentSize) Object.assign(last, { segment: last.segment + 1, size: 0 });
  last.size++;
  return last.segment;
}

/** Ends these edges through `write`, which keeps counts and caches true. Returns each pair's remaining version. */
export async function endEdges(
  store: EdgeStore,
  edges: readonly Edge[],
  write: (changes: EdgeChange[]) => Promise<unknown>,
): Promise<Edge[]> {
  const current = [...currentVersions([...edges, ...(await store.versions(edges))]).values()];
  const removals = current.filter(hasIncomingRow).map((edge) => changeAbove(edge, REMOVED, edge));
  if (removals.length > 0) await write(removals);
  return [...removals, ...current.filter((edge) => !hasIncomingRow(edge))];
}
