import { file, integer, oneOf, secret, someOf, text, toggle, urls, type ValuesOf } from '../platform/config.ts';
import { gatewaySettings } from './gateway-settings.ts';
import { telemetrySettings } from './telemetry-settings.ts';

export const ROLES = [
  'publish',
  'graph',
  'interaction',
  'timeline',
  'ranking',
  'notification',
  'fanout',
  'admin',
  'gateway',
] as const;
export type Role = (typeof ROLES)[number];

const HTTP_URL = /^https?:\/\/[^\s/]+\/?$/;
const peer = (service: string): ReturnType<typeof text> =>
  text(
    '',
    /^https?:\/\/[^\s/,]+\/?(, ?https?:\/\/[^\s/,]+\/?)*$/,
    'a URL such as http://host:50051, or several with commas',
    `The gRPC port of ${service}, for a process without that role.`,
  );

const tlsSettings = {
  tlsCert: file("This process's PEM certificate. A server with one speaks only TLS on its gRPC and HTTP ports."),
  tlsKey: file('Its key.'),
  tlsCa: file("PEM authorities that Feedmesh's servers and clients are checked against, in place of the system's."),
};

/** Where the data is. */
export const storeSettings = {
  dataDir: text('.feedmesh', /./, 'a folder', 'Holds the embedded database and its API key.'),
  cassandra: text(
    '',
    /^[^\s,/]+(, ?[^\s,/]+)*$/,
    'host:port,…',
    'Cassandra nodes. Set all three stores, or none for embedded.',
  ),
  cassandraUser: secret('For a Cassandra that asks for a password.'),
  cassandraPassword: secret('That password.'),
  cassandraTls: toggle("Speak TLS to Cassandra. Its certificates must name the nodes' addresses."),
  cassandraTimeoutMs: integer(6000, 100, 600_000, 'How long a request waits for one node.'),
  redis: urls(
    'rediss?',
    'redis://… or rediss://…, or several with commas',
    "Redis 7.0 or later: the server, some of a cluster's nodes, or the sentinels. Credentials go in the first URL.",
  ),
  redisMode: oneOf(['single', 'cluster', 'sentinel'], 'What FEEDMESH_REDIS names.'),
  redisPrimary: text('mymaster', /^\S+$/, 'a name', 'What the sentinels call the primary.'),
  redisSentinelPassword: secret('For sentinels that ask for a password.'),
  redisTimeoutMs: integer(1000, 100, 60_000, 'A Redis that is silent for this long counts as down.'),
  nats: urls(
    'nats|tls',
    'nats://… or tls://…, or several with commas',
    'NATS 2.9.4 or later, with JetStream. Credentials go in the first URL: user:password@ or token@.',
  ),
  natsCreds: file('A NATS credentials file, in place of those.'),
  storeCa: file("PEM authorities that the stores' certificates are checked against, in place of the system's."),
  storeCert: file('A PEM certificate for stores that ask for one.'),
  storeKey: file('Its key.'),
  namespace: text(
    'feedmesh',
    /^[a-z][a-z0-9_]{0,39}$/,
    'up to 40 of a-z, 0-9 and _, starting with a letter',
    'Names the keyspace and prefixes keys and subjects, so that apps can share servers.',
  ),
  dataCenter: text('datacenter1', /^[\w.-]+$/, 'letters, digits and _.-', 'The local Cassandra data centre.'),
  replication: integer(
    1,
    1,
    5,
    'Copies of the keyspace and of the NATS streams, when they are created. Use 3 in production.',
  ),
};

const key = (help: string): ReturnType<typeof text> =>
  text('', /^[!-~]+$/, 'visible ASCII characters, without spaces', help);
const apiKey = key('Bearer key with every right. Embedded makes and keeps one if unset; a cluster needs it.');

