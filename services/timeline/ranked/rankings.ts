import type { Client } from '@connectrpc/connect';
import { LRUCache } from 'lru-cache';
import type { Registry } from 'prom-client';
import type { RankingInternalService, RankKeysResponse } from '../../../gen/feedmesh/internal/v1/ranking_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import { type Key, packKeys, unpackKeys } from '../../model/key.ts';
import type { RankedCursor } from '../../model/ranked-cursor.ts';
import { boardPollMs } from '../../model/ranking.ts';
import { MINUTE_MS } from '../../model/time.ts';
import { toWire, type Wire } from '../../model/wire.ts';
import type { Background } from '../../platform/background.ts';
import { Guard } from '../../platform/guard.ts';
import { expose } from '../../platform/telemetry/metrics.ts';

/** More than a page takes, so that the last good ranking lasts for a few. */
const MIN_RANKED = 60;
const LAST_GOOD = { max: 20_000, ttl: 15 * MINUTE_MS };

export type RankingClient = Client<typeof RankingInternalService>;

export interface RankingSettings {
  rankBudgetMs: number;
  boardRefreshMs: number;
}

export interface RankedQuery {
  userId: string;
  profile: string;
  cursor: RankedCursor;
  size: number;
  includeScores: boolean;
}

interface LastGood {
  keys: Wire;
  /** A character for each key: 1 if the home timeline brought it. */
  fromHome: string;
  ties: string;
}

/** The candidates from the home timeline, by post. */
type Home = ReadonlyMap<Key, unknown>;

/** Timeline's side of Ranking: calls within a budget, and what to show when one gets no answer. */
export class Rankings {
  /** The hottest posts, unfiltered. They are fetched ahead, so that they are here when Ranking is not. */
  trending: readonly Key[] = [];
  private readonly lastGood = new LRUCache<string, LastGood>(LAST_GOOD);
  private readonly guard: Guard;
  private missed = 0;

  /** Without a client, the deployment has no Ranking. */
  constructor(
    private readonly client: RankingClient | undefined,
    private readonly settings: RankingSettings,
    background: Background,
    metrics: Registry,
  ) {
    this.guard = new Guard('ranking', background);
    const help = 'Rankings that failed or were late.';
    expose(metrics, { name: 'feedmesh_rankings_missed_total', help, type: 'counter' }, () => this.missed);
    if (!client) return;
    let version = '';
    background.repeat('fetching the hot board', boardPollMs(settings.boardRefreshMs), async () => {
      const answer = await client.loadTrending({ version });
      if (answer.version !== version) this.trending = unpackKeys(answer.keys);
      version = answer.version;
    });
  }

  /** Undefined if there is no answer in time. A late one still becomes the last good ranking. */
  async rank(query: RankedQuery, viewer: ViewerContext, home: Home): Promise<RankKeysResponse | undefined> {
    const { client } = this;
    if (!client) return undefined;
    const { userId, profile, cursor, size, includeScores } = query;
    const ranking = await this.guard.call(this.settings.rankBudgetMs, async () => {
      const answer = await client.rankKeys({
        ...{ userId, profile, includeScores },
        keys: packKeys([...home.keys()]),
        limit: Math.max(MIN_RANKED, size),
        shown: Buffer.from(cursor.prints, 'latin1'),
        precedingKeys: packKeys(cursor.preceding),
      });
      if (cursor.isFirst) this.remember(query, viewer, home, answer);
      return answer;
    });
    if (!ranking) this.missed++;
    return ranking;
  }

  /** Without the posts whose reason to be there may have ended since: a repost, a follow, or a followee's like. */
  lastGoodFor(query: RankedQuery, viewer: ViewerContext, home: Home): Key[] {
    const found = this.lastGood.get(nameOf(query));
    if (!found) return [];
    const hasSameTies = found.ties === viewer.relationshipsHash;
    return unpackKeys(Buffer.from(found.keys, 'latin1')).filter(
      (key, place) => home.has(key) || (hasSameTies && found.fromHome[place] === '0') || this.trending.includes(key),
    );
  }

  /** Returns whether the marks are stored. Where Ranking has just been late, it is not waited for. */
  async markSeen(userId: string, keys: readonly Key[], isLate: boolean): Promise<boolean> {
    const { client } = this;
    if (!client) return false;
    const mark = (): Promise<object> => client.markPostsSeen({ userId, keys: packKeys(keys) });
    return (await this.guard.call(isLate ? 0 : this.settings.rankBudgetMs, mark)) !== undefined;
  }

  private remember(
    query: RankedQuery,
    viewer: ViewerContext,
    home: Home,
    { keys, isPersonal }: RankKeysResponse,
  ): void {
    if (!isPersonal) return void this.lastGood.delete(nameOf(query));
    const fromHome = unpackKeys(keys).map((key) => Number(home.has(key)));
    this.lastGood.set(nameOf(query), {
      keys: toWire(keys),
      fromHome: fromHome.join(''),
      ties: viewer.relationshipsHash,
    });
  }
}

function nameOf({ userId, profile }: RankedQuery): string {
  return JSON.stringify([userId, profile || 'default']);
}
