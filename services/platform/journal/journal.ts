import { randomFillSync, randomInt } from 'node:crypto';

/** Until an entry is this old, its writer is presumed to be at work on it. */
export const GRACE_MS = 1000;

/** An entry is unfinished while it has an `intent` or a `job`. */
export interface JournalEntry {
  topic: string;
  /** 16 bytes that sort by time. */
  id: Buffer;
  /** The encoded write, until it is announced: its rows are stored, and the change log and the event log have it. */
  intent: Buffer | undefined;
  /** The encoded first job of the write's deferred work, from the announcement until that work is finished. */
  job: Buffer | undefined;
}

/** The transactional outbox. It holds each write from before its first effect until after its last. */
export interface Journal {
  /** Once for each id, before any other call with it. */
  record(topic: string, id: Buffer, intent: Buffer): Promise<void>;
  /** Clears the entry's intent, and sets its job unless `finishJob` has been called. */
  markAnnounced(topic: string, id: Buffer, job?: Buffer): Promise<void>;
  /** Clears the entry's job. It may precede `markAnnounced`. */
  finishJob(topic: string, id: Buffer): Promise<void>;
  isFinished(topic: string, id: Buffer): Promise<boolean>;
  /** In batches: at least every entry that was recorded before the call and is still unfinished at its end. */
  unfinished(topics: readonly string[]): AsyncIterable<JournalEntry[]>;
  /** The same, for entries whose time is at least `fromMs` and below `toMs`. */
  unfinishedBetween(topics: readonly string[], fromMs: number, toMs: number): AsyncIterable<JournalEntry[]>;
}

/** A cleared cell holds no bytes. */
export function toEntry(topic: string, id: Buffer, intent: Buffer | null, job: Buffer | null): JournalEntry {
  return { topic, id, intent: intent?.length ? intent : undefined, job: job?.length ? job : undefined };
}

const FIRST_SHARD = randomInt(256);

/** The last byte picks a shard. It changes each second, so that entries which are written together share a partition. */
export function newEntryId(): Buffer {
  const nowMs = Date.now();
  const id = randomFillSync(firstEntryIdAt(nowMs), 6);
  id[15] = (FIRST_SHARD + Math.floor(nowMs / 1000)) % 256;
  return id;
}

export function firstEntryIdAt(timeMs: number): Buffer {
  const id = Buffer.alloc(16);
  id.writeUIntBE(timeMs, 0, 6);
  return id;
}

export function timeOfEntry(id: Buffer): number {
  return id.readUIntBE(0, 6);
}
