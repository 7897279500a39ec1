import type { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { firstKeyAt, type Key } from '../../model/key.ts';
import type { Range, Slice } from '../../model/slice.ts';
import { DAY_MS } from '../../model/time.ts';
import type { Section } from '../../platform/sections.ts';
import type { Block } from './block.ts';

/** Not a setting: raising it would make readers trust rows that have expired. */
const RETENTION_MS = 30 * DAY_MS;
/** Rows outlive the time that they are read for, so that no clock skew can show a hole. */
export const EXPIRY_MS = RETENTION_MS + DAY_MS;

/** The persistent timeline is never read below this key. */
export function retentionFloor(): Key {
  return firstKeyAt(Date.now() - RETENTION_MS);
}

export const READER_PARTS = 128;

/** Every write is durable when it resolves, and safe to repeat. */
export interface TimelineStore {
  /** Replaces any block with the same user, basis and floor. */
  addBlocks(blocks: readonly Block[]): Promise<void>;
  /** Up to `limit` blocks whose floor is below `before`, highest floor first. They may overlap, or leave gaps. */
  readBlocks(userId: string, basis: string, before: Key, limit: number): Promise<Block[]>;
  /** Deletes the user's blocks of `basis`, or without it all. */
  deleteBlocks(userId: string, basis?: string): Promise<void>;
  addLateRows(userIds: readonly string[], key: Key): Promise<void>;
  /** `range.floor` must not be below `retentionFloor()`. */
  readLateRows(userId: string, range: Range): Promise<Slice>;
  /** An encoded TimelineCoverage, or no bytes. Each is true by itself, so it does not matter which write wins. */
  coverage(userId: string): Promise<Buffer>;
  setCoverage(userId: string, coverage: Buffer): Promise<void>;

  /** When each user's inbox was last built or renewed, or undefined if they never had one. */
  getActiveTimes(userIds: readonly string[]): Promise<(number | undefined)[]>;
  /** One of READER_PARTS parts of all readers, active or not. A reader's part never changes. */
  scanReaders(part: number): Section<{ userId: string; activeAt: number }>;
  /** Adds the users to `scanReaders`, and leaves their time of activity as it is. */
  registerUsers(userIds: readonly string[]): Promise<void>;
  setActiveAt(userIds: readonly string[], timeMs: number): Promise<void>;

  /** Says that the author has unpushed posts up to this time. Keeps the higher of the old and the new value. */
  raisePullMark(authorId: string, timeMs: number): Promise<void>;
  pullMarks(): Promise<Map<string, number>>;

  deliveryMode(authorId: string): Promise<DeliveryMode>;
  setDeliveryMode(authorId: string, mode: DeliveryMode): Promise<void>;

  /** Removes every row of a user who will never read or post again. */
  eraseUser(userId: string): Promise<void>;
}
