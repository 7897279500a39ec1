import type { ViewerContext } from '../../hydration/accounts.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import { PostView } from '../../hydration/post-view.ts';
import { type Key, packKeys, unpackKeys } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { maySee, PROFILE } from '../../model/visibility.ts';
import type { BatchLoad } from '../../platform/cache/loading-cache.ts';
import { SharedCache } from '../../platform/cache/shared-cache.ts';
import type { Platform } from '../../platform/platform.ts';
import type { EngagementRow, RankingStore } from '../store/ranking-store.ts';
import { standing } from './credits.ts';

const AFFINITY_ROWS = 100;
const FOLLOWEES_ASKED = 100;
const ROWS_A_FOLLOWEE = 30;
const POSTS_A_FOLLOWEE = 5;
/** Some of a hundred followees have always just engaged. A ranking does not wait for the store to reload so few. */
const MAX_SKIPPED_SHARE = 0.1;
const MAX_SEEN = 1000;

/** What Ranking knows of one reader. */
export interface ReaderSignals {
  /** By author, how many of the reader's recent engagements were with their posts. */
  affinity: ReadonlyMap<string, number>;
  /** By post, how many followees liked it, commented on it or reposted it. */
  engaged: ReadonlyMap<Key, number>;
  seen: ReadonlySet<Key>;
}

/** Up to `count` followees: first those whom the reader engages with. */
export function closestFollowees(viewer: ViewerContext, affinity: ReaderSignals['affinity'], count: number): string[] {
  const chosen = new Set<string>();
  for (const userIds of [affinity.keys(), viewer.follows]) {
    for (const userId of userIds) {
      if (chosen.size === count) break;
      if (viewer.follows.has(userId)) chosen.add(userId);
    }
  }
  return [...chosen];
}

/** Kept by the user who engaged, not by reader, so that an engagement makes two keys stale however many follow. */
export class Signals {
  private readonly affinities: SharedCache;
  private readonly engaged: SharedCache;
  private readonly seen: SharedCache;

  constructor(
    private readonly platform: Platform,
    private readonly store: RankingStore,
    private readonly hydrator: Hydrator,
  ) {
    const cacheOf = (name: string, load: BatchLoad<Buffer>): SharedCache =>
      new SharedCache(platform.cache, platform.background, { name, ttlMs: DAY_MS, load });
    this.affinities = cacheOf('affinity', (userIds) => Promise.all(userIds.map((userId) => this.loadAffinity(userId))));
    this.engaged = cacheOf('engaged2', (userIds) => this.loadEngaged(userIds));
    this.seen = cacheOf('seen', (userIds) =>
      Promise.all(userIds.map(async (userId) => packKeys(await store.seen(userId, MAX_SEEN)))),
    );
  }

  async of(loaders: Loaders, viewer: ViewerContext): Promise<ReaderSignals> {
    const [[affinities], [seen]] = await Promise.all([
      this.affinities.peekOrLoad([viewer.id]),
      this.seen.peekOrLoad([viewer.id]),
    ]);
    const affinity = new Map<string, number>(JSON.parse(String(affinities)));
    const engaged = await this.engagedAmong(loaders, viewer, closestFollowees(viewer, affinity, FOLLOWEES_ASKED));
    return { affinity, engaged, seen: new Set(unpackKeys(seen as Buffer)) };
  }

  async markSeen(userId: string, posts: readonly Key[]): Promise<void> {
    await this.store.addSeen(userId, posts);
    await this.dropSeen(userId);
  }

  dropSeen(userId: string): Promise<void> {
    return this.platform.cache.delete([this.seen.storeKey(userId)]);
  }

  dropEngagements(userIds: readonly string[]): Promise<void> {
    return this.platform.cache.delete(
      userIds.flatMap((userId) => [this.affinities.storeKey(userId), this.engaged.storeKey(userId)]),
    );
  }

  private async engagedAmong(loaders: Loaders, viewer: ViewerContext, followees: string[]): Promise<Map<Key, number>> {
    const [accounts, packed] = await Promise.all([
      loaders.accounts.getMany(followees),
      this.engaged.peekOrLoad(followees, followees.length * MAX_SKIPPED_SHARE),
    ]);
    const counts = new Map<Key, number>();
    for (const [index, posts] of packed.entries()) {
      if (posts.length === 0 || !maySee(viewer, accounts[index], PROFILE)) continue;
      for (const post of unpackKeys(posts)) counts.set(post, (counts.get(post) ?? 0) + 1);
    }
    return counts;
  }

  /** Authors and their numbers as JSON, highest first. */
  private async loadAffinity(userId: string): Promise<Buffer> {
    const latest = (areViews: boolean): Promise<EngagementRow[]> =>
      this.store.latestEngagements([userId], AFFINITY_ROWS, areViews);
    const [reactions, views, loaders] = await Promise.all([latest(false), latest(true), this.hydrator.sync()]);
    const posts = await loaders.posts.getMany(standing([...reactions, ...views]).map(({ post }) => post));
    const authors = posts.flatMap((post) =>
      post instanceof PostView && post.authorId !== userId ? [post.authorId] : [],
    );
    const counts = [...Map.groupBy(authors, (author) => author)].map(([author, all]) => [author, all.length] as const);
    return Buffer.from(JSON.stringify(counts.sort((a, b) => b[1] - a[1])));
  }

  /** What a user has watched is nobody else's business, so it recommends nothing to their followers. */
  private async loadEngaged(userIds: string[]): Promise<Buffer[]> {
    const rows = standing(await this.store.latestEngagements(userIds, ROWS_A_FOLLOWEE, false));
    const posts = await (await this.hydrator.sync()).posts.getMany(rows.map(({ post }) => post));
    const withOthersPosts = rows.filter(({ userId }, index) => {
      const post = posts[index];
      return !(post instanceof PostView) || post.authorId !== userId;
    });
    const byUser = Map.groupBy(withOthersPosts, ({ userId }) => userId);
    return userIds.map((userId) =>
      packKeys([...new Set(byUser.get(userId)?.map(({ post }) => post))].slice(0, POSTS_A_FOLLOWEE)),
    );
  }
}
