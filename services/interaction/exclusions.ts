import { create, toBinary } from '@bufbuild/protobuf';
import { CountsSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import type { Loaders } from '../hydration/loaders.ts';
import { PostView } from '../hydration/post-view.ts';
import { BULK_CONCURRENCY, encodeChange, Jobs } from '../model/events.ts';
import { type Key, packKeys } from '../model/key.ts';
import { isExcludedFromRanking } from '../model/ranking.ts';
import { getReaction, REACTIONS } from '../model/reaction-kinds.ts';
import { DAY_MS } from '../model/time.ts';
import type { Account } from '../model/visibility.ts';
import { asBuffer, digestOf } from '../platform/bytes.ts';
import { SharedCache } from '../platform/cache/shared-cache.ts';
import { chunks } from '../platform/collections.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { isLive, readCurrent } from '../platform/edges/versions.ts';
import { defineJob } from '../platform/jobs/jobs.ts';
import type { LogEvents } from '../platform/journal/writer.ts';
import type { Platform } from '../platform/platform.ts';
import { kindOf, listCommentIds, ownerOf, postOf, reactionsBy } from './reaction-edges.ts';
import { type InteractionStore, isExcludedAt } from './store/interaction-store.ts';

const ID_BYTES = 16;
/** Keeps a change log entry under 2 KB. */
const POSTS_PER_LOG_ENTRY = 100;

export interface UserReaction {
  /** Any version of the reaction. */
  pair: Edge;
  userId: string;
}

/**
 * Tracks the reactions that a post's public counts include and its rank must not: those of its author, and those of
 * accounts that are not active. Every method is safe to repeat, and to run concurrently.
 */
export class Exclusions {
  private readonly cachedCounts: SharedCache;

  constructor(
    private readonly platform: Platform,
    private readonly store: InteractionStore,
    private readonly hydrator: Hydrator,
    private readonly logEvents: LogEvents,
  ) {
    this.cachedCounts = new SharedCache(platform.cache, platform.background, {
      name: 'excluded',
      ttlMs: DAY_MS,
      load: async (posts) => (await store.exclusions.getCounts(posts)).map(encodeCounts),
    });
  }

  /** Returns an encoded Counts for each post. */
  loadCounts(posts: Key[]): Promise<Buffer[]> {
    return this.cachedCounts.getMany(posts);
  }

  /** Call after `reactions` were written. An import reads from the owners, as a bulk load bypasses the caches. */
  async recordWrites(reactions: readonly UserReaction[], isImport: boolean): Promise<void> {
    // The scan after a reinstatement may not find a reaction that was removed meanwhile, so every removal is checked.
    const isRemoval = ({ pair }: UserReaction): boolean => !isLive(pair);
    await this.reconcile(await this.filterExcluded(reactions, isImport, isRemoval), isImport);
  }

  /** Call after the account status of `userId`, who made the reactions in `edges`, has changed. */
  recordStatusChange(userId: string, edges: readonly Edge[]): Promise<void> {
    const reactions = edges.map((pair) => ({ pair, userId }));
    return this.reconcile(reactions, false);
  }

  /** Makes Ranking recompute the heat that these users give. */
  requestHeatUpdate(userIds: Iterable<string>): Promise<void> {
    return this.logEvents({ engagements: [...new Set(userIds)].map((userId) => ({ userId })) });
  }

  /** Applies the exclusions to reactions that were stored without them. */
  async backfill(edges: readonly Edge[]): Promise<void> {
    const liveEdges = edges.filter(isLive);
    const comments = await this.store.comments.get(listCommentIds(liveEdges));
    const commentAuthors = new Map(comments.map((comment) => [comment?.id, comment?.userId]));
    const reactions = liveEdges.flatMap((pair) => {
      const userId = kindOf(pair) === 'comment' ? commentAuthors.get(ownerOf(pair)) : ownerOf(pair);
      return userId ? [{ pair, userId }] : [];
    });
    const excluded = await this.filterExcluded(reactions, false);
    await this.reconcile(excluded, false);
    await this.requestHeatUpdate(excluded.map(({ userId }) => userId));
  }

  /** Keeps the reactions to existing posts that are excluded, or that match `alsoKeep`. */
  private async filterExcluded(
    reactions: readonly UserReaction[],
    bypassCaches: boolean,
    alsoKeep?: (reaction: UserReaction) => boolean,
  ): Promise<UserReaction[]> {
    if (reactions.length === 0) return [];
    const loaders: Loaders = bypassCaches ? this.hydrator.direct : await this.hydrator.sync();
    const [posts, accounts] = await Promise.all([
      loaders.posts.getMany(reactions.map(({ pair }) => postOf(pair))),
      loaders.accounts.getMany(reactions.map(({ userId }) => userId)),
    ]);
    return reactions.filter((reaction, index) => {
      const [post, account] = [posts[index], accounts[index]];
      return (
        post instanceof PostView && (alsoKeep?.(reaction) || isExcludedFromRanking(account as Account, post.authorId))
      );
    });
  }

  /** Repeats until the stored rows match, so that a writer that read stale state corrects its own write. */
  private async reconcile(reactions: readonly UserReaction[], bypassCaches: boolean): Promise<void> {
    if (reactions.length === 0) return;
    const { exclusions, reactions: edgeStore } = this.store;
    const pairs = reactions.map(({ pair }) => pair);
    const keys = pairs.map((pair) => ({
      post: postOf(pair),
      id: digestOf(pair.sourceId, pair.targetId).subarray(0, ID_BYTES),
      kindIndex: getReaction(kindOf(pair)).code,
    }));
    for (let isFirstPass = true; ; isFirstPass = false) {
      const storedVersions = await exclusions.getVersions(keys);
      const edges = await readCurrent(edgeStore, pairs);
      const liveReactions = reactions.filter((_, index) => isLive(edges[index]));
      const excluded = new Set(await this.filterExcluded(liveReactions, bypassCaches));
      const rows = keys.map((key, index) => {
        const storedVersion = storedVersions[index] as number;
        const isChanged = isExcludedAt(storedVersion) !== excluded.has(reactions[index] as UserReaction);
        return { ...key, version: storedVersion + Number(isChanged), isChanged };
      });
      // The first pass also rewrites unchanged rows, as an earlier attempt may have failed before invalidating.
      const rowsToWrite = rows.filter(({ version, isChanged }) => isChanged || (isFirstPass && version > 0));
      if (rowsToWrite.length === 0) return;
      await exclusions.putVersions(rowsToWrite);
      await this.invalidateCounts([...new Set(rowsToWrite.map(({ post }) => post))]);
    }
  }

  private async invalidateCounts(posts: Key[]): Promise<void> {
    const { cache, log } = this.platform;
    await cache.delete(posts.map((post) => this.cachedCounts.storeKey(post)));
    for (const chunk of chunks(posts, POSTS_PER_LOG_ENTRY))
      await log.append(encodeChange({ case: 'exclusionsChanged', value: packKeys(chunk) }));
  }
}

function encodeCounts(countsByCode: number[]): Buffer {
  const counts = Object.fromEntries(REACTIONS.map(({ code, countField }) => [countField, countsByCode[code]]));
  return asBuffer(toBinary(CountsSchema, create(CountsSchema, counts)));
}

/** Updates the exclusions of a suspended or reinstated account's reactions, one page for each job. */
export function consumeStatusChanges(platform: Platform, store: InteractionStore, exclusions: Exclusions): void {
  defineJob(platform, {
    ...Jobs.statusChange,
    concurrency: BULK_CONCURRENCY,
    async handle({ userIds, cursor }) {
      const userId = userIds[0] as string;
      const step = await reactionsBy(store, userId)(cursor);
      await exclusions.recordStatusChange(userId, step.items);
      if (cursor.length === 0) await exclusions.requestHeatUpdate([userId]);
      const remainingIds = step.cursor.length > 0 ? userIds : userIds.slice(1);
      return remainingIds.length > 0 ? { userIds: remainingIds, cursor: step.cursor } : undefined;
    },
  });
}
