import type { DescService } from '@bufbuild/protobuf';
import type { Client } from '@connectrpc/connect';
import { Registry } from 'prom-client';
import { GraphInternalService } from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import { InteractionInternalService } from '../../gen/feedmesh/internal/v1/interaction_pb.ts';
import { NotificationInternalService } from '../../gen/feedmesh/internal/v1/notification_pb.ts';
import { PublishInternalService } from '../../gen/feedmesh/internal/v1/publish_pb.ts';
import { RankingInternalService } from '../../gen/feedmesh/internal/v1/ranking_pb.ts';
import { TimelineInternalService } from '../../gen/feedmesh/internal/v1/timeline_pb.ts';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import { RecommenderService } from '../../gen/feedmesh/v1/recommender_pb.ts';
import { TimelineService } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { startAdmin } from '../admin/index.ts';
import { startGraph } from '../graph/index.ts';
import { Hydrator } from '../hydration/hydrator.ts';
import { startInteraction } from '../interaction/index.ts';
import { exposeBacklog } from '../model/backlog.ts';
import { createEventLogger } from '../model/event-flow.ts';
import { decodeChange } from '../model/events.ts';
import { startNotification } from '../notification/index.ts';
import { LogFollower } from '../platform/change-log/follower.ts';
import { variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import { GIVE_UP_MS } from '../platform/guard.ts';
import { startRelay } from '../platform/journal/relay.ts';
import {
  type Connection,
  createOutsideClient,
  createRemoteClient,
  type RemoteOptions,
} from '../platform/rpc/clients.ts';
import { createLocalClient } from '../platform/rpc/local-client.ts';
import { createProxy } from '../platform/rpc/proxy.ts';
import type { Route } from '../platform/rpc/routes.ts';
import { CallMetrics } from '../platform/telemetry/call-metrics.ts';
import { readTlsFiles } from '../platform/tls.ts';
import { startPublish } from '../publish/index.ts';
import { loadProfiles, type Profiles, startRanking } from '../ranking/index.ts';
import { startFanout, startTimeline } from '../timeline/index.ts';
import { startFormat1Drain } from './format-1-drain.ts';
import type { Role, ServerSettings } from './settings.ts';
import { isCluster, type Stores } from './stores.ts';

const PUBLIC_SERVICES = {
  publish: PublishService,
  graph: GraphService,
  interaction: InteractionService,
  timeline: TimelineService,
  ranking: RankingService,
  notification: NotificationService,
  admin: AdminService,
};
type Peer = keyof typeof PUBLIC_SERVICES;

/** What a role cannot do without. Ranking, Notification and Admin are called where their address is given. */
const CALLS: Record<Role, Peer[]> = {
  publish: ['graph', 'interaction'],
  graph: [],
  interaction: ['publish', 'graph'],
  timeline: ['publish', 'graph', 'interaction'],
  ranking: ['publish', 'graph', 'interaction'],
  notification: ['publish', 'graph', 'interaction'],
  gateway: ['publish', 'graph', 'interaction', 'timeline'],
  fanout: ['graph'],
  admin: ['publish', 'graph', 'interaction', 'timeline'],
};
/** An idle process still follows the change log, which wakes its event consumers and keeps its caches valid. */
const FOLLOW_INTERVAL_MS = 250;
const MAX_COMMIT_INTERVAL_MS = 30;
const ROLES_WITH_HYDRATOR: Role[] = ['publish', 'interaction', 'timeline', 'ranking', 'notification', 'admin'];

export function checkPeers(settings: ServerSettings): void {
  for (const role of settings.roles) {
    const missing = CALLS[role].find((peer) => !settings.roles.includes(peer) && settings[`${peer}Url`] === '');
    if (missing) {
      throw new SetupError(`the ${role} role calls ${missing}: add that role, or set ${variableOf(`${missing}Url`)}`);
    }
  }
}

export function profilesFor(settings: ServerSettings): Profiles {
  return loadProfiles(settings.roles.includes('ranking') ? settings.rankingProfiles : '');
}

/** Starts this process's services, and connects them to each other and to the rest. */
export function startRoles(
  stores: Stores,
  settings: ServerSettings,
  profiles: Profiles = profilesFor(settings),
): { routes: Route[]; metrics: Registry; callMetrics: CallMetrics; disconnect(): void } {
  const has = (role: Role): boolean => settings.roles.includes(role);
  const routes: Route[] = [];
  const tls = readTlsFiles(settings, 'tls');
  const connections: { close(): void }[] = [];
  const isRemote = (peer: Peer): boolean => !has(peer) && settings[`${peer}Url`] !== '';
  const reach = (peer: Peer): RemoteOptions => ({
    url: settings[`${peer}Url`],
    tls,
    apiKey: settings.apiKey,
    timeoutMs: settings.deadlineMs,
    tracer: stores.tracer,
  });
  /** A peer with neither role nor address is one that no role here calls. */
  function clientOf<Service extends DescService>(peer: Peer, service: Service): Client<Service> {
    return isRemote(peer) ? keep(createRemoteClient(service, reach(peer))) : createLocalClient(service, routes);
  }
  function optionalClientOf<Service extends DescService>(peer: Peer, service: Service): Client<Service> | undefined {
    return has(peer) || isRemote(peer) ? clientOf(peer, service) : undefined;
  }
  function keep<Service extends DescService>(connection: Connection<Service>): Client<Service> {
    connections.push(connection);
    return connection.client;
  }
  const owners = {
    publish: clientOf('publish', PublishInternalService),
    graph: clientOf('graph', GraphInternalService),
    interaction: clientOf('interaction', InteractionInternalService),
    timeline: clientOf('timeline', TimelineInternalService),
  };
  const metrics = new Registry();
  const callMetrics = new CallMetrics(metrics);
  // Not from the workers alone, as the lag matters most when none is running.
  if (has('fanout') || has('publish') || has('admin')) exposeBacklog(metrics, stores.bus);
  const follower = new LogFollower(stores.log, decodeChange);
  const logEvents = createEventLogger(stores, settings.eventBatchMs);
  const common = {
    platform: stores,
    settings,
    metrics,
    callMetrics,
    follower,
    logEvents,
    writers: new Map(),
    ...owners,
  };

  if (has('graph')) routes.push(...startGraph({ ...common, store: stores.graph, reservations: stores.reservations }));
  if (ROLES_WITH_HYDRATOR.some(has)) {
    // The embedded deployment's shared cache is in this process too, and its file is as near.
    const cacheSizes = isCluster(settings) ? settings : { ...settings, graphCacheHours: 0 };
    const viewing = { ...common, hydrator: new Hydrator(owners, follower, stores, cacheSizes) };
    if (has('publish')) routes.push(...startPublish({ ...viewing, store: stores.posts }));
    if (has('interaction')) {
      // SQLite already commits concurrent writes together.
      const commitIntervalMs = isCluster(settings) ? Math.min(MAX_COMMIT_INTERVAL_MS, settings.eventBatchMs) : 0;
      routes.push(...startInteraction({ ...viewing, store: stores.interactions, commitIntervalMs }));
    }
    if (has('ranking')) {
      const { recommenderUrl: url, recommenderKey: apiKey, rankBudgetMs } = settings;
      const timeoutMs = rankBudgetMs + GIVE_UP_MS;
      const recommender = url ? keep(createOutsideClient(RecommenderService, { url, apiKey, timeoutMs })) : undefined;
      routes.push(
        ...startRanking({ ...viewing, store: stores.rankings, heatSets: stores.heatSets, profiles, recommender }),
      );
    }
    if (has('timeline')) {
      const ranking = optionalClientOf('ranking', RankingInternalService);
      const publish = clientOf('publish', PublishInternalService);
      routes.push(...startTimeline({ ...viewing, publish, store: stores.timelines, inboxes: stores.inboxes, ranking }));
    }
    if (has('notification')) routes.push(...startNotification({ ...viewing, store: stores.notifications }));
    if (has('admin')) {
      const notification = optionalClientOf('notification', NotificationInternalService);
      const ranking = optionalClientOf('ranking', RankingInternalService);
      const { backUp, probes } = stores;
      routes.push(...startAdmin({ ...viewing, owners: { ...owners, notification, ranking }, backUp, probes }));
    }
  }
  if (has('fanout')) {
    // With a follower of its own, so that delivery does not wait while Timeline reloads after a gap in the log.
    startFanout({
      ...common,
      follower: new LogFollower(stores.log, decodeChange),
      store: stores.timelines,
      inboxes: stores.inboxes,
    });
    startFormat1Drain(stores, logEvents, settings.sweepIntervalMs);
  }
  startRelay(common, settings.sweepIntervalMs);
  if (settings.roles.some((role) => role !== 'gateway'))
    stores.background.repeat('following the change log', FOLLOW_INTERVAL_MS, () => follower.sync());
  for (const peer of has('gateway') ? (Object.keys(PUBLIC_SERVICES) as Peer[]).filter(isRemote) : []) {
    const proxy = createProxy(PUBLIC_SERVICES[peer], reach(peer));
    routes.push(...proxy.routes);
    connections.push(proxy);
    callMetrics.forwarded.add(PUBLIC_SERVICES[peer]);
  }

  return {
    routes,
    metrics,
    callMetrics,
    disconnect() {
      for (const connection of connections) connection.close();
    },
  };
}
