import { firstKeyAt, higherKey, type Key, keyBytes, keyFrom, newestFirst, timeOf } from '../../model/key.ts';
import { mergeSlices, type Range, type Slice, sliceOf } from '../../model/slice.ts';
import { DAY_MS } from '../../model/time.ts';
import type { Cassandra, Statement } from '../../platform/cassandra.ts';
import {
  getRemovalTime,
  getSweepTimestamp,
  type MaybeDeadRow,
  readLiveRows,
} from '../../platform/cassandra-dead-rows.ts';

const BUCKET_MS = 2 ** 32;
const BUCKETS_AN_AUTHOR = 12;
/** Sparse buckets are read together, until a wave has this many partitions. */
const PARTITIONS_A_WAVE = 8;
const MIN_KEYS_AN_AUTHOR = 20;
/** Of an author in a bucket of that age. A wrong guess costs a round of reads. */
const KEYS_EXPECTED = 2;
const FILLED_AFTER_MS = 3 * DAY_MS;

type Bucket = [bucket: number, authorIds: readonly string[]];

interface OutboxRow extends MaybeDeadRow {
  user_id: string;
  key: Buffer;
}

export function bucketOf(key: Key): number {
  return key.charCodeAt(0) * 256 + key.charCodeAt(1);
}

const startOf = (bucket: number): Key => firstKeyAt(bucket * BUCKET_MS);

/** Many authors mostly fill the range from the newest bucket, so that is read without asking who has posts in it. */
export async function readOutboxes(db: Cassandra, authorIds: readonly string[], range: Range): Promise<Slice> {
  // A day ahead, for writers whose clocks are.
  const top = Math.min(bucketOf(range.before), bucketOf(firstKeyAt(Date.now() + DAY_MS)));
  const isYoung = Math.min(timeOf(range.before), Date.now()) - top * BUCKET_MS < FILLED_AFTER_MS;
  if (authorIds.length < PARTITIONS_A_WAVE) return readListed(db, authorIds, range, top);
  if (isYoung || authorIds.length < range.limit / KEYS_EXPECTED) return readListed(db, authorIds, range);
  const floor = higherKey(range.floor, startOf(top));
  const newest = await readBucket(db, [top, authorIds], { ...range, floor });
  if (newest.floor > floor || floor === range.floor || newest.keys.length === range.limit) return newest;
  const rest = await readListed(db, authorIds, { ...range, before: floor, limit: range.limit - newest.keys.length });
  return { keys: [...newest.keys, ...rest.keys], floor: rest.floor };
}

/**
 * Finds which buckets these authors have posts in, then reads those newest first until the range is full. `topBucket`
 * is read at once, which often saves a round trip.
 */
async function readListed(
  db: Cassandra,
  authorIds: readonly string[],
  range: Range,
  topBucket?: number,
): Promise<Slice> {
  const [{ buckets: listed, floor }, ...topSlices] = await Promise.all([
    listBuckets(db, authorIds, range),
    ...(topBucket === undefined ? [] : [readBucket(db, [topBucket, authorIds], range)]),
  ]);
  const buckets = listed.filter(([bucket]) => bucket !== topBucket);
  const known = { ...range, floor };
  let merged = mergeSlices([{ keys: [], floor }, ...topSlices], known);
  while (buckets.length > 0 && merged.floor === floor) {
    const wave: Bucket[] = [];
    for (let partitions = 0; partitions < PARTITIONS_A_WAVE && buckets.length > 0;) {
      const bucket = buckets.shift() as Bucket;
      wave.push(bucket);
      partitions += bucket[1].length;
    }
    const rest = { ...known, limit: range.limit - merged.keys.length };
    if (rest.limit === 0) break;
    merged = mergeSlices([merged, ...(await Promise.all(wave.map((bucket) => readBucket(db, bucket, rest))))], known);
  }
  return merged;
}

