import { fromBinary } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { PostIntentSchema, PostRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { Topic } from '../model/events.ts';
import { type Key, keyBytes, keyFrom, MAX_KEY, MIN_KEY, timeOf } from '../model/key.ts';
import type { Maintainer, RecordInit } from '../model/maintenance.ts';
import { recordVersion } from '../model/source-time.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { joinSections, mapSection, type Section, singleStep, workThrough } from '../platform/sections.ts';
import { importPosts } from './import-posts.ts';
import type { Parts } from './parts.ts';
import { currentPost, stampOfPart } from './post-edits.ts';
import { writePost } from './post-writer.ts';
import { type DeletionMarker, liveClaim, POSTS_A_STEP, type PostStore } from './store/post-store.ts';
import { listCreatedRecords } from './store-post.ts';

export function createMaintainer(parts: Parts): Maintainer {
  const { store } = parts;
  return {
    import: (records, loadId) => importPosts(parts, records, loadId),
    export: (userId) =>
      joinSections(
        mapSection(userId === undefined ? store.scanKeys() : outboxOf(store, userId), (keys) =>
          exportPosts(store, keys),
        ),
        mapSection(store.scanDeletionMarkers(userId), (markers) => toDeletionRecords(parts, markers)),
      ),
    erase: (userId) =>
      joinSections(
        workThrough(outboxOf(store, userId), (keys) => eraseEntries(parts, userId, keys)),
        singleStep(() => eraseJournalEntries(parts, userId)),
      ),
  };
}

function outboxOf(store: PostStore, authorId: string): Section<Key> {
  return async (cursor) => {
    const before = cursor.length > 0 ? keyFrom(cursor) : MAX_KEY;
    const { keys, floor } = await store.readOutboxes([authorId], { before, floor: MIN_KEY, limit: POSTS_A_STEP });
    return { items: [...keys], cursor: floor === MIN_KEY ? NO_BYTES : keyBytes(floor) };
  };
}

/** Reposts are Interaction's to export, and a record that lost its id to another attempt is no post. */
async function exportPosts(store: PostStore, keys: Key[]): Promise<RecordInit[]> {
  const posts = (await store.get(keys)).flatMap((stored, index) => {
    const post = stored && currentPost(stored);
    return stored && post?.id ? [{ key: keys[index], post, stamp: stampOfPart(stored) }] : [];
  });
  const ids = await store.lookUpIds(posts.map(({ post }) => post.id));
  const claimed = new Set(ids.map((state) => liveClaim(state)?.key));
  return posts
    .filter(({ key }) => claimed.has(key))
    .map(({ post, stamp }) => ({ fact: { case: 'post', value: post }, ...recordVersion(stamp, false) }));
}

async function eraseEntries({ store, writer }: Parts, authorId: string, keys: Key[]): Promise<void> {
  const deletes = (await store.get(keys)).map((stored, index) => {
    const postId = stored ? fromBinary(PostRecordSchema, stored.record).postId : '';
    return writePost(writer, { case: 'delete', value: { authorId, postId, key: keyBytes(keys[index] as Key) } });
  });
  await Promise.all(deletes);
}

/**
 * Converts deletion markers to `removed` records. `create_time` is set only if the post existed, which makes an import
 * reserve its id. Omits markers that have no effect: those of an erased user, and those on another author's post id.
 */
async function toDeletionRecords({ store, hydrator }: Parts, markers: DeletionMarker[]): Promise<RecordInit[]> {
  const [states, accounts] = await Promise.all([
    store.lookUpIds(markers.map(({ postId }) => postId)),
    hydrator.direct.accounts.getMany([...new Set(markers.map(({ userId }) => userId))]),
  ]);
  const erasedIds = new Set(accounts.filter(({ status }) => status === AccountStatus.ERASED).map(({ id }) => id));
  return markers.flatMap(({ postId, userId }, index): RecordInit[] => {
    const claim = states[index]?.claim;
    if (erasedIds.has(userId) || (claim && claim.authorId !== userId)) return [];
    const createTime = claim && timestampFromMs(timeOf(claim.key));
    return [{ fact: { case: 'post', value: { id: postId, authorId: userId, createTime } }, removed: true }];
  });
}

/** Clears the unannounced journal entries that hold an erased author's content, by deleting the post and replaying them. */
async function eraseJournalEntries({ platform, writer }: Parts, authorId: string): Promise<void> {
  for await (const entries of platform.journal.unfinished([Topic.posts])) {
    for (const entry of entries) {
      if (!entry.intent) continue;
      const { intent } = fromBinary(PostIntentSchema, entry.intent);
      const postsWithContent =
        intent.case === 'edit' && intent.value.post ? [intent.value.post] : listCreatedRecords(intent);
      const posts = postsWithContent.filter((post) => post.authorId === authorId && post.postId !== '');
      if (posts.length === 0) continue;
      // A post is in no outbox if its writer died early, so the erasure has not necessarily deleted it.
      await Promise.all(
        posts.map((post) => writePost(writer, { case: 'delete', value: { authorId, postId: post.postId } })),
      );
      await writer.replay(entry);
    }
  }
}
