import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { PostEdit } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Post, PostStatus } from '../../gen/feedmesh/v1/post_pb.ts';
import type { UpdatePostRequest } from '../../gen/feedmesh/v1/publish_pb.ts';
import { findPostToAddTo, postNotFound } from '../hydration/load-posts.ts';
import { checkId, invalidField, partsToChange } from '../model/fields.ts';
import { keyBytes, newKey } from '../model/key.ts';
import { stampAbove } from '../platform/stamp.ts';
import { notAuthor } from './delete-post.ts';
import type { Parts } from './parts.ts';
import { checkContent } from './post-content.ts';
import { currentPost, editOf, releaseAt, releaseKeyOf, stampOfPart } from './post-edits.ts';
import { type PostWriter, writePost } from './post-writer.ts';
import type { Claim } from './store/post-store.ts';
import { findStored } from './store-post.ts';

export async function updatePost(
  { store, writer, hydrator, limits }: Parts,
  request: UpdatePostRequest,
): Promise<Post> {
  const { authorId, postId, kind, text, media, visibility, custom } = request;
  const content = { ...request, status: PostStatus.UNSPECIFIED, quotedPostId: '', mentionedUserIds: [] };
  checkContent(content, limits);
  checkId('post_id', postId);
  const parts = partsToChange(request.updateMask, { kind, text, media: media.length, visibility, custom });
  // Cleared, it would read as public.
  if (parts.includes('visibility') && !visibility)
    throw invalidField('visibility', 'is required when the mask names it');
  const post = await findPostToAddTo(await hydrator.sync(), authorId, postId, 'author_id');
  if (post.authorId !== authorId) throw notAuthor('edit');

  const [stored] = await store.get([post.key]);
  if (!stored) throw postNotFound();
  const [stamp, now] = [stampAbove(stampOfPart(stored)), timestampFromMs(Date.now())];
  const edits = parts.map((part) => editOf(part, { kind, text, media, visibility, custom }, stamp, now));
  await writeEdits(writer, postId, post, edits);
  const others = stored.edits.filter((old) => !edits.some(({ part }) => part === old.part));
  return currentPost({ ...stored, edits: [...others, ...edits] });
}

export async function storePostStatus({ store, writer }: Parts, postId: string, status: PostStatus): Promise<void> {
  const found = await findStored(store, postId);
  if (!found) throw postNotFound();
  const { stored } = found;
  const edits = [editOf('status', { status }, stampAbove(stampOfPart(stored)), undefined)];
  if (status === PostStatus.PUBLISHED) {
    const beganInReview = currentPost({ ...stored, edits: [] }).status === PostStatus.IN_REVIEW;
    // A retry repeats the release that is there, as the first attempt may have died before the outbox.
    const releaseKey =
      releaseKeyOf(stored) ?? (beganInReview && currentPost(stored).status !== status ? newKey() : undefined);
    if (releaseKey) edits.push(releaseAt(releaseKey));
  }
  await writeEdits(writer, postId, found, edits);
}

export async function writeEdits(
  writer: PostWriter,
  postId: string,
  { authorId, key }: Claim,
  edits: PostEdit[],
): Promise<void> {
  await writePost(writer, { case: 'edit', value: { post: { key: keyBytes(key), authorId, postId }, edits } });
}
