import type { ListingPosition } from '../../gen/feedmesh/internal/v1/page_token_pb.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { type Listing, type Position, packPosition, unpackPosition } from '../platform/edges/scan.ts';
import type { Section } from '../platform/sections.ts';
import { MAX_ID_BYTES, type PageLimits, pageSizeOf } from './fields.ts';
import { fillPage } from './fill-page.ts';
import type { PageTokens } from './page-token.ts';

/** Above the size of any packed position. */
const PADDED_POSITION_BYTES = MAX_ID_BYTES + 16;

export interface ListingRequest {
  pageSize: number;
  pageToken: string;
}

export interface ListingQuery {
  tokens: PageTokens;
  after: Position | undefined;
  size: number;
}

export const NO_ENTRIES: Listing<never> = async () => ({ entries: [], hasMore: false });

export function parseListingQuery(
  { pageSize, pageToken }: ListingRequest,
  limits: PageLimits,
  tokens: PageTokens,
): ListingQuery {
  const after = pageToken ? decodePosition(tokens.read(pageToken, 'listing')) : undefined;
  return { tokens, after, size: pageSizeOf(pageSize, limits) };
}

/** `select` is that of `fillPage`. */
export async function readListing<Entry extends Position, Item>(
  { tokens, after, size }: ListingQuery,
  listing: Listing<Entry>,
  select: (entries: readonly Entry[]) => Promise<(Item | undefined)[]>,
): Promise<{ items: Item[]; nextPageToken: string }> {
  const { items, last } = await fillPage({
    ...{ size, after, select },
    async read(position, limit) {
      const { entries, hasMore } = await listing(position, limit);
      return { entries, end: hasMore ? entries.at(-1) : undefined };
    },
  });
  return {
    items,
    nextPageToken: last?.position ? tokens.write({ case: 'listing', value: encodePosition(last.position) }) : '',
  };
}

function encodePosition(position: Position): Omit<ListingPosition, '$typeName'> {
  const packed = packPosition(position);
  return { paddedEdge: Buffer.concat([packed], PADDED_POSITION_BYTES), edgeLength: packed.length };
}

function decodePosition({ paddedEdge, edgeLength }: ListingPosition): Position | undefined {
  return unpackPosition(paddedEdge.subarray(0, edgeLength));
}

/** For the few entries that one user can have, which are read whole. */
export function listingOf<Entry extends Position>(all: Entry[]): Listing<Entry> {
  const sorted = all.toSorted(latestFirst);
  return async (after, limit) => {
    const rest = sorted.filter((entry) => !after || latestFirst(after, entry) < 0);
    return { entries: rest.slice(0, limit), hasMore: rest.length > limit };
  };
}

function latestFirst(a: Position, b: Position): number {
  return b.stamp - a.stamp || Number(a.sourceId < b.sourceId) - Number(a.sourceId > b.sourceId);
}

/** Returns one step of `section` as a page. The token is authenticated, so its cursor can go to the stores unchecked. */
export async function readStep<Item>(
  section: Section<Item>,
  tokens: PageTokens,
  pageToken: string,
): Promise<{ items: Item[]; nextPageToken: string }> {
  const { items, cursor } = await section(pageToken ? tokens.read(pageToken, 'scanCursor') : NO_BYTES);
  return { items, nextPageToken: cursor.length > 0 ? tokens.write({ case: 'scanCursor', value: cursor }) : '' };
}
