import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import {
  type BatchGetPostsRequest,
  BatchGetPostsResponseSchema,
  type GetPostRequest,
} from '../../gen/feedmesh/v1/publish_pb.ts';
import type { ReadContext } from '../hydration/hydrator.ts';
import { filterVisible, loadPostsById, postNotFound } from '../hydration/load-posts.ts';
import { PageBuilder, type PageItem } from '../hydration/page-builder.ts';
import { presentItems } from '../hydration/present.ts';
import { toFeedItem } from '../hydration/select-entries.ts';
import { checkId, checkIds, checkOptionalId } from '../model/fields.ts';
import { MAX_PAGE_BYTES, MAX_REPLY_BYTES } from '../model/reply-size.ts';
import { encodeWire } from '../model/wire.ts';
import { Failure } from '../platform/errors.ts';
import type { Parts } from './parts.ts';

/** Leaves room for a profile that grows between the size check and encoding. */
const MAX_BATCH_BYTES = MAX_REPLY_BYTES - 2 ** 14;

export async function getPost(parts: Parts, { viewerId, postId }: GetPostRequest): Promise<Uint8Array> {
  checkId('post_id', postId);
  const { read, items } = await loadItems(parts, viewerId, [postId], MAX_PAGE_BYTES);
  if (items.length === 0) throw postNotFound();
  return presentItems(read, items);
}

export async function batchGetPosts(parts: Parts, request: BatchGetPostsRequest): Promise<Uint8Array> {
  const { viewerId, postIds, allowPartial } = request;
  checkIds('post_ids', postIds, parts.limits.maxPageSize);
  const maxBytes = allowPartial ? MAX_PAGE_BYTES : MAX_BATCH_BYTES;
  const { read, items, consumedCount } = await loadItems(parts, viewerId, postIds, maxBytes);
  const remainingPostIds = postIds.slice(consumedCount);
  if (remainingPostIds.length === 0) return presentItems(read, items);
  if (allowPartial)
    return presentItems(read, items, { rest: encodeWire(BatchGetPostsResponseSchema, { remainingPostIds }) });
  // A caller that does not read `remaining_post_ids` would take the omitted posts for deleted ones.
  const problem = `only the first ${consumedCount} of ${postIds.length} post_ids fit in a response of ${MAX_REPLY_BYTES} bytes`;
  const message = `${problem}; set allow_partial and request remaining_post_ids again, or send fewer ids`;
  throw new Failure(ErrorReason.FIELD_TOO_LARGE, message, 'post_ids');
}

/** `consumedCount` is the number of leading `postIds` that `items` covers. */
async function loadItems(
  { hydrator }: Parts,
  viewerId: string,
  postIds: readonly string[],
  maxBytes: number,
): Promise<{ read: ReadContext; items: PageItem[]; consumedCount: number }> {
  checkOptionalId('viewer_id', viewerId);
  const read = await hydrator.openRead(viewerId);
  const posts = (await loadPostsById(read.loaders, postIds)).map((post) => filterVisible(read.viewer, post, true));
  const page = new PageBuilder(read, { size: postIds.length, maxBytes });
  const { length: consumedCount } = await page.add(posts.map((post) => post && toFeedItem(post)));
  return { read, items: page.items, consumedCount };
}
