import type { EdgeChange } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { replacedBy } from './changes.ts';
import type { Edge, EdgeStore } from './edge-store.ts';
import { compareVersions, currentVersions, hasIncomingRow, pairName, readCurrent } from './versions.ts';

/** Even, as an owner may give a stamp's parity a meaning. */
const COPY_ABOVE = 2;

/** What an owner keeps in step with its edges. */
export interface Dependents {
  /** By default the incoming row comes first: once anyone can see the edge, a scan of its target finds it. */
  isUnordered?: boolean;
  /** Further incoming rows that come and go with this version, as indexes. */
  mirrorsOf?(edge: Edge): Edge[];
  /** True of a replaced version whose outgoing row the caller deletes later, so that a crash leaves it to be found again. */
  defersRemoval?(edge: Edge): boolean;
}

export interface Settled {
  /** By pair name. */
  current: Map<string, Edge>;
  removed: Edge[];
}

/**
 * Writes the rows of `changes`, and returns a function that removes the versions that they replace, once. It has
 * already run if a change may end a row that listings show. Otherwise it only resolves races, and may follow the reply.
 */
export async function storeChanges(
  store: EdgeStore,
  changes: readonly EdgeChange[],
  isReplay: boolean,
  dependents: Dependents = {},
): Promise<{ settled: Settled | undefined; settle(): Promise<Settled> }> {
  await addEdges(store, isReplay ? await edgesToReplay(store, changes) : changes, dependents);
  const known = [...changes, ...changes.map(replacedBy).filter(({ stamp }) => stamp > 0)];
  let settling: Promise<Settled> | undefined;
  const settle = (): Promise<Settled> => (settling ??= removeReplaced(store, known, dependents));
  const onlyAdds = changes.every((change) => hasIncomingRow(change) && !hasIncomingRow(replacedBy(change)));
  return { settled: onlyAdds && !isReplay ? undefined : await settle(), settle };
}

export async function addEdges(
  store: EdgeStore,
  edges: readonly Edge[],
  { mirrorsOf, isUnordered }: Dependents = {},
): Promise<void> {
  const incoming = store.addIncoming(
    edges.filter(hasIncomingRow).flatMap((edge) => [edge, ...(mirrorsOf?.(edge) ?? [])]),
  );
  if (!isUnordered) await incoming;
  await Promise.all([incoming, store.addOutgoing(edges)]);
}

/**
 * Removes the versions of these edges that a newer one replaces, the given ones included.
 * Every writer does this after writing, so the last of several sees them all.
 */
export async function removeReplaced(
  store: EdgeStore,
  known: readonly Edge[],
  { mirrorsOf, defersRemoval }: Dependents = {},
): Promise<Settled> {
  const stored = await store.versions([...currentVersions(known).values()]);
  const current = currentVersions(stored);
  // A pair without any row was erased, and its new outgoing row was dropped. The incoming row must go too.
  const older = [...stored, ...known].filter((edge) => {
    const newest = current.get(pairName(edge));
    return !newest || compareVersions(edge, newest) < 0;
  });
  const removed = [...new Map(older.map((edge) => [`${edge.stamp}:${edge.segment}:${pairName(edge)}`, edge])).values()];
  await Promise.all(
    removed
      .filter(hasIncomingRow)
      .flatMap((edge) => [
        store.removeIncoming(edge),
        ...(mirrorsOf?.(edge) ?? []).map((row) => store.removeIndexRow(row)),
      ]),
  );
  const deletable = removed.filter((edge) => !defersRemoval?.(edge));
  const deletes = [...Map.groupBy(deletable, pairName)].map(([name, versions]) => {
    const newest = versions.reduce((a, b) => (compareVersions(b, a) > 0 ? b : a));
    // In Cassandra, writing a range tombstone costs time in proportion to those that the partition has. So the most
    // common case, which cannot occur twice in a row, deletes one row.
    const isPlainUndo = versions.length === 1 && hasIncomingRow(newest) && !hasIncomingRow(current.get(name));
    return store.removeOutgoing(newest, !isPlainUndo);
  });
  await Promise.all(deletes);
  return { current, removed };
}

/** True of a change that died half-way, and that its replay did not finish. */
export function hadNoEffect(change: Edge, current: Edge): boolean {
  return current.stamp < change.stamp || current.stamp === change.stamp + COPY_ABOVE;
}

/** A write that died half-way was never acknowledged, so finishing it must not undo one that was acknowledged since. */
async function edgesToReplay(store: EdgeStore, changes: readonly EdgeChange[]): Promise<Edge[]> {
  // A removal has one row: either it is there, or the call had no effect.
  const added = changes.filter(hasIncomingRow);
  const found = await readCurrent(store, added);
  return added.flatMap((change, index): Edge[] => {
    const current = found[index];
    // If the change itself is current, its incoming row may still be missing.
    if (!current || [change, replacedBy(change)].some((edge) => compareVersions(current, edge) === 0)) return [change];
    // The current row, copied above this version, also makes its incoming row one to remove.
    return compareVersions(current, change) < 0 ? [{ ...current, stamp: change.stamp + COPY_ABOVE }] : [];
  });
}
