import { type Edge, type EdgeStore, type Pair, REMOVED } from './edge-store.ts';

export type Version = Pick<Edge, 'stamp' | 'segment'>;

export function pairName({ sourceId, targetId }: Pair): string {
  return `${sourceId.length}:${sourceId}${targetId}`;
}

/** Neither removed nor pending. */
export function isLive(edge: Version | undefined): boolean {
  return edge !== undefined && edge.segment >= 0;
}

export function hasIncomingRow(edge: Version | undefined): boolean {
  return edge !== undefined && edge.segment !== REMOVED;
}

export function compareVersions(a: Version, b: Version): number {
  return a.stamp - b.stamp || a.segment - b.segment;
}

/** The version that counts, for each value of `nameOf`. */
export function currentVersions<E extends Edge>(
  edges: readonly E[],
  nameOf: (edge: Edge) => string = pairName,
): Map<string, E> {
  const current = new Map<string, E>();
  for (const edge of edges) {
    const name = nameOf(edge);
    const other = current.get(name);
    if (!other || compareVersions(edge, other) > 0) current.set(name, edge);
  }
  return current;
}

/** For each pair, the version that counts. */
export async function readCurrent(store: EdgeStore, pairs: readonly Pair[]): Promise<(Edge | undefined)[]> {
  const current = currentVersions(await store.versions(pairs));
  return pairs.map((pair) => current.get(pairName(pair)));
}
