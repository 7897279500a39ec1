/** A page that the filter thins is refilled until this many entries were scanned, or for this many reads. */
export const SCAN_BUDGET = 2000;
const READ_BUDGET = 50;
const MAX_REFILL = 400;

/** `Position` orders the source, and each entry is also the position just after it. */
export interface PageSource<Position, Entry extends Position, Item> {
  /** The maximum number of items. */
  size: number;
  /** The page starts after this position. */
  after: Position;
  /** Default: `SCAN_BUDGET`. */
  maxScannedCount?: number;
  /** Default: `READ_BUDGET`. */
  maxReadCount?: number;
  /** Returns about `limit` entries. `end` is the position that they cover up to, or undefined if the source has no more. */
  read(after: Position, limit: number): Promise<{ entries: readonly Entry[]; end: Position | undefined }>;
  /**
   * Returns each entry's item, or undefined to leave it out. With fewer results than entries the page ends after those,
   * as at a byte limit. It must not end the page before its first item.
   */
  select(entries: readonly Entry[]): Promise<readonly (Item | undefined)[]>;
}

/** Reads and filters until the page is full. The next page starts after `last.position`; without `last` there is none. */
export async function fillPage<Position, Entry extends Position, Item>(
  source: PageSource<Position, Entry, Item>,
): Promise<{ items: Item[]; last?: { position: Position } }> {
  const { size, maxScannedCount = SCAN_BUDGET, maxReadCount = READ_BUDGET } = source;
  const items: Item[] = [];
  let position = source.after;
  let scannedCount = 0;
  for (
    let readCount = 0;
    items.length < size && scannedCount < maxScannedCount && readCount < maxReadCount;
    readCount++
  ) {
    // Refills grow, as a filter that has removed many entries will remove more.
    const { entries, end } = await source.read(position, size - items.length + Math.min(scannedCount, MAX_REFILL));
    let consumedCount = 0;
    for (const item of await source.select(entries)) {
      if (item !== undefined && items.length === size) break;
      if (item !== undefined) items.push(item);
      consumedCount++;
    }
    if (consumedCount < entries.length) return { items, last: { position: entries[consumedCount - 1] ?? position } };
    if (end === undefined) return { items };
    position = end;
    scannedCount += consumedCount;
  }
  return { items, last: { position } };
}

/** Returns the `read` of a source whose entries are the indexes of an array of `length`. */
export function readIndexes(length: number): PageSource<number, number, unknown>['read'] {
  return async (after, limit) => {
    const entries = Array.from(
      { length: Math.max(0, Math.min(limit, length - after - 1)) },
      (_, index) => after + 1 + index,
    );
    return { entries, end: after + limit < length - 1 ? after + limit : undefined };
  };
}
