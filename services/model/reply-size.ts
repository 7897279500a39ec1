/** The default limit of gRPC clients on one message. No reply exceeds it, whatever the settings. */
export const MAX_REPLY_BYTES = 4 * 2 ** 20;
/** A page ends before the item that would take it past this size. One item is under 2.5 MiB at the largest settings. */
export const MAX_PAGE_BYTES = 2 ** 20;

/** Counts the encoded bytes of a page's items. The first item always fits, so that pagination makes progress. */
export class ByteBudget {
  private usedBytes = 0;

  constructor(private readonly maxBytes = MAX_PAGE_BYTES) {}

  /** Counts `byteCount` and returns true, or returns false if it does not fit. */
  tryReserve(byteCount: number): boolean {
    if (this.usedBytes > 0 && this.usedBytes + byteCount > this.maxBytes) return false;
    this.usedBytes += byteCount;
    return true;
  }

  /** Reserves `getBytes` of each item in order, and returns the items before the first that does not fit. */
  takePrefix<Item>(items: readonly Item[], getBytes: (item: Item) => number): Item[] {
    const endIndex = items.findIndex((item) => !this.tryReserve(getBytes(item)));
    return items.slice(0, endIndex < 0 ? items.length : endIndex);
  }

  clone(): ByteBudget {
    const copy = new ByteBudget(this.maxBytes);
    copy.usedBytes = this.usedBytes;
    return copy;
  }
}
