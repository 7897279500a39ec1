import { randomBytes } from 'node:crypto';
import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { type CommentRecord, CommentRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import type {
  CommentSchema,
  CreateCommentRequest,
  DeleteCommentRequest,
} from '../../gen/feedmesh/v1/interaction_pb.ts';
import { toNonFollowerViewer } from '../hydration/accounts.ts';
import { loadOne } from '../hydration/define-loader.ts';
import { loadViewer } from '../hydration/hydrator.ts';
import { filterVisible, findPostToAddTo, loadPosts } from '../hydration/load-posts.ts';
import type { Loaders } from '../hydration/loaders.ts';
import { FINAL_VERSION } from '../model/event.ts';
import { checkId, checkOptionalId, checkText, invalidField, madeId } from '../model/fields.ts';
import { type Key, keyBytes, keyFrom } from '../model/key.ts';
import { timeOfStamp } from '../model/source-time.ts';
import { maySee, PRESENCE } from '../model/visibility.ts';
import { digestOf } from '../platform/bytes.ts';
import { changeOf } from '../platform/edges/changes.ts';
import { REMOVED } from '../platform/edges/edge-store.ts';
import { isLive, readCurrent, type Version } from '../platform/edges/versions.ts';
import { Failure } from '../platform/errors.ts';
import { stampAbove } from '../platform/stamp.ts';
import type { Parts } from './parts.ts';
import { commentPair } from './reaction-edges.ts';

/** Above every time, so that nothing brings a deleted comment back. */
export const DELETED: Version = { stamp: FINAL_VERSION, segment: REMOVED };

export type CommentInit = MessageInitShape<typeof CommentSchema>;

const notFound = (field: string): Failure =>
  new Failure(ErrorReason.COMMENT_NOT_FOUND, 'there is no such comment', field);

export function presentComment(
  { id, userId, text, parentId, stamp }: CommentRecord,
  postId: string,
  replyCount = 0,
): CommentInit {
  return { id, postId, userId, text, parentId, createTime: timeOfStamp(stamp), replyCount };
}

export function checkCommentText(text: string, maxBytes: number): void {
  if (text === '') throw invalidField('text', 'is required');
  checkText('text', text, maxBytes);
}

export async function createComment(
  { store, writer, hydrator, limits }: Parts,
  request: CreateCommentRequest,
): Promise<CommentInit> {
  const { userId, postId, text, requestId, parentId } = request;
  checkId('user_id', userId);
  checkId('post_id', postId);
  checkOptionalId('request_id', requestId);
  checkOptionalId('parent_id', parentId);
  checkCommentText(text, limits.maxTextBytes);
  const loaders = await hydrator.sync();
  const { key } = await findPostToAddTo(loaders, userId, postId);

  const id = madeId(requestId ? digestOf(userId, postId, requestId) : randomBytes(16));
  const [earlier, parent] = await store.comments.get(parentId ? [id, parentId] : [id]);
  if (!earlier && parentId && !(await maySeeComment(loaders, userId, parent, key))) throw notFound('parent_id');
  const comment =
    earlier ??
    create(CommentRecordSchema, { id, postKey: keyBytes(key), userId, text, parentId, stamp: stampAbove(0) });
  const pair = commentPair(comment);
  const [found] = earlier ? await readCurrent(store.reactions, [pair]) : [];
  if (comment.text === '' || (found && !isLive(found))) throw notFound('request_id');
  // A retry repeats every step with the first attempt's comment, as that attempt may have died at any of them.
  await writer.write([changeOf(pair, found ?? { stamp: comment.stamp, segment: 0 }, found)], { comments: [comment] });
  return presentComment(comment, postId);
}

export async function deleteComment(
  { store, writer, hydrator }: Parts,
  { userId, commentId }: DeleteCommentRequest,
): Promise<void> {
  checkId('user_id', userId);
  checkId('comment_id', commentId);
  const [comment] = await store.comments.get([commentId]);
  if (!comment?.userId) throw notFound('comment_id');
  if (comment.userId !== userId) await checkIsPostAuthor(await hydrator.sync(), userId, comment);
  const pair = commentPair(comment);
  const [found] = await readCurrent(store.reactions, [pair]);
  await writer.write([changeOf(pair, DELETED, found)], { comments: [{ ...comment, text: '' }] });
}

async function checkIsPostAuthor(loaders: Loaders, userId: string, comment: CommentRecord): Promise<void> {
  const key = keyFrom(comment.postKey);
  const [[post], viewer] = await Promise.all([loadPosts(loaders, [key]), loadViewer(loaders, userId)]);
  if (post?.authorId === userId) return;
  if (!filterVisible(viewer, post, true) || !(await maySeeComment(loaders, userId, comment, key)))
    throw notFound('comment_id');
  throw new Failure(ErrorReason.NOT_AUTHOR, "only its author or the post's may delete a comment", 'user_id');
}

/** For a user who may see the post. */
async function maySeeComment(
  { accounts }: Loaders,
  userId: string,
  comment: CommentRecord | undefined,
  post: Key,
): Promise<boolean> {
  if (!comment?.text || keyFrom(comment.postKey) !== post) return false;
  const [user, author] = await Promise.all([loadOne(accounts, userId), loadOne(accounts, comment.userId)]);
  return maySee(toNonFollowerViewer(user), author, PRESENCE, true);
}
