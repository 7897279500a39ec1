import type { Section } from '../sections.ts';

/** The segment of a version that ends an edge. It has no incoming row. */
export const REMOVED = -1;
/** The segment of an edge that waits for its target's consent. It is not counted. */
export const PENDING = -2;

/** A bounded part of the edges into one target. */
export interface Segment {
  targetId: string;
  segment: number;
}

export interface SegmentCount extends Segment {
  size: number;
  /** Of the stored count, for the next to exceed. */
  stamp: number;
}

/** One version of an edge. Versions are added and removed, never changed, so concurrent writers cannot mix. */
export interface Edge extends Segment {
  sourceId: string;
  stamp: number;
}

export type Pair = Pick<Edge, 'sourceId' | 'targetId'>;

/** An owner's four tables, whose columns are the same for all owners. */
export interface EdgeTables {
  outgoing: string;
  incoming: string;
  segments: string;
  noted: string;
}

/** Every write is durable when it resolves, and safe to repeat. A removed edge must not be relied on to come back. */
export type EdgeStore = OutgoingEdges & IncomingEdges & SegmentCounts;

export interface OutgoingEdges {
  addOutgoing(edges: readonly Edge[]): Promise<void>;
  /** Removes this version and, with `includesOlder`, all older ones. The pair must have a newer version. */
  removeOutgoing(edge: Edge, includesOlder: boolean): Promise<void>;
  /** Removes a pair's current version and all older ones, so that no row names the target. */
  erasePair(edge: Edge): Promise<void>;
  /** Removes all of a source's rows. Later writes to that source may be dropped. */
  eraseOutgoing(sourceId: string): Promise<void>;
  /** The current version of each live or pending edge of a source, in an order that depends only on the rows. */
  listOutgoing(sourceId: string): Promise<Edge[]>;
  /** An upper bound on the length of `listOutgoing`, at a fraction of its cost. */
  countOutgoingRows(sourceId: string): Promise<number>;
  /** Every version of a source's edges, from the highest target id down, until there are `limit`. */
  lastOutgoing(sourceId: string, limit: number): Promise<Edge[]>;
  /** Every version of one source's edges, or of all, a bounded number at a time. It omits archived removals. */
  scanOutgoing(sourceId: string | undefined): Section<Edge>;
  /** Every version of these edges. */
  versions(pairs: readonly Pair[]): Promise<Edge[]>;
}

export interface IncomingEdges {
  addIncoming(edges: readonly Edge[]): Promise<void>;
  /** Leaves nothing that names the source. */
  removeIncoming(edge: Edge): Promise<void>;
  /** For an incoming row whose source id is no user's. The id may stay in the store until `eraseIndex`. */
  removeIndexRow(edge: Edge): Promise<void>;
  /** Removes all rows of the target's segment 0. Later writes to it may be dropped. */
  eraseIndex(targetId: string): Promise<void>;
  /** For an index that has no live row: removes what is left of rows that were removed over 80 s ago, and no later write. */
  eraseRemovedIndexRows(targetId: string): Promise<void>;
  /** One segment's edges, by stamp and then source id, both descending. */
  incoming(segment: Segment, after: Pick<Edge, 'stamp' | 'sourceId'> | undefined, limit: number): Promise<Edge[]>;
  countRows(segments: readonly Segment[]): Promise<number[]>;
  /** The rows that have this edge's segment and stamp. It may include recently removed ones. */
  countRowsAtStamp(edge: Edge): Promise<number>;
}

export interface SegmentCounts {
  /** Must precede the segment's first edge, or no scan would find it. Segment 0 is always open. */
  openSegment(segment: Segment): Promise<void>;
  lastSegments(targetIds: readonly string[]): Promise<SegmentCount[]>;
  storedCounts(segments: readonly Segment[]): Promise<SegmentCount[]>;
  /** Of two counts for a segment, the one with the higher stamp is kept, whichever comes last. */
  storeCounts(counts: readonly SegmentCount[]): Promise<void>;
  /** For each target, the sum of its stored counts. */
  totals(targetIds: readonly string[]): Promise<number[]>;

  /** Keeps segments under a label, to be counted later. */
  note(label: string, segments: readonly Segment[]): Promise<void>;
  /** In batches. Each may be forgotten once the caller asks for the next. */
  noted(label: string): AsyncIterable<Segment[]>;
}

export function segmentName({ targetId, segment }: Segment): string {
  return `${segment}:${targetId}`;
}
