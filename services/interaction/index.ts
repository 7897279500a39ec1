import type { Registry } from 'prom-client';
import { InteractionInternalService } from '../../gen/feedmesh/internal/v1/interaction_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { loadPostsById } from '../hydration/load-posts.ts';
import type { PublishClient } from '../hydration/service-clients.ts';
import type { ConsumerContext } from '../model/event-flow.ts';
import { Topic } from '../model/events.ts';
import { keyFrom, unpackKeys } from '../model/key.ts';
import { maintenanceHandlers } from '../model/maintenance.ts';
import { startSegmentCounter } from '../model/segment-counter.ts';
import { runCheck } from '../model/verify.ts';
import { waitForTopic } from '../model/wait-for-topic.ts';
import type { WriteContext } from '../platform/journal/writer.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import { ReactionBackfill } from './backfill.ts';
import { startCleanUp } from './clean-up.ts';
import { createComment, deleteComment } from './comments.ts';
import { postCountCheck, startAudit } from './counts/audit.ts';
import { LiveCounts } from './counts/live.ts';
import { consumeStatusChanges, Exclusions } from './exclusions.ts';
import { listComments, listLikers, listReactedPosts } from './listings.ts';
import { createSummaryLoader, loadComments, loadLatestReactions } from './load-latest.ts';
import { createMaintainer } from './maintenance.ts';
import { OwnReactionReader } from './own-reactions.ts';
import type { Parts } from './parts.ts';
import { Reactor } from './react.ts';
import { reactionPair } from './reaction-edges.ts';
import { ReactionWriter } from './reaction-writer.ts';
import { deleteReplacedReposts, loadReposts } from './reposts.ts';
import type { InteractionStore } from './store/interaction-store.ts';

export { createCassandraInteractionStore } from './store/cassandra.ts';
export { createEmbeddedInteractionStore } from './store/embedded.ts';
export type { InteractionStore };

export const interactionMigrations: MigrationFolder = {
  owner: 'interaction',
  url: new URL('./store/migrations/', import.meta.url),
};

export interface InteractionOptions extends WriteContext, ConsumerContext {
  store: InteractionStore;
  publish: PublishClient;
  hydrator: Hydrator;
  metrics: Registry;
  /** The time between two group commits of reactions. */
  commitIntervalMs: number;
  settings: Parts['limits'] & { segmentSize: number; countSaveMs: number; countAuditMs: number };
}

export function startInteraction(options: InteractionOptions): Route[] {
  const { platform, store, publish, hydrator, logEvents, settings } = options;
  const { reactions } = store;
  const live = new LiveCounts(platform, reactions);
  const exclusions = new Exclusions(platform, store, hydrator, logEvents);
  const backfill = new ReactionBackfill(platform, store, exclusions);
  const writer = new ReactionWriter({ ...options, live, exclusions, segmentSize: settings.segmentSize });
  const parts: Parts = { store, writer, backfill, hydrator, limits: settings, tokenCipher: platform.tokenCipher };
  const reactor = new Reactor(parts, options.commitIntervalMs);
  const own = new OwnReactionReader(platform, reactions);
  const catchUp = startSegmentCounter(options, {
    field: 'reactionSegments',
    store: reactions,
    delayMs: settings.countSaveMs,
    afterCount: (segments) => writer.checkLiveCounts(segments),
  });
  startAudit({ ...options, reactions, live });
  startCleanUp(platform, parts);
  consumeStatusChanges(platform, store, exclusions);
  const loadCommentSummaries = createSummaryLoader(store);
  return [
    ...createRoutes(InteractionService, {
      like: (request) => reactor.set(request, ['like'], true),
      unlike: (request) => reactor.set(request, ['like'], false),
      bookmark: (request) => reactor.set(request, ['bookmark'], true),
      unbookmark: (request) => reactor.set(request, ['bookmark'], false),
      recordView: (request) => reactor.set(request, request.completed ? ['view', 'completion'] : ['view'], true),
      createComment: async (request) => ({ comment: await createComment(parts, request) }),
      deleteComment: (request) => deleteComment(parts, request),
      listComments: (request) => listComments(parts, request),
      listLikers: (request) => listLikers(parts, request),
      listLikedPosts: (request) => listReactedPosts(parts, 'like', request),
      listBookmarks: (request) => listReactedPosts(parts, 'bookmark', { ...request, viewerId: request.userId }),
    }),
    ...createRoutes(
      InteractionInternalService,
      {
        loadCounts: async ({ keys }) => ({ counts: await live.get(unpackKeys(keys)) }),
        loadExcludedCounts: async ({ keys }) => ({ counts: await exclusions.loadCounts(unpackKeys(keys)) }),
        loadOwnReactions: async ({ userId, keys }) => ({ flags: await own.read(userId, unpackKeys(keys)) }),
        loadReposts: (request) => loadReposts(reactions, request, settings.segmentSize),
        loadLatestReactions: async (request) => ({
          lists: await loadLatestReactions(store, loadCommentSummaries, request),
        }),
        loadComments: async ({ ids }) => ({ comments: await loadComments(store, ids) }),
        setRepost: async ({ userId, key, reposted }) =>
          (await reactor.write([{ pair: reactionPair(userId, keyFrom(key), 'repost'), isOn: reposted }])) ?? {},
        deleteReplacedReposts: ({ replaced }) => deleteReplacedReposts(reactions, replaced),
        async verifySome({ ids, repair }, call) {
          const posts = (await loadPostsById(hydrator.direct, ids)).filter((post) => post !== undefined);
          const settle = (): Promise<void> => waitForTopic(platform, call, Topic.reactions).then(() => catchUp(call));
          return { findings: await runCheck(postCountCheck(reactions, live, posts, settle), repair) };
        },
        catchUp: (_, call) => catchUp(call),
        ...maintenanceHandlers(createMaintainer(parts, publish, logEvents)),
      },
      ['catchUp'],
    ),
  ];
}
