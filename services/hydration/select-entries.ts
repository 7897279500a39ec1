import type { TimelineFilter } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { passesFilter } from '../model/feed-query.ts';
import { firstKeyAt, type Key, keyBytes, keyFrom, newestFirst, timeOf } from '../model/key.ts';
import { DAY_MS } from '../model/time.ts';
import { maySee, PROFILE, type Viewer } from '../model/visibility.ts';
import { inChunks } from '../platform/collections.ts';
import type { AuthorSet } from './accounts.ts';
import { loadOne } from './define-loader.ts';
import type { ReadContext } from './hydrator.ts';
import { loadAuthors, loadPosts } from './load-posts.ts';
import type { Absent, Loaders } from './loaders.ts';
import { PostView } from './post-view.ts';
import { MAX_KEYS_PER_CALL } from './service-clients.ts';

const REPOST_WINDOW_MS = 7 * DAY_MS;

/** A post, and the repost that brought it, if any. */
export interface FeedItem {
  post: PostView;
  repost: PostView | undefined;
}

/** What decides whether an entry is in a timeline. */
export interface Scope {
  /** Inboxes keep what was pushed before an unfollow, so membership is decided at each read. */
  authorSet: AuthorSet;
  /** The account whose timeline the viewer asked for, if it is one account's. */
  namedId?: string;
}

/** Returns each entry's item, or undefined if it is filtered out. */
export async function selectEntries(
  read: ReadContext,
  scope: Scope,
  filter: TimelineFilter | undefined,
  keys: readonly Key[],
): Promise<(FeedItem | undefined)[]> {
  const { loaders, viewer } = read;
  const entries = await loaders.posts.getMany(keys);
  const targetKeys = entries.filter(isPointer).map(({ pointsTo }) => pointsTo);
  const targets = targetKeys.length > 0 ? await loaders.posts.getMany(targetKeys) : [];
  await loadAuthors(loaders, entries.concat(targets));
  let targetIndex = 0;
  const items = entries.map((entry) =>
    selectEntry(viewer, scope, filter, entry, isPointer(entry) ? targets[targetIndex++] : entry),
  );
  if (targets.length === 0) return items;
  return Promise.all(
    items.map(async (item) => {
      const earlierKey = item?.repost && (await findEarlierEntry(read, scope, item.post, item.repost));
      if (!item?.repost || !earlierKey) return item;
      read.repeats ??= new Map();
      read.repeats.set(item.repost.key, { post: item.post, earlierKey });
      return undefined;
    }),
  );
}

export function toFeedItem(post: PostView): FeedItem {
  return { post, repost: undefined };
}

function isPointer(entry: PostView | Absent): entry is PostView & { pointsTo: Key } {
  return entry instanceof PostView && entry.pointsTo !== undefined;
}

function selectEntry(
  viewer: Viewer,
  scope: Scope,
  filter: TimelineFilter | undefined,
  entry: PostView | Absent,
  post: PostView | Absent | undefined,
): FeedItem | undefined {
  if (!(entry instanceof PostView) || !scope.authorSet.includes(entry.authorId)) return undefined;
  const repost = post !== entry && entry.isRepost ? entry : undefined;
  if (!(post instanceof PostView) || !maySee(viewer, post.author, post, post.authorId === scope.namedId))
    return undefined;
  // A post that was released from review stands at its release, and nowhere else.
  const isInPlace = repost
    ? isRepostSeen(viewer, scope, repost)
    : post.releaseKey === (post === entry ? undefined : entry.key);
  return isInPlace && (!filter || passesFilter(filter, post, repost !== undefined)) ? { post, repost } : undefined;
}

function isRepostSeen(viewer: Viewer, scope: Scope, repost: PostView): boolean {
  return maySee(viewer, repost.author, PROFILE, repost.authorId === scope.namedId);
}

/** The key of the post's next entry further down the timeline, within the window. It is the same on every page and in every poll. */
async function findEarlierEntry(
  read: ReadContext,
  scope: Scope,
  post: PostView,
  repost: PostView,
): Promise<Key | undefined> {
  const floor = firstKeyAt(timeOf(repost.key) - REPOST_WINDOW_MS);
  if (post.sortKey >= floor && scope.authorSet.includes(post.authorId)) return post.sortKey;
  // Once for a page, which may pass hundreds of reposts of one post.
  read.reposts ??= new Map();
  const seen = read.reposts.getOrInsertComputed(post.key, (key) => loadVisibleReposts(read, scope, key));
  return (await seen).find((key) => key >= floor && key < repost.key);
}

/** Newest first. */
export async function loadVisibleReposts({ loaders, viewer }: ReadContext, scope: Scope, post: Key): Promise<Key[]> {
  const reposts = await loadPosts(loaders, await loadRepostKeys(loaders, scope.authorSet, post));
  return reposts
    .flatMap((repost) => (repost && isRepostSeen(viewer, scope, repost) ? [repost.key] : []))
    .sort(newestFirst);
}

/** Returns the keys of the reposts of `post` by `authorSet`, undone ones included. */
export async function loadRepostKeys(loaders: Loaders, authorSet: AuthorSet, post: Key): Promise<Key[]> {
  const { byUser } = await loadOne(loaders.reposters, post);
  if (byUser) return authorSet.filterByAuthor(byUser).map(([, key]) => key);
  return inChunks(authorSet.getAuthorIds(), MAX_KEYS_PER_CALL, async (userIds) => {
    const { reposts } = await loaders.interaction.loadReposts({ key: keyBytes(post), userIds });
    return reposts.map(({ key }) => keyFrom(key));
  });
}
