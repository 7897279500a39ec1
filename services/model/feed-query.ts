import type { TimelineFilter } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { FeedCursor } from './feed-cursor.ts';
import { checkSize, checkText, MAX_ID_BYTES, pageSizeOf, wholeMs } from './fields.ts';
import { firstKeyAt, type Key } from './key.ts';
import { PageTokens, type PagingOptions } from './page-token.ts';

const MAX_KINDS = 20;
const LATEST_START_MS = 2 ** 47;

export interface FeedRequest {
  pageSize: number;
  pageToken: string;
  idsOnly: boolean;
  filter?: TimelineFilter;
}

/** What every timeline's request comes down to. */
export interface FeedQuery {
  tokens: PageTokens;
  cursor: FeedCursor;
  size: number;
  idsOnly: boolean;
  filter: TimelineFilter | undefined;
}

/** `name` is the call, and each field that says whose timeline it is. */
export function parseFeedQuery(
  { pageSize, pageToken, idsOnly, filter }: FeedRequest,
  { limits, tokenCipher }: PagingOptions,
  ...name: string[]
): FeedQuery {
  const size = pageSizeOf(pageSize, limits);
  const tokens = new PageTokens(tokenCipher, ...name, ...(filter ? describe(filter) : []));
  return { tokens, cursor: FeedCursor.parse(tokens, pageToken, Date.now(), startOf(filter)), size, idsOnly, filter };
}

export function passesFilter(
  filter: TimelineFilter,
  post: { kind: string; hasMedia: boolean },
  isRepost: boolean,
): boolean {
  if ((filter.excludeReposts && isRepost) || (filter.mediaOnly && !post.hasMedia)) return false;
  return filter.kinds.length === 0 || filter.kinds.includes(post.kind);
}

export function isUnfiltered(filter: TimelineFilter | undefined): boolean {
  return !filter || (describe(filter).length === 0 && !filter.startTime);
}

/** Nothing for an empty filter, so that it is the same query as none. */
function describe({ excludeReposts, mediaOnly, kinds }: TimelineFilter): string[] {
  checkSize('filter.kinds', kinds.length, MAX_KINDS, 'kinds');
  for (const kind of kinds) checkText('filter.kinds', kind, MAX_ID_BYTES);
  return excludeReposts || mediaOnly || kinds.length > 0 ? [`${excludeReposts} ${mediaOnly}`, ...kinds.toSorted()] : [];
}

function startOf(filter: TimelineFilter | undefined): Key | undefined {
  if (!filter?.startTime) return undefined;
  return firstKeyAt(Math.min(wholeMs(filter.startTime) + 1, LATEST_START_MS));
}
