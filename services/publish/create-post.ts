import { randomBytes } from 'node:crypto';
import { fromBinary } from '@bufbuild/protobuf';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { type Post, PostSchema, PostStatus } from '../../gen/feedmesh/v1/post_pb.ts';
import type { CreatePostRequest } from '../../gen/feedmesh/v1/publish_pb.ts';
import { loadOne } from '../hydration/define-loader.ts';
import { findPost, postNotFound } from '../hydration/load-posts.ts';
import { checkOptionalId, madeId } from '../model/fields.ts';
import { newKey, timeOf } from '../model/key.ts';
import { checkMayAdd } from '../model/visibility.ts';
import { digestOf } from '../platform/bytes.ts';
import { Failure } from '../platform/errors.ts';
import type { Parts } from './parts.ts';
import { checkContent, postOf, recordOf } from './post-content.ts';
import { currentPost } from './post-edits.ts';
import { writePost } from './post-writer.ts';
import { lookUpId } from './store-post.ts';

export const ID_TAKEN = 'another author has a post with this id';

const deleted = (): Failure => new Failure(ErrorReason.POST_DELETED, 'this post was deleted', 'post_id');

export async function createPost(
  { store, writer, hydrator, limits }: Parts,
  request: CreatePostRequest,
): Promise<Post> {
  const content = { ...request, status: request.inReview ? PostStatus.IN_REVIEW : PostStatus.PUBLISHED };
  checkContent(content, limits);
  checkOptionalId('post_id', request.postId);
  checkOptionalId('request_id', request.requestId);
  const { authorId, requestId, quotedPostId } = request;

  const loaders = await hydrator.sync();
  checkMayAdd(await loadOne(loaders.accounts, authorId), 'author_id');
  // A request id stands for a post id, so one claim serves both kinds of retry.
  const givenId = request.postId || (requestId && madeId(digestOf(authorId, requestId)));
  // A retry succeeds even if the quoted post has gone since the first attempt.
  const isQuoteMissing = quotedPostId !== '' && !(await findPost(loaders, authorId, quotedPostId));
  if (isQuoteMissing && !(givenId && (await lookUpId(store, givenId)).claim)) throw postNotFound('quoted_post_id');
  const key = newKey();
  const record = recordOf(postOf(content, givenId || madeId(randomBytes(16)), timeOf(key)), key);

  const result = await writePost(writer, { case: 'create', value: record });
  if (result.status === 'taken') throw new Failure(ErrorReason.POST_ID_TAKEN, ID_TAKEN, 'post_id');
  if (result.status !== 'stored') throw deleted();
  if (result.key === key) return fromBinary(PostSchema, record.post);
  const [earlier] = await store.get([result.key]);
  if (!earlier) throw deleted();
  return currentPost(earlier);
}
