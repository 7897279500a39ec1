import { type GetRankedFeedRequest, GetRankedFeedResponseSchema } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { type DegradedCount, encodeTokenFields, presentItems } from '../../hydration/present.ts';
import { checkId, checkOptionalId, pageSizeOf } from '../../model/fields.ts';
import { PageTokens, type PagingOptions } from '../../model/page-token.ts';
import { RankedCursor } from '../../model/ranked-cursor.ts';
import { encodeWire } from '../../model/wire.ts';
import type { HomeFeeds } from '../home-feeds.ts';
import type { RankedPages } from './ranked-pages.ts';
import type { Rankings } from './rankings.ts';

const DEGRADED = encodeWire(GetRankedFeedResponseSchema, { degraded: true });

interface Parts extends PagingOptions {
  feeds: HomeFeeds;
  rankedPages: RankedPages;
  rankings: Rankings;
  totals?: DegradedCount;
}

export async function getRankedFeed(
  { feeds, rankedPages, rankings, limits, tokenCipher, totals }: Parts,
  request: GetRankedFeedRequest,
): Promise<Uint8Array> {
  const { userId, profile, includeScores, idsOnly } = request;
  checkId('user_id', userId);
  checkOptionalId('profile', profile);
  const size = pageSizeOf(request.pageSize, limits);
  const tokens = new PageTokens(tokenCipher, 'ranked', userId, profile || 'default');
  const cursor = RankedCursor.parse(tokens, request.pageToken);

  const open = await feeds.open({ userId });
  const page = await rankedPages.read(open, {
    userId,
    profile,
    includeScores,
    idsOnly,
    size,
    tokens,
    cursor,
    prefersBoard: false,
  });
  const keys = page.posts.map(({ post }) => post.key);
  const isUnmarked = request.markSeen && !(await rankings.markSeen(userId, keys, !page.isRanked));
  return presentItems(open.read, page.posts, {
    idsOnly,
    scores: page.scores,
    rest: encodeTokenFields(page.nextToken),
    whenDegraded: DEGRADED,
    degraded: page.degraded || isUnmarked,
    totals,
  });
}
