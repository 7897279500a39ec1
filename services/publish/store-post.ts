import { fromBinary, toBinary } from '@bufbuild/protobuf';
import {
  type BulkPosts,
  type PostIntent,
  PostIntentSchema,
  type PostRecord,
  PostRecordSchema,
} from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { getPostCacheKeys } from '../model/cache-names.ts';
import { Topic } from '../model/events.ts';
import { isNews, type Key, keyBytes, keyFrom, timeOf } from '../model/key.ts';
import { BulkLoads } from '../platform/bulk-loads.ts';
import { asBuffer } from '../platform/bytes.ts';
import type { Journal } from '../platform/journal/journal.ts';
import type { Effects } from '../platform/journal/writer.ts';
import type { Platform } from '../platform/platform.ts';
import { releaseKeyOf } from './post-edits.ts';
import { type Claim, type IdState, liveClaim, type PostStore, type StoredPost } from './store/post-store.ts';

/** A live post's key and its journal entry's id are made by one process, moments apart. */
const ENTRY_TIME_MARGIN_MS = 10_000;

export type Stored =
  /** `key` is the post that has the id, which is an earlier attempt's if that one won. */
  { status: 'stored' | 'deleted'; key: Key } | { status: 'taken' };

/**
 * Claims each record's id, and then writes the record and its outbox row in one request. Until then the journal has
 * the record. All claims precede the next step, so that the records share its requests.
 */
export async function storePosts(
  store: PostStore,
  journal: Journal,
  records: readonly PostRecord[],
  isReplay: boolean,
): Promise<Stored[]> {
  const claims = await Promise.all(
    records.map(({ postId, authorId, key }) => store.claimId(postId, { authorId, key: keyFrom(key) })),
  );
  const results = records.map(async (record, index) => {
    const result = await storeClaimed(store, journal, record, claims[index] as Claim, isReplay);
    // The post never existed, and a delete before the create bars the id for its author alone.
    if (result.status === 'deleted' && result.key === keyFrom(record.key) && !isReplay)
      await store.releaseId(record.postId, result.key);
    return result;
  });
  return Promise.all(results);
}

/** Stores the rows of the post that has the winning `claim` on the id of `record`. */
export async function storeClaimed(
  store: PostStore,
  journal: Journal,
  record: PostRecord,
  claim: Claim,
  isReplay = false,
): Promise<Stored> {
  const { postId, authorId } = record;
  const hasWon = claim.key === keyFrom(record.key);
  // Storage format 1 wrote the record before the claim.
  if (!hasWon && isReplay) await store.erase(authorId, keyFrom(record.key));
  if (claim.authorId !== authorId) return { status: 'taken' };
  // A delete marks the id and then looks for a claim; this claims and then looks for a mark. One sees the other.
  if ((await lookUpId(store, postId)).deletedBy.includes(authorId)) {
    await store.erase(authorId, claim.key);
    return { status: 'deleted', key: claim.key };
  }
  // A retry finishes the first attempt's work, as that attempt may have died at any step.
  const isMissing = !hasWon && (await store.get([claim.key]))[0] === undefined;
  const winner = hasWon ? record : isMissing && (await findJournaledRecord(journal, claim.key));
  await (winner ? storeRows(store, winner) : store.addToOutbox(authorId, claim.key));
  return { status: 'stored', key: claim.key };
}

/** Undefined once the write is announced, and so has stored the record. */
async function findJournaledRecord(journal: Journal, key: Key): Promise<PostRecord | undefined> {
  // An imported post's key is not of the time of its write.
  const found = isNews(key)
    ? journal.unfinishedBetween([Topic.posts], timeOf(key) - ENTRY_TIME_MARGIN_MS, timeOf(key) + ENTRY_TIME_MARGIN_MS)
    : journal.unfinished([Topic.posts]);
  for await (const entries of found) {
    for (const { intent: bytes } of entries) {
      const records = bytes ? listCreatedRecords(fromBinary(PostIntentSchema, bytes).intent) : [];
      const record = records.find((each) => keyFrom(each.key) === key);
      if (record) return record;
    }
  }
  return undefined;
}

export function listCreatedRecords(intent: PostIntent['intent']): PostRecord[] {
  if (intent.case === 'bulkCreate') return intent.value.records;
  return intent.case === 'create' ? [intent.value] : [];
}

/** Returns the deleted post's keys, if the author had such a post. */
export async function storeDeletion(
  store: PostStore,
  postId: string,
  authorId: string,
): Promise<{ key: Key; releaseKey?: Key } | undefined> {
  await store.markIdDeleted(postId, authorId);
  const { claim } = await lookUpId(store, postId);
  if (claim?.authorId !== authorId) return undefined;
  const releaseKey = releaseKeyOf((await store.get([claim.key]))[0]);
  if (releaseKey) await store.erase(authorId, releaseKey);
  await store.erase(authorId, claim.key);
  return { key: claim.key, releaseKey };
}

/** A repost or a release needs nothing more: it has no public id to claim. */
export async function storeRows(store: PostStore, record: PostRecord): Promise<void> {
  const key = keyFrom(record.key);
  await Promise.all([
    store.put(key, asBuffer(toBinary(PostRecordSchema, record))),
    store.addToOutbox(record.authorId, key),
  ]);
}

/** The post that has this id now. */
export async function findStored(
  store: PostStore,
  postId: string,
): Promise<(Claim & { stored: StoredPost }) | undefined> {
  const claim = liveClaim(await lookUpId(store, postId));
  const [stored] = claim ? await store.get([claim.key]) : [];
  return claim && stored && { ...claim, stored };
}

export async function lookUpId(store: PostStore, postId: string): Promise<IdState> {
  return (await store.lookUpIds([postId]))[0] as IdState;
}

/**
 * Stores the posts of one journal entry, with no change-log entry and no fan-out. The journal entry is what leads the
 * relay and an erasure to a record that is in no outbox yet. `results` is in the order of `records`.
 */
export async function storeBulkPosts(
  { platform, store }: { platform: Platform; store: PostStore },
  { records, loadId }: BulkPosts,
  isReplay: boolean,
): Promise<Effects & { results: Stored[] }> {
  const storeRecords = (): Promise<Stored[]> => storePosts(store, platform.journal, records, isReplay);
  // A replay may follow the end of the load. It reopens the load, whose timeout then rebuilds the inboxes.
  const results = await (isReplay ? new BulkLoads(platform).runBatch(loadId, storeRecords) : storeRecords());
  const staleCacheKeys = records.flatMap((record, index) => {
    const result = results[index] as Stored;
    return result.status === 'taken' ? [] : getPostCacheKeys({ ...record, key: keyBytes(result.key) });
  });
  return { results, staleCacheKeys: [...new Set(staleCacheKeys)], changes: [] };
}
