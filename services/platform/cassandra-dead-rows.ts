// Cassandra limits a read by live rows, and aborts it at 100,000 tombstones. So a removal from a scanned partition
// leaves a dead row: a live row that readers skip, which makes every page end after a bounded number of tombstones.
// Readers then replace each run of dead rows with one range tombstone, which also hides the tombstones within it.

import type { Cassandra, Int64, Statement } from './cassandra.ts';
import { unavailable } from './errors.ts';
import { MAX_CLOCK_SKEW_MS } from './stamp.ts';

const MAX_WRITE_DELAY_MS = 30_000;
/** Added to a removal's timestamp, so that it exceeds the timestamp of the row, whichever process wrote that. */
export const REMOVAL_MARGIN_MICROS = 2 * MAX_CLOCK_SKEW_MS * 1000;
/** The same for a delete that must also hide dead rows. */
export const ERASURE_MARGIN_MICROS = 2 * REMOVAL_MARGIN_MICROS;
/** A range tombstone is dated this far back, so that it cannot hide a write that its reader has not seen. */
export const SWEEP_DELAY_MS = MAX_WRITE_DELAY_MS + 3 * MAX_CLOCK_SKEW_MS;
/** Fewer dead rows cost less to skip than to delete. */
export const MIN_SWEPT_ROWS = 64;
/** A row brings at most four tombstones. */
export const MAX_PAGE_ROWS = 2500;

/** Sorts above every id, which has at most 128 bytes. A row with this id says that dead rows were archived. */
export const ARCHIVE_FLAG_ID = '\u{10ffff}'.repeat(33);

/** A row selected with `writetime(…) AS removed_at`, in microseconds. It is null in a live row. */
export interface MaybeDeadRow {
  removed_at: Int64 | null;
}

/** One partition, or one range of it, as a sweep sees it. */
export interface SweptRange<Row> {
  /** The write timestamp of a dead row in microseconds, or undefined for a row that must stay. */
  getRemovalTime(row: Row): number | undefined;
  /** Deletes all rows strictly between two that were read in this order. */
  deleteBetween(first: Row, second: Row, timestamp: number): Statement;
  /** Runs before these rows are deleted. If it fails, they stay. */
  beforeSweep?(deadRows: Row[]): Promise<void>;
}

export const getRemovalTime = (row: MaybeDeadRow): number | undefined => row.removed_at?.toNumber();

/** Call this before the read whose rows are to be swept. */
export const getSweepTimestamp = (): number => (Date.now() - SWEEP_DELAY_MS) * 1000;

/**
 * Every write to a swept table must go through this, and use a timestamp of at least `nowMicros`.
 * Rejects if the write took so long that a sweep may have hidden it. The caller's retry or the journal repeats it.
 */
export async function writeWithCurrentTimestamp(write: (nowMicros: number) => Promise<unknown>): Promise<void> {
  const startMs = performance.now();
  await write(Date.now() * 1000);
  if (performance.now() - startMs > MAX_WRITE_DELAY_MS)
    throw unavailable('Cassandra', new Error(`a write took longer than ${MAX_WRITE_DELAY_MS} ms`));
}

/**
 * `rows` must be consecutive rows of one partition. The first and the last always stay, so each range tombstone lies
 * between two rows, and a page meets no more ranges than rows. A failure is ignored: the next reader tries again.
 */
export async function sweepDeadRows<Row>(
  db: Cassandra,
  rows: readonly Row[],
  range: SweptRange<Row>,
  timestamp: number,
): Promise<void> {
  const isSweepable = (row: Row): boolean => (range.getRemovalTime(row) ?? Infinity) <= timestamp;
  const statements: Statement[] = [];
  const deadRows: Row[] = [];
  let boundIndex = 0;
  for (const [index, row] of rows.entries()) {
    if (index > 0 && index < rows.length - 1 && isSweepable(row)) {
      deadRows.push(row);
      continue;
    }
    if (index > boundIndex + 1) statements.push(range.deleteBetween(rows[boundIndex] as Row, row, timestamp));
    boundIndex = index;
  }
  if (deadRows.length < MIN_SWEPT_ROWS) return;
  await Promise.try(() => range.beforeSweep?.(deadRows))
    .then(() => db.runUnlogged(statements))
    .catch(() => {});
}

/** Returns the first `limit` live rows. `readPage` returns up to `rowCount` rows, dead ones included, after a row. */
export async function readLiveRows<Row>(
  db: Cassandra,
  range: SweptRange<Row>,
  limit: number,
  readPage: (after: Row | undefined, rowCount: number) => Promise<Row[]>,
  timestamp: number = getSweepTimestamp(),
): Promise<Row[]> {
  const liveRows: Row[] = [];
  let unsweptRows: Row[] = [];
  for (let deadCount = 0, hasMore = true; hasMore && liveRows.length < limit;) {
    const rowCount = Math.min(limit - liveRows.length + 2 * deadCount, MAX_PAGE_ROWS);
    const page = await readPage(unsweptRows.at(-1), rowCount);
    for (const row of page) {
      if (range.getRemovalTime(row) === undefined) liveRows.push(row);
      else deadCount++;
    }
    hasMore = page.length === rowCount;
    unsweptRows = unsweptRows.concat(page);
    if (hasMore && liveRows.length < limit && unsweptRows.length < MAX_PAGE_ROWS) continue;
    if (deadCount >= MIN_SWEPT_ROWS) await sweepDeadRows(db, unsweptRows, range, timestamp);
    unsweptRows = unsweptRows.slice(-1);
  }
  return liveRows.length > limit ? liveRows.slice(0, limit) : liveRows;
}
