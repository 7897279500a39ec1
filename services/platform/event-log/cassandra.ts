import type { Cassandra } from '../cassandra.ts';
import type { EventLog, LoggedBatch } from './event-log.ts';

const BATCHES_A_BUCKET = 500;
/** After this long without an append, the end may be many buckets ahead, so it is read from `event_log_end`. */
const MAX_IDLE_MS = 60_000;

const bucketOf = (number: number): number => Math.floor(number / BATCHES_A_BUCKET);

export function createCassandraEventLog(db: Cassandra, keptMs: number): EventLog {
  let last = 0;
  let appendedAtMs = -Infinity;
  /** Then a read of the end is cheaper than a conditional write that fails. */
  let hasOtherWriters = false;

  async function readFrom(number: number, limit: number): Promise<LoggedBatch[]> {
    const query = 'SELECT number, bytes FROM event_log WHERE bucket = ? AND number >= ? LIMIT ?';
    const batches = await db.run<LoggedBatch>(query, [bucketOf(number), number, limit]);
    const nextNumber = (batches.at(-1)?.number ?? number - 1) + 1;
    const continuesInNextBucket = batches.length < limit && bucketOf(nextNumber) > bucketOf(number);
    return continuesInNextBucket ? [...batches, ...(await readFrom(nextNumber, limit - batches.length))] : batches;
  }

  async function notedEnd(): Promise<number> {
    return (await db.run<{ number: number }>('SELECT number FROM event_log_end WHERE id = 0'))[0]?.number ?? 0;
  }

  /** The last number, given that the log has reached `number`. */
  async function findEnd(number: number): Promise<number> {
    const query = 'SELECT number FROM event_log WHERE bucket = ? AND number > ? ORDER BY number DESC LIMIT 1';
    const [row] = await db.run<{ number: number }>(query, [bucketOf(number + 1), number]);
    return row && bucketOf(row.number + 1) > bucketOf(row.number) ? findEnd(row.number) : (row?.number ?? number);
  }

  /** A writer may have died before it noted its batch. */
  const end = async (): Promise<number> => findEnd(await notedEnd());

  async function take(number: number, bytes: Buffer): Promise<boolean> {
    const query = 'INSERT INTO event_log (bucket, number, bytes) VALUES (?, ?, ?) IF NOT EXISTS USING TTL ?';
    const params = [bucketOf(number), number, bytes, Math.ceil(keptMs / 1000)];
    return (await db.run<{ '[applied]': boolean }>(query, params))[0]?.['[applied]'] === true;
  }

  /** Batches expire oldest first, so halving finds the first bucket that has any. */
  async function readFirstKept(from: number, to: number, limit: number): Promise<LoggedBatch[]> {
    let [low, high] = [bucketOf(from) + 1, bucketOf(to)];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((await readFrom(middle * BATCHES_A_BUCKET, 1)).length > 0) high = middle;
      else low = middle + 1;
    }
    return readFrom(Math.max(from, high * BATCHES_A_BUCKET), limit);
  }

  return {
    async append(bytes) {
      const isRecent = performance.now() - appendedAtMs < Math.min(MAX_IDLE_MS, keptMs / 2);
      let previous = isRecent ? (hasOtherWriters ? await findEnd(last) : last) : await end();
      while (!(await take(previous + 1, bytes))) previous = await findEnd(previous + 1);
      hasOtherWriters = isRecent && previous !== last;
      [last, appendedAtMs] = [previous + 1, performance.now()];
      // Not awaited, so that it shares a request with the caller's next write. The next append repairs its loss.
      db.write('UPDATE event_log_end USING TIMESTAMP ? SET number = ? WHERE id = 0', [last, last]).catch(() => {});
    },
    end,
    async readAfter(number, limit) {
      const batches = await readFrom(number + 1, limit);
      const noted = batches.length > 0 ? 0 : await notedEnd();
      if (noted <= number) return batches;
      // They may have been written just now.
      const again = await readFrom(number + 1, limit);
      return again.length > 0 ? again : readFirstKept(number + 1, noted, limit);
    },
  };
}
