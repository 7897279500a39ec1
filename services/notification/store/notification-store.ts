import { DAY_MS } from '../../model/time.ts';

export const KEPT_MS: number = 30 * DAY_MS;
/** Evicted actions whose ids share this many first bytes are stored together. */
export const ACTION_BUCKET_BYTES = 12;

/** A user's groups, packed. */
export interface StoredGroups {
  /** They reflect every batch of the event log up to this one. */
  position: number;
  record: Buffer;
}

/** Every write is durable when it resolves, and safe to repeat. Of two for one row, the higher position is kept. */
export interface NotificationStore {
  /** Users who have none are left out. */
  groupsOf(userIds: readonly string[]): Promise<Map<string, StoredGroups>>;
  putGroups(byUser: ReadonlyMap<string, StoredGroups>): Promise<void>;
  /** Those of these marks that are set. */
  marks(userId: string, names: readonly string[]): Promise<Map<string, number>>;
  raiseMarks(userId: string, names: readonly string[], position: number): Promise<void>;
  /** Keeps `ids` for KEPT_MS. They are hashes, which `eraseUser` leaves to expire. */
  addEvictedActions(ids: readonly Buffer[]): Promise<void>;
  /** Whether any of `ids` is stored. */
  hasEvictedAction(ids: readonly Buffer[]): Promise<boolean>;
  eraseUser(userId: string): Promise<void>;
}
