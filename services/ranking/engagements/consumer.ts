import type { Engagement } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import { PostView } from '../../hydration/post-view.ts';
import { type CatchUp, type ConsumerContext, consumeEvents, handleIsolatingFailures } from '../../model/event-flow.ts';
import { keyFrom } from '../../model/key.ts';
import { isExcludedFromRanking } from '../../model/ranking.ts';
import type { Account } from '../../model/visibility.ts';
import { chunks } from '../../platform/collections.ts';
import { stepsOf } from '../../platform/sections.ts';
import type { Heat } from '../boards/heat.ts';
import type { EngagementRow } from '../store/ranking-store.ts';
import { KEPT_MS, type RankingStore } from '../store/ranking-store.ts';
import { createMissingMarkers, creditsOf, withdrawalsOf } from './credits.ts';
import type { Signals } from './signals.ts';

const ENGAGEMENTS_PER_CHUNK = 500;

interface ConsumerOptions extends ConsumerContext {
  store: RankingStore;
  hydrator: Hydrator;
  heat: Heat;
  signals: Signals;
  delayMs: number;
}

/** Turns engagements into heat and signals. They may come twice, late, and to several processes at once. */
export function startEngagementConsumer(options: ConsumerOptions): CatchUp {
  const { platform, store, hydrator, heat, signals, delayMs } = options;
  /** The rows go last, as they are what leads to the credits again after a crash. */
  async function forget(userId: string): Promise<void> {
    for await (const rows of stepsOf(store.scanEngagements(userId))) await heat.credit(withdrawalsOf(rows));
    await store.eraseUser(userId);
    await signals.dropSeen(userId);
  }

  /** Reads account statuses after the rows, and again after adding markers, so that a stale status is always corrected. */
  async function updateCredits(pairs: readonly EngagementRow[]): Promise<void> {
    if (pairs.length === 0) return;
    // A marker changes the credits of views too.
    let includesViews = pairs.some(({ kind }) => kind === EngagementKind.COMPLETION);
    for (; ; includesViews = true) {
      const rows = await store.engagementsWith(pairs, includesViews);
      const loaders = await hydrator.sync();
      const [accounts, posts] = await Promise.all([
        loaders.accounts.getMany(rows.map(({ userId }) => userId)),
        loaders.posts.getMany(rows.map(({ post }) => post)),
      ]);
      const accountsById = new Map(accounts.map((account) => [account.id, account]));
      const authorIds = new Map(posts.flatMap((post) => (post instanceof PostView ? [[post.key, post.authorId]] : [])));
      const markers = createMissingMarkers(rows, ({ userId, post }) =>
        isExcludedFromRanking(accountsById.get(userId) as Account, authorIds.get(post) ?? ''),
      );
      if (markers.length === 0) return heat.credit(creditsOf(rows));
      await store.addEngagements(markers);
    }
  }

  /** Older credits are in no board that is still to be made. */
  async function updateRecentCredits(userId: string): Promise<void> {
    const minStamp = (Date.now() - KEPT_MS.credits) * 1000;
    for await (const rows of stepsOf(store.scanEngagements(userId)))
      await updateCredits(rows.filter(({ stamp }) => stamp >= minStamp));
  }

  async function applyEngagements(engagements: Engagement[]): Promise<void> {
    const loaders = await hydrator.sync();
    const userIds = [...new Set(engagements.map(({ userId }) => userId))];
    const given = engagements.filter(({ kind }) => kind).map((each) => ({ ...each, post: keyFrom(each.postKey) }));
    const [accounts, posts] = await Promise.all([
      loaders.accounts.getMany(userIds),
      loaders.posts.getMany(given.map(({ post }) => post)),
    ]);
    const erased = new Set(accounts.filter(({ status }) => status === AccountStatus.ERASED).map(({ id }) => id));
    const rows = given.filter(({ userId }, index) => posts[index] instanceof PostView && !erased.has(userId));

    // Written before they are read, so that the last of several workers sees every version.
    await store.addEngagements(rows);
    await updateCredits(rows);
    // An engagement without a kind reports a change of its user's account status.
    for (const { userId, kind } of engagements) if (!kind && !erased.has(userId)) await updateRecentCredits(userId);
    for (const userId of erased) await forget(userId);
    await signals.dropEngagements(userIds);
  }

  return consumeEvents(options, {
    name: 'ranking',
    field: 'engagements',
    delayMs,
    async handle(batches) {
      const failed: Engagement[] = [];
      for (const chunk of chunks(
        batches.flatMap(({ records }) => records),
        ENGAGEMENTS_PER_CHUNK,
      )) {
        const groups = [...Map.groupBy(chunk, ({ userId }) => userId).values()];
        failed.push(...(await handleIsolatingFailures(platform, groups, applyEngagements)));
      }
      return failed;
    },
  });
}
