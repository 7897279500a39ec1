export interface LoggedBatch {
  /** From 1 up, with no gaps. */
  number: number;
  bytes: Buffer;
}

/** Batches in one order for everyone, kept for some days. A batch is durable before the next gets its number. */
export interface EventLog {
  /** One that failed may be in the log all the same. */
  append(bytes: Buffer): Promise<void>;
  /** The number of the last batch, or 0. */
  end(): Promise<number>;
  /** The next batches that are still kept, oldest first. Fewer than `limit` only at the end. */
  readAfter(number: number, limit: number): Promise<LoggedBatch[]>;
}
