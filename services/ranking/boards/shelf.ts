import { fromBinary } from '@bufbuild/protobuf';
import { LRUCache } from 'lru-cache';
import { BoardRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { type Key, unpackKeys } from '../../model/key.ts';
import { DAY_MS, HOUR_MS, startOf } from '../../model/time.ts';
import type { Switches } from '../../platform/switches/switches.ts';
import type { RankingStore } from '../store/ranking-store.ts';

const MAX_KEPT_BOARDS = 200;
const OLDER_DAYS = 7;
const ENOUGH_OLDER = 500;

/** The time up to which snapshots have been made, or 0 before Ranking's first start. */
export const snapshotMark = {
  get: (switches: Switches): Promise<number> => switches.get('boards', 'closed_until'),
  set: (switches: Switches, timeMs: number): Promise<void> => switches.set('boards', 'closed_until', timeMs),
};

export const PERIOD_MS = { [BoardPeriod.HOUR]: HOUR_MS, [BoardPeriod.DAY]: DAY_MS } as const;
export type SnapshotPeriod = keyof typeof PERIOD_MS;

/** Hottest first. It holds no content, so every read decides anew what may be shown. */
export interface Board {
  timeMs: number;
  keys: readonly Key[];
  heats: readonly number[];
}

/** The newest boards that this process knows of. */
export interface Newest {
  live: Board | undefined;
  /** Every hour and day that ended by this time has its snapshot. */
  closedUntilMs: number;
  /** The live board, and below it the latest snapshots, at no heat. So a quiet night leaves something to show. */
  trending: ReadonlyMap<Key, number>;
  version: string;
}

export function lastClosed(period: SnapshotPeriod, closedUntilMs: number): number {
  return startOf(PERIOD_MS[period], closedUntilMs) - PERIOD_MS[period];
}

/** The stored boards. None ever changes, so a process may keep them. */
export class Shelf {
  private readonly boards: LRUCache<string, Board, [BoardPeriod, number]>;
  private known: Newest | undefined;
  private older: { closedUntilMs: number; keys: Key[] } | undefined;

  constructor(
    private readonly store: RankingStore,
    private readonly switches: Switches,
  ) {
    this.boards = new LRUCache({
      max: MAX_KEPT_BOARDS,
      ignoreFetchAbort: true,
      async fetchMethod(_name, _stale, { context: [period, timeMs] }) {
        const record = await store.board(period, timeMs);
        if (!record) return undefined;
        const { keys, heats } = fromBinary(BoardRecordSchema, record);
        return { timeMs, keys: unpackKeys(keys), heats };
      },
    });
  }

  async get(period: BoardPeriod, timeMs: number): Promise<Board | undefined> {
    const name = `${period}:${timeMs}`;
    return this.boards.get(name) ?? this.boards.fetch(name, { context: [period, timeMs] });
  }

  /** As of the last `refresh`. */
  newest(): Newest | Promise<Newest> {
    return this.known ?? this.refresh();
  }

  async refresh(): Promise<Newest> {
    const [liveMs, closedUntilMs] = await Promise.all([this.store.latestLiveTime(), snapshotMark.get(this.switches)]);
    const version = `${liveMs}:${closedUntilMs}`;
    if (this.known?.version === version) return this.known;
    if (this.older?.closedUntilMs !== closedUntilMs)
      this.older = { closedUntilMs, keys: await this.loadOlder(closedUntilMs) };
    // While no board can be made, the last one stays, even once its row has expired.
    const live = (await this.get(BoardPeriod.LIVE, liveMs)) ?? this.known?.live;
    const trending = new Map(live?.keys.map((key, place) => [key, live.heats[place] as number]));
    for (const key of this.older.keys) if (!trending.has(key)) trending.set(key, 0);
    this.known = { live, closedUntilMs, trending, version };
    return this.known;
  }

  /** From today's hours and then the days before, latest first, until there are enough. */
  private async loadOlder(closedUntilMs: number): Promise<Key[]> {
    const keys = new Set<Key>();
    const todayMs = startOf(DAY_MS, closedUntilMs);
    for (let endMs = closedUntilMs; endMs > todayMs - OLDER_DAYS * DAY_MS && keys.size < ENOUGH_OLDER;) {
      const period = endMs > todayMs ? BoardPeriod.HOUR : BoardPeriod.DAY;
      endMs -= PERIOD_MS[period];
      for (const key of (await this.get(period, endMs))?.keys ?? []) keys.add(key);
    }
    return [...keys];
  }
}
