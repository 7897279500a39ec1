import { clearField, create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { type Timestamp, timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import {
  type PostEdit,
  PostEditSchema,
  type PostRecord,
  PostRecordSchema,
} from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Post, PostSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { type Key, keyBytes, keyFrom, timeOf } from '../model/key.ts';
import { asBuffer } from '../platform/bytes.ts';
import { scheduleTask } from '../platform/jobs/schedule-task.ts';
import type { Platform } from '../platform/platform.ts';
import { recordOf } from './post-content.ts';
import type { PostStore, StoredPost } from './store/post-store.ts';

/** Stored numbers. Each part has its own version, so that an edit of the text cannot undo a moderator's. */
const PARTS = { kind: 1, text: 2, media: 3, visibility: 4, custom: 5, status: 6 } as const;
const RELEASE_PART = 7;
/** A release is stamped down from here, so that the first one is kept. */
const RELEASE_STAMP = 2 ** 52;

/** The stored position once the backfill is complete. */
const COMPLETE = -1;

export type Part = keyof typeof PARTS;
export const ALL_PARTS = Object.keys(PARTS) as Part[];
/** The original `status` stays in the record: it tells whether the post began in review. */
const CONTENT_PARTS = ['kind', 'text', 'media', 'custom'] as const;

export function editOf(part: Part, from: Partial<Post>, stamp: number, updateTime: Timestamp | undefined): PostEdit {
  return create(PostEditSchema, { part: PARTS[part], stamp, value: { [part]: from[part], updateTime } });
}

export function releaseAt(key: Key): PostEdit {
  return create(PostEditSchema, { part: RELEASE_PART, stamp: RELEASE_STAMP - timeOf(key), releaseKey: keyBytes(key) });
}

export function releaseKeyOf(stored: Pick<StoredPost, 'edits'> | undefined): Key | undefined {
  const release = stored?.edits.find(({ part }) => part === RELEASE_PART);
  return release && keyFrom(release.releaseKey);
}

/** The version of a part, or without one the newest of all. */
export function stampOfPart({ record, edits }: StoredPost, part?: Part): number {
  const { stamp, key } = fromBinary(PostRecordSchema, record);
  const own = edits.filter((edit) => (part ? edit.part === PARTS[part] : edit.part !== RELEASE_PART));
  return Math.max(stamp || timeOf(keyFrom(key)) * 1000, ...own.map((edit) => edit.stamp));
}

export function currentPost(stored: StoredPost): Post {
  const post = fromBinary(PostSchema, fromBinary(PostRecordSchema, stored.record).post);
  for (const part of ALL_PARTS) {
    const value = stored.edits.find((edit) => edit.part === PARTS[part])?.value;
    if (!value) continue;
    Object.assign(post, { [part]: value[part] });
    if (value.updateTime && (!post.updateTime || timestampMs(value.updateTime) > timestampMs(post.updateTime)))
      post.updateTime = value.updateTime;
  }
  const releaseKey = releaseKeyOf(stored);
  if (releaseKey) post.createTime = timestampFromMs(timeOf(releaseKey));
  return post;
}

/** The encoded PostRecord without the content that `stored.edits` replace. `currentPost` gives the same for both. */
function encodeWithoutEditedParts({ record, edits }: StoredPost): Buffer {
  const decoded = fromBinary(PostRecordSchema, record);
  const post = fromBinary(PostSchema, decoded.post);
  for (const part of CONTENT_PARTS)
    if (edits.some((edit) => edit.part === PARTS[part])) clearField(post, PostSchema.field[part]);
  return asBuffer(toBinary(PostRecordSchema, { ...decoded, kind: post.kind, post: toBinary(PostSchema, post) }));
}

/** An encoded PostRecord with the edits in it. */
export function getCurrentRecord(stored: StoredPost): PostRecord {
  const record = fromBinary(PostRecordSchema, stored.record);
  if (stored.edits.length === 0) return record;
  return { ...recordOf(currentPost(stored), keyFrom(record.key)), releaseKey: keyBytes(releaseKeyOf(stored) ?? '') };
}

/** Removes from the posts' records the content that edits have replaced. Call it after storing an edit. */
export async function removeReplacedContent(store: PostStore, keys: readonly Key[]): Promise<void> {
  const writes = (await store.get(keys)).map((stored, index) => {
    const record = stored && encodeWithoutEditedParts(stored);
    return record && record.length < stored.record.length ? store.shrink(keys[index] as Key, record) : undefined;
  });
  await Promise.all(writes);
}

/** Does the same, once and resumably, for posts that were edited when an edit left the record unchanged. */
export function startReplacedContentBackfill(platform: Platform, store: PostStore, retryIntervalMs: number): void {
  scheduleTask(platform, {
    name: 'replaced_post_content',
    intervalMs: retryIntervalMs,
    async handle(checkpoint) {
      for (let position = await checkpoint.load(); position !== COMPLETE; await checkpoint.save(position)) {
        platform.background.signal.throwIfAborted();
        const { keys, nextPosition } = await store.scanEditedKeys(position);
        await removeReplacedContent(store, keys);
        position = nextPosition ?? COMPLETE;
      }
      return 'done';
    },
  });
}
