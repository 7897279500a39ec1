import { fromBinary } from '@bufbuild/protobuf';
import type { Registry } from 'prom-client';
import { RankingInternalService } from '../../gen/feedmesh/internal/v1/ranking_pb.ts';
import { EngagementKind } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Counts, CountsSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import { defineLoader, type Loader } from '../hydration/define-loader.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { ZERO_COUNTS } from '../hydration/post-view.ts';
import type { InteractionClient } from '../hydration/service-clients.ts';
import type { ConsumerContext } from '../model/event-flow.ts';
import type { PageLimits } from '../model/fields.ts';
import { packKeys, unpackKeys } from '../model/key.ts';
import { type HeatSetting, REACTIONS } from '../model/reaction-kinds.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import { getHotBoard } from './boards/get-hot-board.ts';
import { Heat } from './boards/heat.ts';
import { startBoardJobs } from './boards/jobs.ts';
import { Shelf } from './boards/shelf.ts';
import { startEngagementConsumer } from './engagements/consumer.ts';
import { Signals } from './engagements/signals.ts';
import { rank, rankKeys } from './rank.ts';
import type { Profiles } from './scoring/profiles.ts';
import { Ranker } from './scoring/ranker.ts';
import { Recommender, type RecommenderClient } from './scoring/recommender.ts';
import type { HeatSets, HeatWeights } from './store/heat-sets.ts';
import type { RankingStore } from './store/ranking-store.ts';

export { loadProfiles } from './scoring/profiles.ts';
export { createCassandraRankingStore } from './store/cassandra.ts';
export { createEmbeddedRankingStore } from './store/embedded.ts';
export { createEmbeddedHeatSets } from './store/embedded-heat-sets.ts';
export { createRedisHeatSets } from './store/redis-heat-sets.ts';
export type { HeatSets, Profiles, RankingStore };

export const rankingMigrations: MigrationFolder = {
  owner: 'ranking',
  url: new URL('./store/migrations/', import.meta.url),
};

/** Of a ranking's time budget. The rest is for gathering and scoring. */
const RECOMMENDER_SHARE = 0.6;

type HeatSettings = Record<HeatSetting, number>;

export interface RankingOptions extends ConsumerContext {
  store: RankingStore;
  heatSets: HeatSets;
  hydrator: Hydrator;
  interaction: InteractionClient;
  metrics: Registry;
  profiles: Profiles;
  recommender: RecommenderClient | undefined;
  settings: PageLimits &
    HeatSettings & { eventBatchMs: number; boardRefreshMs: number; rankCandidates: number; rankBudgetMs: number };
}

export function heatWeightsOf(settings: HeatSettings): HeatWeights {
  const weights = REACTIONS.flatMap(({ engagement }) =>
    engagement ? [[engagement.kind, settings[engagement.heatSetting]]] : [],
  );
  return Object.fromEntries([[EngagementKind.UNSPECIFIED, 0], ...weights]);
}

export function startRanking(options: RankingOptions): Route[] {
  const { platform, store, heatSets, hydrator, profiles, settings } = options;
  const { background } = platform;
  const heat = new Heat(store, heatSets, heatWeightsOf(settings), background.signal);
  const signals = new Signals(platform, store, hydrator);
  const shelf = new Shelf(store, platform.switches);
  const catchUp = startEngagementConsumer({ ...options, heat, signals, delayMs: 5 * settings.eventBatchMs });
  startBoardJobs({ ...options, heat, shelf, catchUp, refreshMs: settings.boardRefreshMs });

  const recommenderMs = Math.ceil(settings.rankBudgetMs * RECOMMENDER_SHARE);
  const recommender = options.recommender && new Recommender(options.recommender, background, recommenderMs);
  const ranker = new Ranker({
    profiles,
    signals,
    shelf,
    excludedCounts: defineExcludedCounts(options),
    recommender,
    background,
    maxCandidates: settings.rankCandidates,
  });
  const parts = { hydrator, shelf, ranker, limits: settings, tokenCipher: platform.tokenCipher };
  return [
    ...createRoutes(RankingService, {
      getHotBoard: (request) => getHotBoard(parts, request),
      rank: (request) => rank(parts, request),
    }),
    ...createRoutes(
      RankingInternalService,
      {
        rankKeys: (request) => rankKeys(parts, request),
        async loadTrending(request) {
          const { version, trending } = await shelf.newest();
          return { version, keys: packKeys(version === request.version ? [] : [...trending.keys()]) };
        },
        markPostsSeen: ({ userId, keys }) => signals.markSeen(userId, unpackKeys(keys)),
        catchUp: (_, call) => catchUp(call),
      },
      ['catchUp'],
    ),
  ];
}

function defineExcludedCounts({ platform, follower, interaction }: RankingOptions): Loader<Counts> {
  return defineLoader(platform, follower, {
    load: async (keys) => (await interaction.loadExcludedCounts({ keys: packKeys(keys) })).counts,
    decode: (counts) => (counts.length === 0 ? ZERO_COUNTS : fromBinary(CountsSchema, counts)),
    maxBytes: 2 ** 25,
    hasRandomKeys: true,
    getBytes: () => 160,
    invalidatedBy: (change) => change.case === 'exclusionsChanged' && unpackKeys(change.value),
  }).cached;
}
