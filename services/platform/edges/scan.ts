import { asBuffer, NO_BYTES } from '../bytes.ts';
import { ROWS_A_STEP, type Section } from '../sections.ts';
import { type Edge, type EdgeStore, PENDING, type SegmentCount } from './edge-store.ts';

const POSITION_BYTES = 12;

/** A place in a listing: the last entry returned. */
export type Position = Pick<Edge, 'segment' | 'stamp' | 'sourceId'>;

/** Reads up to `limit` entries after a position, latest first. */
export type Listing<Entry extends Position = Position> = (
  after: Position | undefined,
  limit: number,
) => Promise<{ entries: Entry[]; hasMore: boolean }>;

export function packPosition({ segment, stamp, sourceId }: Position): Buffer {
  const bytes = Buffer.alloc(POSITION_BYTES + Buffer.byteLength(sourceId));
  bytes.write(sourceId, bytes.writeDoubleBE(stamp, bytes.writeInt32BE(segment)));
  return bytes;
}

/** Undefined for bytes that are no position. */
export function unpackPosition(packed: Uint8Array): Position | undefined {
  const bytes = asBuffer(packed);
  if (bytes.length <= POSITION_BYTES || !Number.isSafeInteger(bytes.readDoubleBE(4))) return undefined;
  return {
    segment: bytes.readInt32BE(),
    stamp: bytes.readDoubleBE(4),
    sourceId: bytes.toString('utf8', POSITION_BYTES),
  };
}

/** The edges into a target. Rows never move, so an edge that is there throughout a scan comes exactly once. */
export function incomingOf(
  store: EdgeStore,
  targetId: string,
  lastSegment?: Pick<SegmentCount, 'segment'>,
): Listing<Edge> {
  return async (after, limit) => {
    const last = lastSegment ?? ((await store.lastSegments([targetId]))[0] as SegmentCount);
    return readSegments(store, targetId, [Math.min(after?.segment ?? Infinity, last.segment), 0], after, limit);
  };
}

export function pendingOf(store: EdgeStore, targetId: string): Listing<Edge> {
  return (after, limit) => readSegments(store, targetId, [PENDING, PENDING], after, limit);
}

export function sectionOf<Entry extends Position>(
  listing: Listing<Entry>,
  limit: number = ROWS_A_STEP,
): Section<Entry> {
  return async (cursor) => {
    const { entries, hasMore } = await listing(unpackPosition(cursor), limit);
    return { items: entries, cursor: hasMore ? packPosition(entries.at(-1) as Entry) : NO_BYTES };
  };
}

async function readSegments(
  store: EdgeStore,
  targetId: string,
  [top, bottom]: [number, number],
  after: Position | undefined,
  limit: number,
): Promise<{ entries: Edge[]; hasMore: boolean }> {
  const edges: Edge[] = [];
  for (let segment = top; segment >= bottom && edges.length <= limit; segment--) {
    const start = segment === after?.segment ? after : undefined;
    edges.push(...(await store.incoming({ targetId, segment }, start, limit + 1 - edges.length)));
  }
  return { entries: edges.slice(0, limit), hasMore: edges.length > limit };
}

/** Returns `read` of the target's last segment. It starts with segment 0, so a small target takes one round trip. */
export async function readFromLastSegment<Result>(
  store: EdgeStore,
  targetId: string,
  read: (lastSegment: number) => Promise<Result>,
): Promise<Result> {
  const [[last], result] = await Promise.all([store.lastSegments([targetId]), read(0)]);
  return last?.segment ? read(last.segment) : result;
}