export const serverSettings = {
  roles: someOf(ROLES, 'What this process runs. Embedded runs them all.'),
  host: text('127.0.0.1', /^[\w.:-]+$/, 'an address or host name', 'Where the ports listen.'),
  grpcPort: integer(50051, 0, 65535, 'gRPC, with health and reflection. 0 picks a free port.'),
  httpPort: integer(
    8080,
    0,
    65535,
    'Connect, gRPC-Web, /healthz and /readyz; the gateway and the console. 0 picks a free port.',
  ),
  apiKey,
  apiKeys: secret('More keys, as read:KEY, write:KEY or admin:KEY with commas between.'),
  apiKeysFile: file('The same, one to a line. A change takes effect within seconds.'),
  ...tlsSettings,
  tlsClientAuth: toggle('Demand a certificate of every client, except for /healthz and /readyz.'),
  shutdownDelayMs: integer(
    0,
    0,
    600_000,
    'After SIGTERM, how long to go on serving while not ready, for a balancer to notice.',
  ),
  maxConnectionAgeMs: integer(
    0,
    0,
    86_400_000,
    'The gRPC port asks a client to reconnect after about this long, and lets its calls and streams go on. 0 is never.',
  ),
  logLevel: text(
    'info',
    /^(debug|info|warn|error|silent)$/,
    'debug, info, warn, error or silent',
    'The least that is logged.',
  ),
  ...telemetrySettings,
  ...storeSettings,
  publishUrl: peer('Publish'),
  graphUrl: peer('Graph'),
  interactionUrl: peer('Interaction'),
  timelineUrl: peer('Timeline'),
  rankingUrl: peer('Ranking'),
  notificationUrl: peer('Notification'),
  adminUrl: peer('Admin'),
  ...gatewaySettings,
  pullThreshold: integer(100_000, 0, 2 ** 31, 'An author with more followers than this is pulled, not pushed.'),
  inboxCap: integer(300, 1, 4000, 'Keys in an inbox.'),
  inboxDays: integer(7, 1, 30, 'An inbox expires after this many days unread.'),
  fanoutChunk: integer(10_000, 1, 100_000, 'Followers in one fan-out job, which a crash repeats.'),
  fanoutRate: integer(200_000, 1, 100_000_000, 'The most inboxes that a worker writes to in a second.'),
  rebuildRate: integer(
    50_000,
    1,
    100_000_000,
    'The most keys that a rebuild of all inboxes writes to one Redis primary in a second.',
  ),
  coldReads: integer(
    32,
    1,
    10_000,
    'Inbox builds, deep pages and pulls without Redis that a process runs at once. 8 times as many may wait.',
  ),
  pullBudget: integer(
    6000,
    0,
    10_000_000,
    'Without Redis, the outboxes that a process reads at once, excluding the other user who reads the most. A read that would pass it takes 100, and is degraded.',
  ),
  shadowEvery: integer(10_000, 0, 1_000_000_000, 'One home read in this many is compared with a pull. 0 turns it off.'),
  segmentSize: integer(
    10_000,
    1,
    50_000,
    "Followers in one partition, roughly. A post's reactions take at most 2,000 to one.",
  ),
  maxUndelivered: integer(
    100_000,
    1,
    1_000_000,
    'Undelivered posts that a process tracks. Past it, pages are marked degraded.',
  ),
  sweepIntervalMs: integer(10_000, 100, 600_000, 'How often the whole journal is searched for lost work.'),
  countSaveMs: integer(5000, 100, 60_000, 'Changed counts are saved after this long, or after 1,000 changes of one.'),
  countAuditMs: integer(600_000, 100, 86_400_000, 'How often saved counts are checked against their rows.'),
  heatPerLike: integer(1, 0, 1000, 'The heat that a like gives a post.'),
  heatPerComment: integer(3, 0, 1000, "The heat of a user's comments on a post."),
  heatPerRepost: integer(4, 0, 1000, 'The heat of a repost.'),
  heatPerCompletion: integer(1, 0, 1000, 'The heat of a view to the end.'),
  boardRefreshMs: integer(60_000, 100, 600_000, 'How often the live hot board is made anew.'),
  rankingProfiles: file('A JSON file of ranking profiles, beside default and catch_up.'),
  rankCandidates: integer(500, 10, 2000, "Posts scored for a ranked page, beside the recommender's."),
  rankBudgetMs: integer(50, 1, 60_000, 'How long a page waits for its ranking. The recommender gets 60% of it.'),
  recommenderUrl: text('', HTTP_URL, 'a URL such as http://host:50061', 'The gRPC port of your own recommender.'),
  recommenderKey: key('Bearer key that is sent to the recommender.'),
  warmIntervalMs: integer(300_000, 100, 3_600_000, "How often recent readers' first pages are prepared."),
  warmRate: integer(100, 0, 1000, 'Readers whose first pages a process prepares in a second. 0 turns it off.'),
  eventDays: integer(7, 1, 90, 'How long events are kept for WatchEvents.'),
  eventBatchMs: integer(200, 0, 500, 'A busy process appends its events, and starts its fan-out jobs, this often.'),
  cacheMb: integer(
    384,
    1,
    65_536,
    "Roughly the most memory for a process's caches of posts and follows. Posts over 4 KiB may add 15%.",
  ),
  graphCacheHours: integer(24, 0, 720, "How long Redis keeps a user's follows and account. With 0 it keeps none."),
  pageSize: integer(20, 1, 1000, 'Items in a page, unless the call says otherwise.'),
  maxPageSize: integer(100, 1, 1000, 'The most items in a page, and ids in a batch.'),
  maxFollows: integer(5000, 1, 50_000, 'The most accounts that a user may follow.'),
  maxBlocks: integer(10_000, 1, 50_000, 'The most accounts that a user may block, and the most that they may mute.'),
  maxLists: integer(100, 1, 1000, 'The most lists that a user may have.'),
  maxListMembers: integer(500, 1, 5000, 'The most accounts in a list.'),
  maxTextBytes: integer(16_384, 1, 524_288, "The most bytes of UTF-8 in a post's or a comment's text."),
  maxCustomBytes: integer(8192, 1, 262_144, "The most encoded bytes in a post's custom data."),
  maxRequestBytes: integer(2 ** 20, 2 ** 20, 2 ** 26, 'The largest request.'),
  maxCalls: integer(2000, 1, 1_000_000, 'Calls in progress in one process. More get RESOURCE_EXHAUSTED.'),
  maxStreams: integer(20_000, 1, 1_000_000, 'Open streams in one process. More get RESOURCE_EXHAUSTED.'),
  slowReaderMs: integer(
    10_000,
    100,
    600_000,
    "Timeout for a client to read a stream's message or a gateway response, or to send an HTTP request body.",
  ),
  deadlineMs: integer(10_000, 1, 600_000, 'The deadline of a call that brings none. Waits and bulk loads get an hour.'),
};

export const clientSettings = {
  url: text(
    'http://127.0.0.1:8080',
    HTTP_URL,
    'a URL such as http://host:8080',
    'The HTTP port that client commands talk to.',
  ),
  apiKey,
  ...tlsSettings,
  dataDir: storeSettings.dataDir,
};

export type StoreSettings = ValuesOf<typeof storeSettings>;
export type ServerSettings = ValuesOf<typeof serverSettings>;
