import type { MessageInitShape } from '@bufbuild/protobuf';
import type {
  FollowerSpan,
  LatestFollowersSchema,
  LoadLatestFollowersRequest,
  ScanFollowersRequest,
  ScanFollowersResponse,
} from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { type Edge, type EdgeStore, PENDING, type Segment, type SegmentCount } from '../platform/edges/edge-store.ts';
import { incomingOf, readFromLastSegment, sectionOf } from '../platform/edges/scan.ts';

const MAX_TOTAL = 2000;
/** Followers fill segments in order of arrival, so recent ones are in the last. */
const MAX_SEGMENTS = 16;

export async function loadLatestFollowers(
  follows: EdgeStore,
  { userId: targetId, spans, limit, withTotals }: LoadLatestFollowersRequest,
): Promise<MessageInitShape<typeof LatestFollowersSchema>[]> {
  return readFromLastSegment(follows, targetId, (last) => {
    const recent = Array.from({ length: Math.min(last + 1, MAX_SEGMENTS) }, (_, index) => last - index);
    return Promise.all(
      spans.map(async (span) => {
        const segments = (span.pending ? [PENDING] : recent).map((segment) => ({ targetId, segment }));
        const edges = await readSpan(follows, segments, span, limit + 1);
        const counted = withTotals && edges.length > limit ? await readSpan(follows, segments, span, MAX_TOTAL) : edges;
        const latest = edges.slice(0, limit);
        return {
          followerIds: latest.map(({ sourceId }) => sourceId),
          stamps: latest.map(({ stamp }) => stamp),
          total: counted.length,
        };
      }),
    );
  });
}

async function readSpan(
  follows: EdgeStore,
  segments: Segment[],
  { fromStamp, beforeStamp }: FollowerSpan,
  limit: number,
): Promise<Edge[]> {
  const edges: Edge[] = [];
  // An older follow does not end the search, as an import puts those in the last segment too.
  for (const segment of segments) {
    if (edges.length === limit) break;
    const rows = await follows.incoming(segment, { stamp: beforeStamp, sourceId: '' }, limit - edges.length);
    edges.push(...rows.filter(({ stamp }) => stamp >= fromStamp));
  }
  return edges;
}

/** With `countFirst`, an audience of one segment costs two reads: its segment row has the count. */
export async function scanFollowers(
  follows: EdgeStore,
  { userId, cursor, limit, countFirst }: ScanFollowersRequest,
): Promise<Omit<ScanFollowersResponse, '$typeName'>> {
  const [last] = (await follows.lastSegments([userId])) as [SegmentCount];
  let followerCount = 0;
  if (countFirst) followerCount = last.segment === 0 ? last.size : ((await follows.totals([userId]))[0] as number);
  if (followerCount > limit) return { followerCount, followerIds: [], cursor: NO_BYTES };
  const page = await sectionOf(incomingOf(follows, userId, last), limit)(cursor);
  return { followerCount, followerIds: page.items.map(({ sourceId }) => sourceId), cursor: page.cursor };
}
