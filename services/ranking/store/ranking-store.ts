import type { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import type { Key } from '../../model/key.ts';
import { DAY_MS, HOUR_MS } from '../../model/time.ts';
import type { Section } from '../../platform/sections.ts';

/** How long each kind of row is kept, at least. Snapshots are kept for ever. */
export const KEPT_MS = { engagements: 30 * DAY_MS, credits: 7 * DAY_MS, seen: 3 * DAY_MS, liveBoards: 2 * HOUR_MS };

/** One version of a user's like, comment, repost or completed view, or an exclusion marker (engagements/credits.ts). */
export interface EngagementRow {
  userId: string;
  post: Key;
  kind: EngagementKind;
  commentId: string;
  stamp: number;
  isOn: boolean;
}

/** Whether one user's engagement of one kind heats a post in one minute. */
export interface Credit {
  /** Since 1970. */
  minute: number;
  /** A hash of user, post and kind. With the minute, it names the credit. */
  who: Buffer;
  post: Key;
  kind: EngagementKind;
  /** Of two credits with one name, the higher version counts. */
  version: number;
  isOn: boolean;
}

/** Every write is durable when it resolves, and safe to repeat. */
export interface RankingStore {
  addEngagements(rows: readonly EngagementRow[]): Promise<void>;
  /** Every row of each of these users with that post, once. If `includesViews` is false, it may omit completed views. */
  engagementsWith(
    pairs: readonly Pick<EngagementRow, 'userId' | 'post'>[],
    includesViews?: boolean,
  ): Promise<EngagementRow[]>;
  /**
   * Up to `limit` of each user's completed views, or of their other rows, newest post first.
   * Of an engagement's versions, the latest comes first.
   */
  latestEngagements(userIds: readonly string[], limit: number, areViews: boolean): Promise<EngagementRow[]>;
  scanEngagements(userId: string): Section<EngagementRow>;

  putCredits(credits: readonly Credit[]): Promise<void>;
  scanCredits(minute: number): Section<Credit>;

  addSeen(userId: string, posts: readonly Key[]): Promise<void>;
  /** Newest post first. */
  seen(userId: string, limit: number): Promise<Key[]>;

  /** Stores an encoded BoardRecord. An hour or a day keeps the first that it is given. */
  putBoard(period: BoardPeriod, timeMs: number, record: Buffer): Promise<void>;
  board(period: BoardPeriod, timeMs: number): Promise<Buffer | undefined>;
  /** The time of the newest live board, or 0. */
  latestLiveTime(): Promise<number>;

  /** Removes the engagements and the seen marks of a user who will never have any again. */
  eraseUser(userId: string): Promise<void>;
}
