import type { ListCommentsRequest, ListLikersRequest } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { decodeProfile } from '../hydration/accounts.ts';
import { loadOne } from '../hydration/define-loader.ts';
import { type Hydrator, loadViewer, type ReadContext } from '../hydration/hydrator.ts';
import { filterUsers, type UserEntry } from '../hydration/list-users.ts';
import { filterVisible, loadPosts, loadPostsById, postNotFound } from '../hydration/load-posts.ts';
import { PageBuilder } from '../hydration/page-builder.ts';
import type { PostView } from '../hydration/post-view.ts';
import { encodeTokenFields, presentItems } from '../hydration/present.ts';
import { toFeedItem } from '../hydration/select-entries.ts';
import { checkId, checkOptionalId, invalidField, MAX_ID_BYTES } from '../model/fields.ts';
import { type Key, keyFromHex } from '../model/key.ts';
import { type ListingRequest, NO_ENTRIES, parseListingQuery, readListing } from '../model/listing.ts';
import { PageTokens } from '../model/page-token.ts';
import { getReaction } from '../model/reaction-kinds.ts';
import { ByteBudget } from '../model/reply-size.ts';
import { maySee, PROFILE } from '../model/visibility.ts';
import { incomingOf } from '../platform/edges/scan.ts';
import { type CommentInit, presentComment } from './comments.ts';
import type { Parts } from './parts.ts';
import { getThreadTarget, ownerOf, targetOf } from './reaction-edges.ts';
import { type ThreadEntry, ThreadReader } from './threads/thread-reader.ts';

/** Bounds the text in memory, since a comment's size is unknown until it is read. */
const MAX_COMMENTS_PER_READ = 100;
/** Four ids, the time, the reply count and the field headers. */
const COMMENT_OVERHEAD_BYTES = 4 * MAX_ID_BYTES + 64;

export async function listLikers(
  { store, hydrator, limits, tokenCipher }: Parts,
  request: ListLikersRequest,
): Promise<{ users: UserEntry[]; nextPageToken: string }> {
  const tokens = new PageTokens(tokenCipher, 'likers', request.viewerId, request.postId);
  const query = parseListingQuery(request, limits, tokens);
  const { loaders, viewer, post } = await openPost(hydrator, request);
  const listing = incomingOf(store.reactions, targetOf(post.key, 'like'));
  const { items, nextPageToken } = await readListing(query, listing, async (edges) => {
    const users = edges.map((edge) => ({ userId: ownerOf(edge), stamp: edge.stamp }));
    return filterUsers(await loaders.accounts.getMany(edges.map(ownerOf)), viewer, users, false);
  });
  return { users: items, nextPageToken };
}

export async function listComments(
  { store, backfill, hydrator, limits, tokenCipher }: Parts,
  request: ListCommentsRequest,
): Promise<{ comments: CommentInit[]; nextPageToken: string }> {
  const { viewerId, postId, parentId, excludeReplies } = request;
  checkOptionalId('parent_id', parentId);
  if (parentId && excludeReplies) throw invalidField('exclude_replies', 'cannot be used with parent_id');
  const tokens = new PageTokens(tokenCipher, 'comments', viewerId, postId, parentId, String(excludeReplies));
  const query = parseListingQuery(request, limits, tokens);
  const { loaders, viewer, post } = await openPost(hydrator, request);
  const reader = new ThreadReader(store, loaders, viewer, post);
  const isThreaded = excludeReplies || parentId !== '';
  if (isThreaded) await backfill.ensureThreadIndex(post.key);
  const listing = incomingOf(
    store.reactions,
    isThreaded ? getThreadTarget(post.key, parentId) : targetOf(post.key, 'comment'),
  );
  const budget = new ByteBudget();
  const { items, nextPageToken } = await readListing(
    query,
    (after, limit) => listing(after, Math.min(limit, MAX_COMMENTS_PER_READ)),
    async (rows) => {
      const entries = await (isThreaded ? reader.loadEntriesWithPlaceholders(rows) : reader.loadVisibleEntries(rows));
      return budget.takePrefix(entries, (entry) => (entry ? getCommentBytes(entry) : 0));
    },
  );
  const comments = items.map(async ({ id, content }): Promise<CommentInit> => {
    const replyCount = await reader.countReplies(id);
    return content
      ? { ...presentComment(content.record, postId, replyCount), author: decodeProfile(content.author) }
      : { id, postId, parentId, replyCount, isPlaceholder: true };
  });
  return { comments: await Promise.all(comments), nextPageToken };
}

/** An encoded page of a user's likes or bookmarks, whose responses have the same fields. */
export async function listReactedPosts(
  { store, hydrator, limits, tokenCipher }: Parts,
  kind: 'like' | 'bookmark',
  request: ListingRequest & { viewerId: string; userId: string },
): Promise<Uint8Array> {
  const { viewerId, userId } = request;
  checkId('user_id', userId);
  checkOptionalId('viewer_id', viewerId);
  const query = parseListingQuery(request, limits, new PageTokens(tokenCipher, kind, viewerId, userId));
  const read = await hydrator.openRead(viewerId);
  const { loaders, viewer } = read;
  const isOpen = maySee(viewer, await loadOne(loaders.accounts, userId), PROFILE, true);
  const page = new PageBuilder(read, { size: query.size });
  // Retries that raced leave two rows for one post.
  const seenKeys = new Set<Key>();
  const { nextPageToken } = await readListing(
    query,
    isOpen ? incomingOf(store.reactions, getReaction(kind).indexPrefix + userId) : NO_ENTRIES,
    async (rows) => {
      const posts = await loadPosts(
        loaders,
        rows.map(({ sourceId }) => keyFromHex(sourceId)),
      );
      const candidates = posts.map((post) => {
        if (!post || !filterVisible(viewer, post, false) || seenKeys.has(post.key)) return undefined;
        seenKeys.add(post.key);
        return toFeedItem(post);
      });
      return page.add(candidates);
    },
  );
  return presentItems(read, page.items, { rest: encodeTokenFields(nextPageToken) });
}

/** An upper bound on the size of the encoded Comment. */
function getCommentBytes({ content }: ThreadEntry): number {
  return (
    COMMENT_OVERHEAD_BYTES + Buffer.byteLength(content?.record.text ?? '') + (content?.author?.profile?.length ?? 0)
  );
}

async function openPost(
  hydrator: Hydrator,
  { viewerId, postId }: { viewerId: string; postId: string },
): Promise<Pick<ReadContext, 'loaders' | 'viewer'> & { post: PostView }> {
  checkOptionalId('viewer_id', viewerId);
  checkId('post_id', postId);
  const loaders = await hydrator.sync();
  const [viewer, [found]] = await Promise.all([loadViewer(loaders, viewerId), loadPostsById(loaders, [postId])]);
  const post = filterVisible(viewer, found, true);
  if (!post) throw postNotFound();
  return { loaders, viewer, post };
}
