import { GraphInternalService } from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import type { ConsumerContext } from '../model/event-flow.ts';
import { Topic } from '../model/events.ts';
import { checkId } from '../model/fields.ts';
import { maintenanceHandlers } from '../model/maintenance.ts';
import { startSegmentCounter } from '../model/segment-counter.ts';
import { runCheck } from '../model/verify.ts';
import { waitForTopic } from '../model/wait-for-topic.ts';
import type { WriteContext } from '../platform/journal/writer.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import {
  getAccount,
  getProfiles,
  getRelationships,
  storeAccountStatus,
  updateAccount,
  updateProfile,
} from './accounts.ts';
import { BulkFollowWriter } from './bulk-follow-writer.ts';
import {
  deleteList,
  listBlockedOrMuted,
  listListMembers,
  listLists,
  loadMembers,
  setBlockOrMute,
  setList,
  setListMember,
} from './collections.ts';
import { createErasedTargetCleaner } from './erased-targets.ts';
import { approveFollowRequest, checkFollowerPair, checkPair, endFollow, follow } from './follow.ts';
import { createFollowWriter } from './follow-writer.ts';
import { listFollowRequests, listFollows } from './list-follows.ts';
import { loadAccountsWithProfiles, loadFollowingFields, loadFollows } from './load-graph.ts';
import { createMaintainer, followerCountCheck } from './maintenance.ts';
import { createMarkWriter } from './mark-writer.ts';
import type { GraphLimits, Parts } from './parts.ts';
import { createQuotaEnforcer } from './quota.ts';
import { loadLatestFollowers, scanFollowers } from './read-followers.ts';
import type { Reservations } from './reservations/reservations.ts';
import type { GraphStore } from './store/graph-store.ts';

export { createEmbeddedReservations } from './reservations/embedded.ts';
export { createRedisReservations } from './reservations/redis.ts';
export { createCassandraGraphStore } from './store/cassandra.ts';
export { createEmbeddedGraphStore } from './store/embedded.ts';
export type { GraphStore, Reservations };

export const graphMigrations: MigrationFolder = {
  owner: 'graph',
  url: new URL('./store/migrations/', import.meta.url),
};

export interface GraphOptions extends WriteContext, ConsumerContext {
  store: GraphStore;
  reservations: Reservations;
  settings: GraphLimits & { eventBatchMs: number };
}

export function startGraph(options: GraphOptions): Route[] {
  const { platform, store, reservations, settings } = options;
  const followWriter = createFollowWriter(options, store);
  const markWriter = createMarkWriter(options, store, followWriter);
  const catchUp = startSegmentCounter(options, {
    field: 'followerSegments',
    store: store.follows,
    delayMs: settings.eventBatchMs,
  });
  const parts: Parts = {
    store,
    followWriter,
    bulkFollowWriter: new BulkFollowWriter(store.follows, settings.segmentSize),
    markWriter,
    clearErasedTargets: createErasedTargetCleaner(store, markWriter),
    addWithinQuota: createQuotaEnforcer(reservations),
    limits: settings,
    tokenCipher: platform.tokenCipher,
  };
  const countFollowers = async (userId: string): Promise<number | undefined> =>
    (await store.follows.totals([userId]))[0];
  return [
    ...createRoutes(GraphService, {
      follow: (request) => follow(parts, request),
      unfollow: (request) => endFollow(parts, checkPair(request)),
      listFollowers: (request) => listFollows(parts, 'followers', request),
      listFollowing: (request) => listFollows(parts, 'following', request),
      async getFollowCounts({ userId }) {
        checkId('user_id', userId);
        const [followers, follows] = await Promise.all([countFollowers(userId), loadFollows(store, userId)]);
        return { followers, following: follows.length };
      },
      block: (request) => setBlockOrMute(parts, 'block', request, true),
      unblock: (request) => setBlockOrMute(parts, 'block', request, false),
      mute: (request) => setBlockOrMute(parts, 'mute', request, true),
      unmute: (request) => setBlockOrMute(parts, 'mute', request, false),
      listBlocked: (request) => listBlockedOrMuted(parts, 'block', request),
      listMuted: (request) => listBlockedOrMuted(parts, 'mute', request),
      batchGetRelationships: async (request) => ({ relationships: await getRelationships(parts, request) }),
      getAccount: ({ userId }) => getAccount(parts, userId),
      updateAccount: (request) => updateAccount(parts, request),
      updateProfile: async (request) => ({ profile: await updateProfile(parts, request) }),
      batchGetProfiles: async (request) => ({ profiles: await getProfiles(parts, request) }),
      listFollowRequests: (request) => listFollowRequests(parts, request),
      approveFollowRequest: (request) => approveFollowRequest(parts, request),
      rejectFollowRequest: (request) => endFollow(parts, checkFollowerPair(request), { keepsFollow: true }),
      removeFollower: (request) => endFollow(parts, checkFollowerPair(request)),
      setList: (request) => setList(parts, request),
      deleteList: (request) => deleteList(parts, request),
      listLists: (request) => listLists(parts, request),
      addListMember: (request) => setListMember(parts, request, true),
      removeListMember: (request) => setListMember(parts, request, false),
      listListMembers: (request) => listListMembers(parts, request),
    }),
    ...createRoutes(
      GraphInternalService,
      {
        loadFollowing: ({ userId }) => loadFollowingFields(store, userId),
        loadAccounts: async ({ userIds }) => ({ accounts: await loadAccountsWithProfiles(store, userIds) }),
        async loadList(request) {
          const members = await loadMembers(store, request);
          return { found: members !== undefined, memberIds: members?.map(({ name }) => name) };
        },
        storeAccountStatus: ({ userId, status }) => storeAccountStatus(parts, userId, status),
        scanFollowers: (request) => scanFollowers(store.follows, request),
        loadLatestFollowers: async (request) => ({ lists: await loadLatestFollowers(store.follows, request) }),
        countFollowers: async ({ userId }) => ({ followers: await countFollowers(userId) }),
        countImportedFollows: ({ loadId }) => parts.bulkFollowWriter.count(loadId),
        async verifySome({ ids, repair }, call) {
          const settle = () => waitForTopic(platform, call, Topic.follows).then(() => catchUp(call));
          return { findings: await runCheck(followerCountCheck(store.follows, ids, settle), repair) };
        },
        catchUp: (_, call) => catchUp(call),
        ...maintenanceHandlers(createMaintainer(parts, platform.cache)),
      },
      ['catchUp'],
    ),
  ];
}
