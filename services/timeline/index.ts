import { create } from '@bufbuild/protobuf';
import type { Registry } from 'prom-client';
import {
  GetHomeTimelineRequestSchema,
  GetRankedFeedRequestSchema,
  TimelineService,
} from '../../gen/feedmesh/v1/timeline_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import type { PublishClient } from '../hydration/service-clients.ts';
import type { ChangeFollower } from '../model/events.ts';
import type { PageLimits } from '../model/fields.ts';
import { BulkLoads } from '../platform/bulk-loads.ts';
import { Lane } from '../platform/limits/lane.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import type { Platform } from '../platform/platform.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import type { CallMetrics } from '../platform/telemetry/call-metrics.ts';
import { HomeFeeds } from './home-feeds.ts';
import { HomeStreams } from './home-streams.ts';
import { getHomeTimeline } from './home-timeline.ts';
import { InboxBuilder } from './inbox-builder.ts';
import { InboxReader } from './inbox-reader.ts';
import { LowerTiers } from './lower-tiers.ts';
import { FeedChecker } from './operations/feed-checker.ts';
import { ReadTotals } from './operations/read-totals.ts';
import { Rollout } from './operations/rollout.ts';
import { startOperations } from './operations/routes.ts';
import { getListTimeline, getUserTimeline } from './outbox-timelines.ts';
import { PersistentTier } from './persistent-tier.ts';
import { getRankedFeed } from './ranked/ranked-feed.ts';
import { RankedPages } from './ranked/ranked-pages.ts';
import { type RankingClient, type RankingSettings, Rankings } from './ranked/rankings.ts';
import type { Inboxes } from './store/inboxes.ts';
import type { TimelineStore } from './store/timeline-store.ts';
import { UncachedFeeds } from './uncached-feeds.ts';
import { UnpushedTracker } from './unpushed-tracker.ts';
import { Warmer, type WarmSettings } from './warmer.ts';

export { startFanout } from './fanout/workers.ts';
export { createCassandraTimelineStore } from './store/cassandra.ts';
export { createEmbeddedTimelineStore } from './store/embedded.ts';
export { createEmbeddedInboxes } from './store/embedded-inboxes.ts';
export { createRedisInboxes } from './store/redis-inboxes.ts';
export type { Inboxes, TimelineStore };

export const timelineMigrations: MigrationFolder = {
  owner: 'timeline',
  url: new URL('./store/migrations/', import.meta.url),
};

export interface TimelineOptions {
  platform: Platform;
  store: TimelineStore;
  inboxes: Inboxes;
  /** On a connection of its own, as Timeline's own calls to it are the large ones. */
  publish: PublishClient;
  hydrator: Hydrator;
  follower: ChangeFollower;
  ranking: RankingClient | undefined;
  metrics: Registry;
  callMetrics: CallMetrics;
  settings: PageLimits &
    RankingSettings &
    WarmSettings & {
      rankCandidates: number;
      inboxCap: number;
      inboxDays: number;
      coldReads: number;
      pullBudget: number;
      rebuildRate: number;
      shadowEvery: number;
      maxUndelivered: number;
      sweepIntervalMs: number;
    };
}

export function startTimeline({
  platform,
  store,
  inboxes,
  publish,
  hydrator,
  follower,
  ranking,
  metrics,
  callMetrics,
  settings,
}: TimelineOptions): Route[] {
  const { background, switches, tokenCipher } = platform;
  const bulkLoads = new BulkLoads(platform);
  const tracker = new UnpushedTracker({
    publish,
    store,
    bulkLoads,
    switches,
    follower,
    maxUndelivered: settings.maxUndelivered,
  });
  background.repeat('tidying undelivered posts', 3 * settings.sweepIntervalMs, () => tracker.tidy());

  const persistent = new PersistentTier(store, publish);
  const lane = new Lane('cold reads', settings.coldReads);
  const lower = new LowerTiers(persistent, publish, lane);
  const uncached = new UncachedFeeds(publish, lane, settings.pullBudget);
  for (const listener of [lower, uncached]) follower.listen(listener);
  const rollout = new Rollout(platform);
  const inboxReader = new InboxReader(inboxes, tracker, hydrator, follower);
  const tiers = { store, inboxes, inboxReader, persistent, lower, uncached, rollout, lane, publish, background };
  const totals = new ReadTotals({ platform, follower, hydrator, metrics, callMetrics });
  const feeds = new HomeFeeds({ ...tiers, totals, builder: new InboxBuilder({ ...tiers, cap: settings.inboxCap }) });
  const paging = { limits: settings, tokenCipher };
  const streams = new HomeStreams(feeds, paging, follower, background);
  const rankings = new Rankings(ranking, settings, background, metrics);
  const rankedPages = new RankedPages(rankings, settings.rankCandidates);
  const unseen = { feeds, rankings, rankedPages, publish, hydrator, ...paging };
  const parts = { ...unseen, totals, lane };
  const warmer = new Warmer(
    async (userId, { profile }) => {
      await getHomeTimeline(unseen, create(GetHomeTimelineRequestSchema, { userId }));
      if (profile !== undefined) await getRankedFeed(unseen, create(GetRankedFeedRequestSchema, { userId, profile }));
    },
    settings,
    background,
    metrics,
  );
  const checker = new FeedChecker({
    ...tiers,
    feeds,
    hydrator,
    cache: platform.cache,
    log: platform.log,
    tokenCipher,
    metrics,
    settings,
  });

  return [
    ...createRoutes(TimelineService, {
      async getHomeTimeline(request) {
        const page = await getHomeTimeline(parts, request);
        warmer.noteRead(request.userId);
        checker.sample(request.userId);
        return page;
      },
      watchHomeTimeline: (request, signal) => streams.watch(request, signal),
      async getRankedFeed(request) {
        const page = await getRankedFeed(parts, request);
        warmer.noteRead(request.userId, request.profile);
        return page;
      },
      getUserTimeline: (request) => getUserTimeline(parts, request),
      getListTimeline: (request) => getListTimeline(parts, request),
    }),
    ...startOperations({ ...tiers, platform, feeds, checker, settings }),
  ];
}
