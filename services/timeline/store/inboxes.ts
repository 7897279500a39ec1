import type { Key } from '../../model/key.ts';
import type { Slice } from '../../model/slice.ts';
import type { Block } from './block.ts';

/** How long a builder may take before another gets its turn. */
export const BUILD_LEASE_MS = 10_000;
/** An inbox may pass its cap by this many keys before it is trimmed. */
export const MAX_SLACK = 16;

export interface InboxOptions {
  cap: number;
  /** An inbox that is not renewed for this long expires. */
  ttlMs: number;
}

export interface InboxRequest {
  userId: string;
  /** At least this many of the newest keys are wanted. All of them if unset. */
  limit?: number;
}

export interface Inbox {
  /** What it was built for: 16 bytes, one to a character. */
  basis: string;
  renewedAt: number;
  /** Packed, newest first. */
  keys: Buffer;
  /** `keys` has every key that was pushed or built in, down to this one. */
  floor: Key;
  /** The inbox has more than was read. */
  isPartial: boolean;
}

/** Each reader's newest keys: ordered, without repeats, capped and expiring. Any inbox may vanish, but only whole. */
export interface Inboxes {
  /** Undefined where there is no finished inbox. */
  read(requests: readonly InboxRequest[]): Promise<(Inbox | undefined)[]>;
  /**
   * Adds the key to the inboxes that exist, finished or not, and creates none. Keys may come in any order.
   * Returns the users to pass to `takeBlocks`.
   */
  push(userIds: readonly string[], key: Key): Promise<string[]>;
  /**
   * Returns a block of each finished inbox that has enough keys from the ceiling of its last block up to `ceilingMs`,
   * and raises that ceiling to `ceilingMs`.
   */
  takeBlocks(userIds: readonly string[], ceilingMs: number): Promise<Block[]>;
  /** Takes the key out of the inboxes that have it. */
  remove(userIds: readonly string[], key: Key): Promise<void>;
  exist(userIds: readonly string[]): Promise<boolean[]>;
  /**
   * Replaces the inbox with an empty, unfinished one under `token` (8 ASCII characters), whose first block will begin
   * at `ceilingMs`. `replaced` is the finished inbox that was there, so each push is in one of the two.
   * Returns undefined, and does nothing, if a build on the same basis is under way.
   */
  beginBuild(
    userId: string,
    token: string,
    basis: string,
    ceilingMs: number,
  ): Promise<{ replaced: Inbox | undefined } | undefined>;
  /** Merges the slice with what was pushed meanwhile, if the inbox is still this builder's. */
  finishBuild(userId: string, token: string, slice: Slice): Promise<void>;
  renew(userId: string): Promise<void>;
  /** Names the server that has the inbox. */
  serverOf(userId: string): string;
  drop(userId: string): Promise<void>;
}
