import type { CallOptions } from '@connectrpc/connect';
import { type BatchGetPostsResponse, PublishService } from '../gen/feedmesh/v1/publish_pb.ts';
import { startClock } from './attempt.ts';
import { call } from './call.ts';
import type { Link } from './link.ts';
import type { Fields } from './request.ts';

/**
 * Calls `BatchGetPosts` until no id remains, and returns all items in one response. `timeoutMs` covers all the calls.
 * A caller that sets `allowPartial` gets the server's first response instead.
 */
export async function batchGetPosts(link: Link, fields: Fields, options: CallOptions): Promise<BatchGetPostsResponse> {
  const getRemainingMs = startClock(options);
  const getBatch = async (postIds: unknown): Promise<BatchGetPostsResponse> => {
    const timeoutMs = Number.isFinite(getRemainingMs()) ? Math.max(getRemainingMs(), 1) : undefined;
    const request = { ...fields, postIds, allowPartial: true };
    return (await call(link, PublishService.method.batchGetPosts, request, {
      ...options,
      timeoutMs,
    })) as BatchGetPostsResponse;
  };
  const response = await getBatch(fields.postIds);
  while (!fields.allowPartial && response.remainingPostIds.length > 0) {
    const { items, remainingPostIds } = await getBatch(response.remainingPostIds);
    response.items.push(...items);
    response.remainingPostIds = remainingPostIds;
  }
  return response;
}
