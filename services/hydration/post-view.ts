// The codecs of a cached outbox entry and of its counts.

import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { PostRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import {
  type Counts,
  CountsSchema,
  ItemSchema,
  PostSchema,
  type PostStatus,
  type Visibility,
} from '../../gen/feedmesh/v1/post_pb.ts';
import { type Key, keyBytes, keyFrom, timeOf } from '../model/key.ts';
import { REACTIONS } from '../model/reaction-kinds.ts';
import type { Account, Thing } from '../model/visibility.ts';
import { decodeUtf8, encodeVarint, encodeWire, readUint32, type Wire } from '../model/wire.ts';
import { NO_BYTES } from '../platform/bytes.ts';

/** A read filters or ranks up to 2,000 posts to return a few, so it loads larger ones without their content. */
const MAX_INLINE_POST_BYTES = 4096;
/** A record has this header, then the text fields in the order of their lengths, and then the encoded Post. */
const Offset = {
  visibility: 0,
  status: 1,
  hasMedia: 2,
  linkKind: 3,
  /** One byte each for the link, the author's id, the quoted post's id, the id and the kind. */
  lengths: 4,
  completePostBytes: 9,
  fields: 13,
} as const;
const Field = { link: 0, authorId: 1, quotedId: 2, id: 3, kind: 4, post: 5 } as const;
/** What the link, which is a post key, refers to. */
const LinkKind = { none: 0, repostedPost: 1, releasedPost: 2, releaseEntry: 3 } as const;

const COUNT_TAGS = REACTIONS.map(({ countField }) => String.fromCharCode(CountsSchema.field[countField].number << 3));
export const ZERO_COUNTS: Counts = create(CountsSchema);

/**
 * Unless `isComplete`, a large post is reduced to a summary, which has the fields that are read without being sent:
 * the mentions, and the numbers in `custom`, which ranking formulas use.
 */
export function packPostView(record: PostRecord, isComplete: boolean): Buffer {
  let { post } = record;
  const isSummary = !isComplete && post.length > MAX_INLINE_POST_BYTES;
  if (isSummary) {
    const { mentionedUserIds, custom = {} } = fromBinary(PostSchema, post);
    const numbers = Object.fromEntries(Object.entries(custom).filter(([, value]) => typeof value === 'number'));
    post = toBinary(PostSchema, create(PostSchema, { mentionedUserIds, custom: numbers }));
  }
  // In the order of LinkKind. At most one is set.
  const links = [NO_BYTES, record.repostOf, record.releaseOf, record.releaseKey];
  const linkKind = Math.max(
    LinkKind.none,
    links.findIndex(({ length }) => length > 0),
  );
  const texts = [record.authorId, record.quotedPostId, record.postId, record.kind].map((text) => Buffer.from(text));
  const fields = [links[linkKind] as Uint8Array, ...texts];
  const header = Buffer.alloc(Offset.fields);
  header.set([record.visibility, record.status, Number(record.hasMedia), linkKind]);
  for (const [index, { length }] of fields.entries()) header.writeUInt8(length, Offset.lengths + index);
  header.writeUInt32LE(isSummary ? record.post.length : 0, Offset.completePostBytes);
  return Buffer.concat([header, ...fields, post]);
}

/** Encodes a Counts message from the doubles that the shared cache holds for a post. */
export function encodeCounts(doubles: Buffer): Wire {
  let counts = '';
  for (let index = 0; index < COUNT_TAGS.length; index++) {
    const count = doubles.readDoubleLE(8 * index);
    // Until the next save, a removal may have arrived ahead of what it removes.
    if (count > 0) counts += COUNT_TAGS[index] + encodeVarint(count);
  }
  return counts;
}

/** An outbox entry as reads need it: the fields to filter by, and the bytes to send. It is a post, or points to one. */
export class PostView implements Thing {
  readonly authorId: string;
  readonly visibility: Visibility;
  readonly status: PostStatus;
  readonly isRepost: boolean;
  /** For a repost or a release, the post. */
  readonly pointsTo: Key | undefined;
  /** The entry that represents this post in timelines, if that is not the post itself. */
  readonly releaseKey: Key | undefined;
  readonly quotedId: string | undefined;
  /** An encoded Post. If `isSummary`, it must not be sent. */
  readonly encodedPost: Wire;
  /** If `isSummary`, the size of the encoded Post that `Loaders.completePosts` has. Otherwise 0. */
  readonly completePostBytes: number;

  /** Set by `loadAuthors`, with the version of the accounts' cache. This spares a page one lookup for each item. */
  author: Account | undefined = undefined;
  authorVersion = -1;
  private decodedId: string | undefined;
  private encodedIds: Wire | undefined;
  private encodedRepost: Wire | undefined;
  private decodedCounts: Counts | undefined;

  /**
   * `record` is the result of `packPostView`. `counts` is an encoded Counts, which `loadCounts` sets if it is missing.
   * A change of the counts drops this object from the cache.
   */
  constructor(
    readonly key: Key,
    private readonly record: Wire,
    public counts: Wire | undefined,
  ) {
    const linkKind = record.charCodeAt(Offset.linkKind);
    const link = linkKind === LinkKind.none ? undefined : this.readField(Field.link);
    this.authorId = decodeUtf8(this.readField(Field.authorId));
    this.visibility = record.charCodeAt(Offset.visibility);
    this.status = record.charCodeAt(Offset.status);
    this.isRepost = linkKind === LinkKind.repostedPost;
    this.pointsTo = linkKind === LinkKind.releaseEntry ? undefined : link && copyKey(link);
    this.releaseKey = linkKind === LinkKind.releaseEntry ? link && copyKey(link) : undefined;
    const quotedId = this.readField(Field.quotedId);
    this.quotedId = quotedId === '' ? undefined : decodeUtf8(quotedId);
    this.encodedPost = this.readField(Field.post);
    this.completePostBytes = readUint32(record, Offset.completePostBytes);
  }

  get id(): string {
    this.decodedId ??= decodeUtf8(this.readField(Field.id));
    return this.decodedId;
  }

  get kind(): string {
    return decodeUtf8(this.readField(Field.kind));
  }

  get hasMedia(): boolean {
    return this.record.charCodeAt(Offset.hasMedia) === 1;
  }

  get isSummary(): boolean {
    return this.completePostBytes > 0;
  }

  /** Its position in timelines. */
  get sortKey(): Key {
    return this.releaseKey ?? this.key;
  }

  get sortTimeMs(): number {
    return timeOf(this.sortKey);
  }

  /** An encoded Post with only its id, author and time. */
  get idsOnly(): Wire {
    const { id, authorId } = this;
    this.encodedIds ??= encodeWire(PostSchema, { id, authorId, createTime: timestampFromMs(this.sortTimeMs) });
    return this.encodedIds;
  }

  /** An encoded Item with only who reposted, and when. */
  get asRepost(): Wire {
    this.encodedRepost ??= encodeWire(ItemSchema, {
      repostedBy: this.authorId,
      repostTime: timestampFromMs(timeOf(this.key)),
    });
    return this.encodedRepost;
  }

  /** Zero until `counts` is loaded. */
  get countNumbers(): Counts {
    if (!this.counts) return ZERO_COUNTS;
    this.decodedCounts ??= fromBinary(CountsSchema, Buffer.from(this.counts, 'latin1'));
    return this.decodedCounts;
  }

  private readField(field: number): Wire {
    const { record } = this;
    let start: number = Offset.fields;
    for (let index = 0; index < field; index++) start += record.charCodeAt(Offset.lengths + index);
    return record.slice(start, field === Field.post ? undefined : start + record.charCodeAt(Offset.lengths + field));
  }
}

/** A slice would keep the whole record alive in each cache that has the key. */
function copyKey(key: Key): Key {
  return keyFrom(keyBytes(key));
}
