import { create, type Message, toBinary } from '@bufbuild/protobuf';
import { type Duration, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { type PostRecord, PostRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Media, type Post, PostSchema, PostStatus, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { checkCustom } from '../model/custom.ts';
import {
  checkId,
  checkIds,
  checkOptionalId,
  checkSize,
  checkText,
  invalidField,
  MAX_ID_BYTES,
  MAX_URI_BYTES,
} from '../model/fields.ts';
import { type Key, keyBytes } from '../model/key.ts';

const MAX_MEDIA = 20;
const MAX_MENTIONS = 50;
const MAX_ALT_BYTES = 4096;
/** The most that a google.protobuf.Duration may hold. */
const MAX_DURATION_SECONDS = 315_576_000_000n;

export interface ContentLimits {
  maxTextBytes: number;
  maxCustomBytes: number;
}

export type PostContent = Omit<Post, keyof Message | 'id' | 'createTime'>;

/** Whatever passes can be sent to every client, as Protobuf and as JSON: one bad post must not break a page. */
export function checkContent(content: PostContent, limits: ContentLimits): void {
  checkId('author_id', content.authorId);
  checkText('kind', content.kind, MAX_ID_BYTES);
  checkText('text', content.text, limits.maxTextBytes);
  if (!(content.visibility in Visibility)) throw invalidField('visibility', 'is not a known value');
  if (!(content.status in PostStatus)) throw invalidField('status', 'is not a known value');
  checkOptionalId('quoted_post_id', content.quotedPostId);
  checkSize('media', content.media.length, MAX_MEDIA, 'items');
  for (const [index, media] of content.media.entries()) checkMedia(`media[${index}]`, media);
  checkCustom(content.custom, limits.maxCustomBytes);
  checkIds('mentioned_user_ids', content.mentionedUserIds, MAX_MENTIONS);
}

function checkMedia(field: string, media: Media): void {
  if (media.uri === '') throw invalidField(`${field}.uri`, 'is required');
  checkText(`${field}.uri`, media.uri, MAX_URI_BYTES);
  checkText(`${field}.thumbnail_uri`, media.thumbnailUri, MAX_URI_BYTES);
  checkText(`${field}.type`, media.type, MAX_ID_BYTES);
  checkText(`${field}.alt`, media.alt, MAX_ALT_BYTES);
  if (media.duration && !isLength(media.duration))
    throw invalidField(`${field}.duration`, 'is negative or out of range');
}

function isLength({ seconds, nanos }: Duration): boolean {
  return seconds >= 0 && seconds <= MAX_DURATION_SECONDS && nanos >= 0 && nanos < 1e9;
}

export function postOf(content: PostContent, id: string, timeMs: number): Post {
  const { authorId, kind, text, media, custom, quotedPostId, updateTime } = content;
  return create(PostSchema, {
    ...{ id, authorId, kind, text, media, custom, quotedPostId, updateTime },
    mentionedUserIds: [...new Set(content.mentionedUserIds)],
    visibility: content.visibility || Visibility.PUBLIC,
    status: content.status || PostStatus.PUBLISHED,
    createTime: timestampFromMs(timeMs),
  });
}

/** The record repeats the facts that reads filter by, so that they need not decode the post. */
export function recordOf(post: Post, key: Key): PostRecord {
  const { id, authorId, visibility, status, kind, quotedPostId } = post;
  return create(PostRecordSchema, {
    ...{ key: keyBytes(key), postId: id, authorId, visibility, status, kind, quotedPostId },
    hasMedia: post.media.length > 0,
    post: toBinary(PostSchema, post),
  });
}
