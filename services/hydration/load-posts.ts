import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import type { Key } from '../model/key.ts';
import { checkMayAdd, maySee, type Viewer } from '../model/visibility.ts';
import { Failure } from '../platform/errors.ts';
import { toNonFollowerViewer } from './accounts.ts';
import { loadOne } from './define-loader.ts';
import { loadViewer } from './hydrator.ts';
import type { Absent, Loaders } from './loaders.ts';
import { PostView } from './post-view.ts';

export function postNotFound(field = 'post_id'): Failure {
  return new Failure(ErrorReason.POST_NOT_FOUND, 'there is no such post', field);
}

/** Sets the `author` of each post. */
export async function loadAuthors({ accounts }: Loaders, entries: readonly (PostView | Absent)[]): Promise<void> {
  const { version } = accounts;
  const posts = entries.filter((post): post is PostView => post instanceof PostView && post.authorVersion !== version);
  const authors = posts.length > 0 ? await accounts.getMany(posts.map(({ authorId }) => authorId)) : [];
  for (const [index, post] of posts.entries()) {
    // A later read may have set a newer one meanwhile.
    if (post.authorVersion > version) continue;
    post.author = authors[index];
    post.authorVersion = version;
  }
}

/** Sets the `counts` of each post that was loaded without them. */
export async function loadCounts(loaders: Loaders, posts: readonly PostView[]): Promise<void> {
  const incomplete = posts.filter(({ counts }) => counts === undefined);
  const loaded = incomplete.length > 0 ? await loaders.loadCounts(incomplete.map(({ key }) => key)) : [];
  for (const [index, post] of incomplete.entries()) post.counts ??= loaded[index];
}

/** With their authors, and unfiltered. */
export async function loadPosts(loaders: Loaders, keys: readonly Key[]): Promise<(PostView | undefined)[]> {
  const loaded = await loaders.posts.getMany(keys);
  await loadAuthors(loaders, loaded);
  return loaded.map((post) => (post instanceof PostView ? post : undefined));
}

export async function loadPostsById(loaders: Loaders, postIds: readonly string[]): Promise<(PostView | undefined)[]> {
  const entries = await loaders.keys.getMany(postIds);
  const keys = entries.flatMap((entry) => ('key' in entry ? [entry.key] : []));
  const posts = await loadPosts(loaders, keys);
  let next = 0;
  return entries.map((entry) => ('key' in entry ? posts[next++] : undefined));
}

export function filterVisible(viewer: Viewer, post: PostView | undefined, isNamed: boolean): PostView | undefined {
  return post && maySee(viewer, post.author, post, isNamed) ? post : undefined;
}

/** A post that a user names, if they may see it. Their follows are read only where those could matter. */
export async function findPost(loaders: Loaders, userId: string, postId: string): Promise<PostView | undefined> {
  const [user, [post]] = await Promise.all([loadOne(loaders.accounts, userId), loadPostsById(loaders, [postId])]);
  return (
    post &&
    (filterVisible(toNonFollowerViewer(user), post, true) ??
      filterVisible(await loadViewer(loaders, userId), post, true))
  );
}

/** The post that a user wants to add something to. Throws unless they may. */
export async function findPostToAddTo(
  loaders: Loaders,
  userId: string,
  postId: string,
  userField = 'user_id',
): Promise<PostView> {
  const [user, post] = await Promise.all([loadOne(loaders.accounts, userId), findPost(loaders, userId, postId)]);
  checkMayAdd(user, userField);
  if (!post) throw postNotFound();
  return post;
}

/** The answer to a removal is the same whether the post is there or not, so it need not be one that the user may see. */
export async function findPostToRemoveFrom(
  { keys, accounts }: Loaders,
  userId: string,
  postId: string,
): Promise<Key | undefined> {
  const [found, user] = await Promise.all([loadOne(keys, postId), loadOne(accounts, userId)]);
  // A removal leaves a row, which must not bring an erased id back.
  return 'key' in found && user.status !== AccountStatus.ERASED ? found.key : undefined;
}
