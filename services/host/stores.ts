import { createEmbeddedRateLimits, createRedisRateLimits, type RateLimits } from '../gateway/index.ts';
import {
  createCassandraGraphStore,
  createEmbeddedGraphStore,
  createEmbeddedReservations,
  createRedisReservations,
  type GraphStore,
  graphMigrations,
  type Reservations,
} from '../graph/index.ts';
import {
  createCassandraInteractionStore,
  createEmbeddedInteractionStore,
  type InteractionStore,
  interactionMigrations,
} from '../interaction/index.ts';
import { Topic } from '../model/events.ts';
import { DAY_MS } from '../model/time.ts';
import {
  createCassandraNotificationStore,
  createEmbeddedNotificationStore,
  type NotificationStore,
  notificationMigrations,
} from '../notification/index.ts';
import { splitUrls } from '../platform/addresses.ts';
import type { Background } from '../platform/background.ts';
import { createBatchGate } from '../platform/batcher.ts';
import { createEmbeddedBus } from '../platform/bus/embedded.ts';
import { createEmbeddedCacheStore } from '../platform/cache/embedded.ts';
import { createRedisCacheStore } from '../platform/cache/redis.ts';
import type { CassandraOptions } from '../platform/cassandra.ts';
import { createEmbeddedChangeLog } from '../platform/change-log/embedded.ts';
import { createRedisChangeLog } from '../platform/change-log/redis.ts';
import { variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import { createCassandraEventLog } from '../platform/event-log/cassandra.ts';
import { createEmbeddedEventLog } from '../platform/event-log/embedded.ts';
import { createCassandraJournal } from '../platform/journal/cassandra.ts';
import { createEmbeddedJournal } from '../platform/journal/embedded.ts';
import { createEmbeddedLeases } from '../platform/leases/embedded.ts';
import { createRedisLeases } from '../platform/leases/redis.ts';
import { platformMigrations } from '../platform/migration-files.ts';
import type { Platform } from '../platform/platform.ts';
import { withRecovery } from '../platform/redis/recovery.ts';
import { createCassandraSwitches } from '../platform/switches/cassandra.ts';
import { createEmbeddedSwitches } from '../platform/switches/embedded.ts';
import { readPem, readTlsFiles } from '../platform/tls.ts';
import { loadCassandraTokenCipher } from '../platform/token-cipher/cassandra.ts';
import { loadEmbeddedTokenCipher } from '../platform/token-cipher/embedded.ts';
import {
  createCassandraPostStore,
  createEmbeddedPostStore,
  type PostStore,
  publishMigrations,
} from '../publish/index.ts';
import {
  createCassandraRankingStore,
  createEmbeddedHeatSets,
  createEmbeddedRankingStore,
  createRedisHeatSets,
  type HeatSets,
  heatWeightsOf,
  type RankingStore,
  rankingMigrations,
} from '../ranking/index.ts';
import {
  createCassandraTimelineStore,
  createEmbeddedInboxes,
  createEmbeddedTimelineStore,
  createRedisInboxes,
  type Inboxes,
  type TimelineStore,
  timelineMigrations,
} from '../timeline/index.ts';
import type { backUpFile } from './embedded-file.ts';
import type { ServerSettings, StoreSettings } from './settings.ts';

const MIGRATIONS = [
  platformMigrations,
  publishMigrations,
  graphMigrations,
  interactionMigrations,
  timelineMigrations,
  rankingMigrations,
  notificationMigrations,
];
const CLUSTER_STORES = ['cassandra', 'redis', 'nats'] as const;

// A process loads only the drivers of its own deployment.
const loadSqlite = () => import('./embedded-file.ts');
const loadCassandra = () => import('../platform/cassandra-schema.ts');

/** Every table, cache and queue, behind the interfaces that both deployments share. */
export interface Stores extends Platform {
  posts: PostStore;
  graph: GraphStore;
  reservations: Reservations;
  interactions: InteractionStore;
  timelines: TimelineStore;
  inboxes: Inboxes;
  rankings: RankingStore;
  heatSets: HeatSets;
  notifications: NotificationStore;
  rateLimits: RateLimits;
  /** By store, a request that shows whether it answers. */
  probes: Record<string, () => Promise<unknown>>;
  /** False until Cassandra has answered once. No later outage changes it, as other replicas would be no better off. */
  isOpen(): boolean;
  backUp?(): ReturnType<typeof backUpFile>;
  close(): Promise<void>;
}

export function isCluster(settings: StoreSettings): boolean {
  const missing = CLUSTER_STORES.filter((name) => settings[name] === '');
  if (missing.length === 0 || missing.length === CLUSTER_STORES.length) return missing.length === 0;
  throw new SetupError(`${missing.map(variableOf).join(' and ')} must be set too: a cluster needs all three stores`);
}

/** Returns the migrations applied to Cassandra. The embedded file migrates whenever it is opened. */
export async function migrate(settings: StoreSettings): Promise<string[]> {
  if (isCluster(settings)) return (await loadCassandra()).migrateCassandra(keyspaceOf(settings), MIGRATIONS);
  (await loadSqlite()).openFile(settings.dataDir, MIGRATIONS).close();
  return [];
}

export async function restore(backup: string, settings: StoreSettings): Promise<void> {
  if (isCluster(settings)) throw new SetupError("a cluster is restored from Cassandra's snapshots, or with import");
  (await loadSqlite()).restoreFile(backup, settings.dataDir, MIGRATIONS);
}

export async function openStores(settings: ServerSettings, background: Background): Promise<Stores> {
  const inboxOptions = { cap: settings.inboxCap, ttlMs: settings.inboxDays * DAY_MS };
  const eventsKeptMs = settings.eventDays * DAY_MS;
  const waitForBatch = createBatchGate(settings.eventBatchMs);
  if (!isCluster(settings)) {
    const { openFile, backUpFile } = await loadSqlite();
    const db = openFile(settings.dataDir, MIGRATIONS);
    return {
      background,
      waitForBatch,
      journal: createEmbeddedJournal(db),
      switches: createEmbeddedSwitches(db),
      leases: createEmbeddedLeases(),
      tokenCipher: loadEmbeddedTokenCipher(db),
      log: createEmbeddedChangeLog(),
      cache: createEmbeddedCacheStore(),
      bus: createEmbeddedBus(background),
      posts: createEmbeddedPostStore(db),
      graph: createEmbeddedGraphStore(db),
      reservations: createEmbeddedReservations(),
      interactions: createEmbeddedInteractionStore(db),
      timelines: createEmbeddedTimelineStore(db, background),
      inboxes: createEmbeddedInboxes(inboxOptions),
      rankings: createEmbeddedRankingStore(db, background),
      heatSets: createEmbeddedHeatSets(),
      notifications: createEmbeddedNotificationStore(db, background),
      rateLimits: createEmbeddedRateLimits(),
      events: createEmbeddedEventLog(db, eventsKeptMs, background),
      probes: { SQLite: async () => db.rows('SELECT count(*) FROM migrations') },
      isOpen: () => true,
      scrubDeletedRows: () => db.scrubber.scrub(),
      backUp: () => backUpFile(db, settings.dataDir),
      close: async () => db.close(),
    };
  }
  const { namespace, natsCreds } = settings;
  if (settings.redisMode === 'single' && splitUrls(settings.redis).length > 1)
    throw new SetupError(
      `${variableOf('redis')} has several URLs: set ${variableOf('redisMode')} to cluster or sentinel`,
    );
  const tls = readTlsFiles(settings, 'store');
  const creds = natsCreds && readPem('natsCreds', natsCreds);
  const { openKeyspaceInTime } = await loadCassandra();
  const { connectRedis } = await import('../platform/redis/redis.ts');
  const { createNatsBus } = await import('../platform/bus/nats.ts');
  const { db, isOpen } = await openKeyspaceInTime(keyspaceOf(settings), MIGRATIONS, background);
  const tokenCipher = await loadCassandraTokenCipher(db, background);
  const redis = await connectRedis({
    ...{ url: settings.redis, mode: settings.redisMode, timeoutMs: settings.redisTimeoutMs, namespace, tls },
    ...{ primary: settings.redisPrimary, sentinelPassword: settings.redisSentinelPassword },
    onError: (error) => background.warn('the connection to Redis', error),
  }).catch(async (error: unknown) => {
    // Open handles would keep the process from exiting.
    await background.stop();
    await db.close();
    throw error;
  });
  const journal = createCassandraJournal(db);
  const switches = createCassandraSwitches(db);
  const shared = { cache: createRedisCacheStore(redis), log: createRedisChangeLog(redis) };
  const bus = createNatsBus({ url: settings.nats, namespace, tls, creds, replicas: settings.replication }, background);
  return {
    background,
    waitForBatch,
    isOpen: () => isOpen() && tokenCipher.isLoaded(),
    tokenCipher,
    journal,
    ...(await withRecovery({ ...shared, redis, journal, switches, background, topics: Object.values(Topic) })),
    switches,
    leases: createRedisLeases(redis),
    bus,
    posts: createCassandraPostStore(db),
    graph: createCassandraGraphStore(db),
    reservations: createRedisReservations(redis),
    interactions: createCassandraInteractionStore(db),
    timelines: createCassandraTimelineStore(db),
    inboxes: createRedisInboxes(redis, inboxOptions),
    rankings: createCassandraRankingStore(db),
    heatSets: createRedisHeatSets(redis, heatWeightsOf(settings)),
    notifications: createCassandraNotificationStore(db),
    rateLimits: createRedisRateLimits(redis),
    events: createCassandraEventLog(db, eventsKeptMs),
    probes: {
      Cassandra: () => db.run("SELECT id FROM migrations WHERE id = 'platform/001'"),
      Redis: () => shared.cache.peek(['probe']),
      NATS: () => bus.countDeadLetters(),
    },
    async close() {
      redis.close();
      await db.close();
    },
  };
}

/** Ends background work before the stores that it uses. */
export async function closeStores(stores: Stores): Promise<void> {
  await stores.background.stop();
  await stores.bus.close();
  await stores.background.idle();
  await stores.close();
}

function keyspaceOf(settings: StoreSettings): CassandraOptions & { keyspace: string } {
  const { cassandraUser: username, cassandraPassword: password } = settings;
  return {
    contactPoints: settings.cassandra,
    dataCenter: settings.dataCenter,
    keyspace: settings.namespace,
    timeoutMs: settings.cassandraTimeoutMs,
    replication: settings.replication,
    credentials: username ? { username, password } : undefined,
    tls: settings.cassandraTls ? readTlsFiles(settings, 'store') : undefined,
  };
}
