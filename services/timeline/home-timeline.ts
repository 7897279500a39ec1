import {
  FeedSource,
  type GetHomeTimelineRequest,
  GetHomeTimelineResponseSchema,
} from '../../gen/feedmesh/v1/timeline_pb.ts';
import { type DegradedCount, encodeTokenFields, presentItems } from '../hydration/present.ts';
import { readPage } from '../hydration/read-page.ts';
import { isUnfiltered, parseFeedQuery } from '../model/feed-query.ts';
import { checkId, pageSizeOf } from '../model/fields.ts';
import { MAX_KEY } from '../model/key.ts';
import { PageTokens, type PagingOptions } from '../model/page-token.ts';
import { RankedCursor } from '../model/ranked-cursor.ts';
import { encodeWire } from '../model/wire.ts';
import type { HomeFeeds, OpenFeed } from './home-feeds.ts';
import type { RankedPage, RankedPages } from './ranked/ranked-pages.ts';

/** A first page fetches this many keys more than it shows, in case some are filtered out. */
const SPARE_KEYS = 4;
const WHOLE = encodeWire(GetHomeTimelineResponseSchema, { source: FeedSource.FOLLOWING });
const DEGRADED = encodeWire(GetHomeTimelineResponseSchema, { degraded: true });

interface Parts extends PagingOptions {
  feeds: HomeFeeds;
  rankedPages: RankedPages;
  totals?: DegradedCount;
}

export async function getHomeTimeline(parts: Parts, request: GetHomeTimelineRequest): Promise<Uint8Array> {
  const { userId, pageToken, idsOnly } = request;
  checkId('user_id', userId);
  if (new PageTokens(parts.tokenCipher, 'home', userId).isEncrypted(pageToken, 'ranked') && mayFallBack(request)) {
    const open = await parts.feeds.open({ userId });
    return presentFallback(parts, open, await readFallback(parts, request, open), idsOnly, '');
  }
  const query = parseFeedQuery(request, parts, 'home', userId);
  const { cursor, size } = query;

  const open = await parts.feeds.open({ userId, limit: cursor.before === MAX_KEY ? size + SPARE_KEYS : undefined });
  const page = await readPage(open.feed, open.read, query);
  const { read, degraded } = open;

  const isEmpty = page.posts.length === 0 && pageToken === '' && page.nextToken === '' && !degraded;
  if (isEmpty && mayFallBack(request)) {
    const fallback = await readFallback(parts, request, open);
    if (fallback.posts.length > 0) return presentFallback(parts, open, fallback, idsOnly, page.newerToken);
  }
  // A poll that may have missed posts ends, and stays where it was, so that a later one finds them.
  const tokens =
    degraded && cursor.isPoll ? encodeTokenFields('', pageToken) : encodeTokenFields(page.nextToken, page.newerToken);
  return presentItems(read, page.posts, {
    idsOnly,
    rest: tokens + WHOLE,
    whenDegraded: DEGRADED,
    degraded,
    totals: parts.totals,
  });
}

function mayFallBack({ disableFallback, filter }: GetHomeTimelineRequest): boolean {
  return !disableFallback && isUnfiltered(filter);
}

function readFallback(
  { rankedPages, limits, tokenCipher }: Parts,
  request: GetHomeTimelineRequest,
  open: OpenFeed,
): Promise<RankedPage> {
  const { userId, pageSize, pageToken } = request;
  const tokens = new PageTokens(tokenCipher, 'home', userId);
  return rankedPages.read(open, {
    ...{ userId, tokens },
    cursor: RankedCursor.parse(tokens, pageToken),
    size: pageSizeOf(pageSize, limits),
    profile: '',
    includeScores: false,
    idsOnly: request.idsOnly,
    prefersBoard: true,
  });
}

function presentFallback(
  { totals }: Parts,
  { read }: OpenFeed,
  page: RankedPage,
  idsOnly: boolean,
  newerToken: string,
): Promise<Uint8Array> {
  const source = page.isOnBoard ? FeedSource.TRENDING : FeedSource.RECOMMENDED;
  const rest = encodeTokenFields(page.nextToken, newerToken) + encodeWire(GetHomeTimelineResponseSchema, { source });
  return presentItems(read, page.posts, { idsOnly, rest, whenDegraded: DEGRADED, degraded: page.degraded, totals });
}
