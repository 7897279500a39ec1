import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import type { DeletePostRequest } from '../../gen/feedmesh/v1/publish_pb.ts';
import { findPost } from '../hydration/load-posts.ts';
import { checkId } from '../model/fields.ts';
import { Failure } from '../platform/errors.ts';
import type { Parts } from './parts.ts';
import { writePost } from './post-writer.ts';
import { lookUpId } from './store-post.ts';

export function notAuthor(verb: string): Failure {
  return new Failure(ErrorReason.NOT_AUTHOR, `only its author may ${verb} a post`, 'author_id');
}

/** An unknown id is marked deleted too: its create may be in flight, or its import still to come. */
export async function deletePost(
  { store, writer, hydrator }: Parts,
  { authorId, postId }: DeletePostRequest,
): Promise<{ found: boolean }> {
  checkId('author_id', authorId);
  checkId('post_id', postId);
  const { claim } = await lookUpId(store, postId);
  if (claim && claim.authorId !== authorId) {
    // A post that the caller may not see answers like one that does not exist.
    if (!(await findPost(await hydrator.sync(), authorId, postId))) return { found: false };
    throw notAuthor('delete');
  }
  const { status } = await writePost(writer, { case: 'delete', value: { authorId, postId } });
  return { found: status === 'deleted' };
}
