import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import pLimit from 'p-limit';
import { PostIntentSchema, type PostRecord, PostRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Post, PostSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import type { Record } from '../../gen/feedmesh/v1/record_pb.ts';
import { getPostCacheKeys } from '../model/cache-names.ts';
import { checkId, checkOptionalId, invalidField, madeId, pastTimeMs } from '../model/fields.ts';
import { importedKey, isNews, keyBytes, keyFrom, MIN_KEY } from '../model/key.ts';
import { LoadTally } from '../model/load-tally.ts';
import { stampOf } from '../model/source-time.ts';
import { digestOf } from '../platform/bytes.ts';
import { chunks } from '../platform/collections.ts';
import { ID_TAKEN } from './create-post.ts';
import type { Parts } from './parts.ts';
import { type ContentLimits, checkContent, postOf, recordOf } from './post-content.ts';
import { ALL_PARTS, editOf, stampOfPart } from './post-edits.ts';
import { type WriteResult, writePost } from './post-writer.ts';
import type { IdState } from './store/post-store.ts';
import { findStored, storeClaimed } from './store-post.ts';
import { writeEdits } from './update-post.ts';

/** In a bulk load, the new posts of a batch share a journal entry. */
const BATCH_SIZE = 50;
/** More would delay live writes, and keep each journal entry open until the relay repeats it. */
const BULK_BATCH_CONCURRENCY = 3;
const ID_CONFLICT = 'a post with this id and other content was imported before';

interface Row {
  index: number;
  post: Post;
  postId: string;
  /** Undefined for a removal. Its `stamp` is 0 if the source gave no version. */
  record: PostRecord | undefined;
}

type RowResult = 'added' | 'unchanged' | { reason: string };

/** With a `loadId`, new posts bypass the change log and fan-out. Edits and removals never do. */
export async function importPosts(parts: Parts, records: Record[], loadId: string): Promise<LoadTally> {
  const tally = new LoadTally();
  const rows = tally.accept(records, (record, index) => parseRow(record, index, parts.limits, loadId !== ''));
  // Round N has the Nth row of each id, so the rows of one id are applied in order.
  const rounds: Row[][] = [];
  for (const sameId of Map.groupBy(rows, ({ postId }) => postId).values()) {
    for (const [round, row] of sameId.entries()) {
      rounds[round] ??= [];
      rounds[round].push(row);
    }
  }
  const limit = pLimit(loadId ? BULK_BATCH_CONCURRENCY : 1);
  for (const round of rounds) {
    const batches = chunks(round, BATCH_SIZE);
    const results = await limit.map(batches, (batch) => importBatch(parts, batch, loadId)).finally(limit.clearQueue);
    for (const [{ index }, result] of results.flat()) {
      if (typeof result === 'string') tally[result]++;
      else tally.rejected.push({ index, ...result });
    }
  }
  return tally;
}

function parseRow({ fact, time, removed }: Record, index: number, limits: ContentLimits, isBulk: boolean): Row {
  const post = fact.value as Post;
  (isBulk && !removed ? checkOptionalId : checkId)('id', post.id);
  checkId('author_id', post.authorId);
  const timeMs = post.createTime && pastTimeMs('create_time', post.createTime);
  if (removed) return { index, post, postId: post.id, record: undefined };

  checkContent(post, limits);
  if (timeMs === undefined) throw invalidField('create_time', 'is required');
  if (post.updateTime) pastTimeMs('update_time', post.updateTime);
  const normalized = postOf(post, post.id, timeMs);
  normalized.id ||= madeId(digestOf(toBinary(PostSchema, normalized)));
  const record = recordOf(normalized, MIN_KEY);
  record.key = keyBytes(importedKey(timeMs, record.post));
  if (time ?? post.updateTime) record.stamp = stampOf('time', time ?? post.updateTime);
  return { index, post, postId: normalized.id, record };
}

/** The ids of `rows` are distinct. */
async function importBatch(parts: Parts, rows: Row[], loadId: string): Promise<[Row, RowResult][]> {
  const { platform, store, writer } = parts;
  const states = await store.lookUpIds(rows.map(({ postId }) => postId));
  const newRecords = rows.flatMap(({ record }, index) => (record && !states[index]?.claim ? [record] : []));
  const results = await createPosts(parts, newRecords, loadId);
  const created = new Map(newRecords.map((record, index) => [record, results[index]]));

  async function importRow({ post, postId, record }: Row, state: IdState): Promise<RowResult> {
    const { claim, deletedBy } = state;
    const { authorId } = post;
    if (claim && claim.authorId !== authorId) return { reason: ID_TAKEN };
    if (!record) {
      await writePost(writer, { case: 'delete', value: { authorId, postId } });
      // The post existed at the source, so no other author may use its id. The marker is stored first: the key has no row.
      if (!claim && post.createTime)
        await store.claimId(postId, { authorId, key: importedKey(timestampMs(post.createTime), Buffer.from(postId)) });
      return deletedBy.includes(authorId) ? 'unchanged' : 'added';
    }
    if (claim) {
      // The claim's writer may not have stored its rows yet. An edit needs them, and so does the end of a load.
      await storeClaimed(store, platform.journal, record, claim);
      await platform.cache.delete(getPostCacheKeys({ ...record, key: keyBytes(claim.key) }));
    }
    const result = claim ? ({ status: 'stored', key: claim.key } as const) : created.get(record);
    if (result?.status !== 'stored') return result?.status === 'taken' ? { reason: ID_TAKEN } : 'unchanged';
    const hasSameContent = result.key === keyFrom(record.key);
    if (hasSameContent && !claim) return 'added';
    // A post with a live key and this id is the app's own double write.
    if (record.stamp === 0 && (hasSameContent || isNews(result.key))) return 'unchanged';
    return applyNewerParts(parts, post, record);
  }

  return Promise.all(rows.map(async (row, index) => [row, await importRow(row, states[index] as IdState)]));
}

async function createPosts({ writer }: Parts, records: PostRecord[], loadId: string): Promise<WriteResult[]> {
  if (!loadId || records.length === 0)
    return Promise.all(records.map((value) => writePost(writer, { case: 'create', value })));
  const intent = create(PostIntentSchema, { intent: { case: 'bulkCreate', value: { records, loadId } } });
  return (await writer.write(intent)).results ?? [];
}

/** Edits the parts of the stored post whose versions are older than `record.stamp`. */
async function applyNewerParts({ store, writer }: Parts, given: Post, record: PostRecord): Promise<RowResult> {
  const { postId, stamp } = record;
  const found = await findStored(store, postId);
  // An export gives a post the version of its newest part.
  if (!found || stamp === stampOfPart(found.stored)) return 'unchanged';
  // The contents differ, and neither has a version.
  if (stamp === 0 && fromBinary(PostRecordSchema, found.stored.record).stamp === 0) return { reason: ID_CONFLICT };
  // A source that knows nothing of these two must not publish what was hidden here.
  const stated = ALL_PARTS.filter((part) => (part !== 'status' && part !== 'visibility') || given[part]);
  const newer = stated.filter((part) => stamp > stampOfPart(found.stored, part));
  if (newer.length === 0) return 'unchanged';
  const post = fromBinary(PostSchema, record.post);
  const edits = newer.map((part) => editOf(part, post, stamp, post.updateTime));
  await writeEdits(writer, postId, found, edits);
  return 'added';
}
