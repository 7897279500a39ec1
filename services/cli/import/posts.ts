import { create, fromJson, type JsonObject, type JsonValue, toBinary } from '@bufbuild/protobuf';
import {
  type Media,
  MediaSchema,
  type Post,
  PostSchema,
  PostStatus,
  Visibility,
} from '../../../gen/feedmesh/v1/post_pb.ts';
import { RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { messageOf } from '../report.ts';
import { BadRow, quote } from './errors.ts';
import { checkCustomDepth, isJsonObject, parseJson } from './json.ts';
import { MAX_FRAMING_BYTES, RECORD_BATCHES } from './records.ts';
import type { Restriction } from './restrictions.ts';
import type { Fields, RowKind } from './row-kind.ts';
import { isAbsent, normalize, readId, readRequiredId, readString, readTime, TIME_ALIASES } from './values.ts';

const VISIBILITIES = new Map<string, Visibility>([
  ['unspecified', Visibility.UNSPECIFIED],
  ['public', Visibility.PUBLIC],
  ['followers', Visibility.FOLLOWERS],
  ['followersonly', Visibility.FOLLOWERS],
  ['private', Visibility.PRIVATE],
]);

export const posts: RowKind<Post> = {
  name: 'posts',
  schema: PostSchema,
  columns: [
    { name: 'id', aliases: ['postid'], type: 'id' },
    { name: 'author_id', aliases: ['author', 'user', 'userid', 'accountid'], type: 'id', required: true },
    { name: 'text', aliases: ['body', 'content'], type: 'text' },
    { name: 'kind', aliases: [], type: 'other' },
    { name: 'visibility', aliases: ['privacy', 'audience'], type: 'other' },
    { name: 'create_time', aliases: ['postedat', 'publishedat', ...TIME_ALIASES], type: 'time', required: true },
    { name: 'media', aliases: [], type: 'other' },
    { name: 'custom', aliases: [], type: 'other' },
    { name: 'quoted_post_id', aliases: ['quoteid', 'quoteofid', 'quotedstatusid'], type: 'id' },
  ],
  restrictions: ['deleted', 'hidden', 'pending', 'private', 'followers'],
  isEdgeList: false,
  maxBatchRows: 2_000,
  batchesInFlight: 2,
  isBulkLoad: true,

  toRow(fields, { dateOrder }, restrictions) {
    const id = readId(fields, 'id');
    const authorId = readRequiredId(fields, 'author_id');
    const createTime = readTime(fields, 'create_time', dateOrder);
    if (restrictions.includes('deleted')) {
      // A removal also deletes the post if an earlier import stored it, and prevents a retried CreatePost.
      const value = { id, authorId, createTime };
      return id ? create(RecordSchema, { fact: { case: 'post', value }, removed: true }) : undefined;
    }
    if (!createTime) throw new BadRow('create_time is empty or NULL');
    // Assignments are faster than an initializer, which `create` copies by reflection.
    const post = create(PostSchema);
    post.id = id;
    post.authorId = authorId;
    post.text = readString(fields, 'text');
    post.kind = readString(fields, 'kind');
    post.visibility = restrictVisibility(readVisibility(fields), restrictions);
    post.status = toStatus(restrictions);
    post.createTime = createTime;
    post.media = readMedia(fields);
    post.custom = readCustom(fields);
    post.quotedPostId = readId(fields, 'quoted_post_id');
    return post;
  },

  recordFormat: {
    ...RECORD_BATCHES,
    flatten: ({ post }) => ({ create_time: null, ...(post as JsonObject), status: 'deleted' }),
  },

  encodedBytes: (post) => MAX_FRAMING_BYTES + toBinary(PostSchema, post).length,

  send: async (client, rows, loadId, options) => (await client.bulkLoad({ loadId, posts: rows }, options)).posts,
};

function toStatus(restrictions: readonly Restriction[]): PostStatus {
  if (restrictions.includes('hidden')) return PostStatus.HIDDEN;
  return restrictions.includes('pending') ? PostStatus.IN_REVIEW : PostStatus.UNSPECIFIED;
}

/** The narrowest audience that any column gives. */
function restrictVisibility(visibility: Visibility, restrictions: readonly Restriction[]): Visibility {
  if (visibility === Visibility.PRIVATE || restrictions.includes('private')) return Visibility.PRIVATE;
  return restrictions.includes('followers') ? Visibility.FOLLOWERS : visibility;
}

/** Numbers are refused: every app numbers its levels in its own way. */
function readVisibility(fields: Fields): Visibility {
  const text = readString(fields, 'visibility');
  if (text.trim() === '') return Visibility.UNSPECIFIED;
  const visibility = VISIBILITIES.get(normalize(text).replace(/^visibility/, ''));
  if (visibility === undefined) throw new BadRow(`visibility ${quote(text)} is not public, followers or private`);
  return visibility;
}

function readJson(fields: Fields, column: string): JsonValue | undefined {
  const value = fields[column];
  if (isAbsent(value)) return undefined;
  return typeof value === 'string' ? parseJson(value, column) : (value as JsonValue);
}

function readMedia(fields: Fields): Media[] {
  const media = readJson(fields, 'media') ?? [];
  try {
    return (Array.isArray(media) ? media : [media]).map((medium) => fromJson(MediaSchema, medium));
  } catch (error) {
    throw new BadRow(`media: ${messageOf(error)}`);
  }
}

function readCustom(fields: Fields): JsonObject | undefined {
  const custom = readJson(fields, 'custom');
  if (custom === undefined) return undefined;
  if (!isJsonObject(custom)) throw new BadRow('custom must be a JSON object');
  checkCustomDepth(custom);
  return custom;
}
