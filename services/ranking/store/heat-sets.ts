import type { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Key } from '../../model/key.ts';
import type { Credit } from './ranking-store.ts';

/** Whole numbers, so that adding and withdrawing leaves no remainder. */
export type HeatWeights = Readonly<Record<EngagementKind, number>>;

/** Heat by post. None is 0. */
export type Tally = Map<Key, number>;

/** Each recent hour's heat, kept summed. An hour is named by its first millisecond. Any of it may vanish. */
export interface HeatSets {
  /** Credits may come twice and in any order. They must be in the store first, where a refill finds them. */
  apply(credits: readonly Credit[]): Promise<void>;
  /** Undefined unless the hour was refilled, and has lost nothing since. */
  read(hourMs: number): Promise<Tally | undefined>;
  /** Runs `applyAll`, which applies every stored credit of the hour. The hour is then whole, unless it was lost meanwhile. */
  refill(hourMs: number, applyAll: () => Promise<void>): Promise<void>;
}