/** The buckets newest first. Below `floor`, some author has more than were listed. */
async function listBuckets(
  db: Cassandra,
  authorIds: readonly string[],
  range: Range,
): Promise<{ buckets: Bucket[]; floor: Key }> {
  const rows = await db.runIn<{ user_id: string; bucket: number }>(
    `SELECT user_id, bucket FROM outbox_buckets WHERE user_id IN ? AND bucket <= ? AND bucket >= ?
     PER PARTITION LIMIT ${BUCKETS_AN_AUTHOR}`,
    authorIds,
    [bucketOf(range.before), bucketOf(range.floor)],
  );
  let { floor } = range;
  for (const own of Map.groupBy(rows, (row) => row.user_id).values()) {
    const last = own[BUCKETS_AN_AUTHOR - 1];
    if (last) floor = higherKey(floor, startOf(last.bucket));
  }
  const buckets = [...Map.groupBy(rows, (row) => row.bucket)]
    .filter(([bucket]) => bucket >= bucketOf(floor) && startOf(bucket) < range.before)
    .map(([bucket, own]): Bucket => [bucket, own.map((row) => row.user_id)]);
  return { buckets: buckets.sort(([a], [b]) => b - a), floor };
}

/** Where the authors are many, reads the newest key of each first, and then only those who can reach the range. */
async function readBucket(db: Cassandra, [bucket, authorIds]: Bucket, range: Range): Promise<Slice> {
  let authors = authorIds;
  let { floor } = range;
  if (authors.length > range.limit) {
    // A dead row counts as a head, which only raises the floor.
    const heads = (await readRows(db, authors, bucket, { ...range, limit: 1 }))
      .map((row) => ({ author: row.user_id, key: keyFrom(row.key) }))
      .sort((a, b) => newestFirst(a.key, b.key))
      .slice(0, range.limit);
    authors = heads.map(({ author }) => author);
    floor = heads[range.limit - 1]?.key ?? floor;
  }
  // Each gets a generous share. One who has more raises the floor, and the caller reads on from there.
  const share = Math.max(MIN_KEYS_AN_AUTHOR, Math.ceil((4 * range.limit) / Math.max(1, authors.length)));
  const each = { before: range.before, floor, limit: Math.min(range.limit, share) };
  const sweepTimestamp = getSweepTimestamp();
  const rowsByAuthor = Map.groupBy(await readRows(db, authors, bucket, each), (row) => row.user_id);
  const slices = [...rowsByAuthor].map(async ([authorId, firstPage]) => {
    const deleteBetween = (newer: OutboxRow, older: OutboxRow, timestamp: number): Statement => ({
      query: 'DELETE FROM outboxes USING TIMESTAMP ? WHERE user_id = ? AND bucket = ? AND key < ? AND key > ?',
      params: [timestamp, authorId, bucket, newer.key, older.key],
    });
    const readPage = async (lastRow: OutboxRow | undefined, limit: number): Promise<OutboxRow[]> =>
      lastRow
        ? readRows(db, [authorId], bucket, { floor, before: keyFrom(lastRow.key), limit })
        : firstPage.slice(0, limit);
    const rows = await readLiveRows(db, { getRemovalTime, deleteBetween }, each.limit, readPage, sweepTimestamp);
    return sliceOf(
      rows.map((row) => keyFrom(row.key)),
      each,
    );
  });
  return mergeSlices(await Promise.all(slices), { ...range, floor });
}

/** Up to `limit` rows of each author, dead ones included. */
function readRows(
  db: Cassandra,
  authorIds: readonly string[],
  bucket: number,
  { before, floor, limit }: Range,
): Promise<OutboxRow[]> {
  return db.runIn<OutboxRow>(
    `SELECT user_id, key, writetime(is_removed) AS removed_at FROM outboxes
     WHERE user_id IN ? AND bucket = ? AND key < ? AND key >= ? PER PARTITION LIMIT ?`,
    authorIds,
    [bucket, keyBytes(before), keyBytes(floor), limit],
  );
}
