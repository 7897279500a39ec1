import type { PostRef } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { storeKeyOf } from '../platform/cache/shared-cache.ts';
import { keyFrom, keyHex } from './key.ts';

/** The shared caches that reads look into themselves. The service that owns the data deletes what a write makes stale. */
export const CacheName = {
  /** Small records, and summaries of large ones. */
  posts: 'entry',
  completePosts: 'complete-entry',
  keys: 'id',
  heads: 'head',
  counts: 'counts',
  ownReactions: 'own',
  viewers: 'viewer',
  accounts: 'user',
} as const;

/** What a change of the user's follows makes stale. */
export function followingKeyOf(userId: string): string {
  return storeKeyOf(CacheName.viewers, userId);
}

/** What a change of their privacy, status, blocks, mutes or profile makes stale. */
export function accountKeysOf(userId: string): string[] {
  return [followingKeyOf(userId), storeKeyOf(CacheName.accounts, userId)];
}

export type PostName = Pick<PostRef, 'key' | 'authorId' | 'postId'>;

/** What creating, editing or deleting this post makes stale. */
export function getPostCacheKeys({ key, authorId, postId }: PostName): string[] {
  const postKeys = [CacheName.posts, CacheName.completePosts].map((name) => storeKeyOf(name, keyHex(keyFrom(key))));
  return [...postKeys, storeKeyOf(CacheName.keys, postId), storeKeyOf(CacheName.heads, authorId)];
}
