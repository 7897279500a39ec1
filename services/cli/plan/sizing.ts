import type { Role } from '../../host/settings.ts';
import { ESTIMATED, MEASURED } from './costs.ts';
import type { Workload } from './workload.ts';

const DAY_SECONDS = 86_400;
/** So that a restart or a crash leaves one. */
const MIN_REPLICAS = 2;
const KEPT_DAYS = { cachedPosts: 7, timelines: 31, engagements: 30 };

export interface Plan {
  workload: Workload;
  peakPerSecond: Record<'pages' | 'posts' | 'likes' | 'deliveries', number>;
  readAmplification: Record<
    'itemsPerSecond' | 'listsPerPage' | 'listsPerPageByPull' | 'outboxesPerSecondByPull',
    number
  >;
  threshold: { followers: number; biggestPushSeconds: number };
  replicas: Record<Role, number>;
  inboxBytes: number;
  estimates: Record<
    | 'cachedPostBytes'
    | 'cachedFollowBytes'
    | 'redisBytes'
    | 'replyBytesPerSecond'
    | 'cassandraBytesPerDay'
    | 'cassandraExpiringBytes'
    | 'cassandraGraphBytes'
    | 'cassandraBytesAfterYear',
    number
  >;
}

/** docs/scaling.md has these formulas in words. */
export function planFor(workload: Workload): Plan {
  const { dailyUsers, refreshes, posts, likes, followers, maxFollowers } = workload;
  const atPeak = (perDay: number): number => (perDay * workload.peakFactor) / DAY_SECONDS;
  const peakPerSecond = {
    pages: atPeak(dailyUsers * refreshes),
    posts: atPeak(posts),
    likes: atPeak(likes),
    deliveries: atPeak(posts * followers),
  };
  // A post's chunks run one after another, so more workers do not deliver it sooner.
  const threshold = toLeadingDigit(MEASURED.deliveriesPerSecond.value * workload.deliverySeconds);
  const itemsPerSecond = peakPerSecond.pages * workload.pageSize;
  const inboxBytes = workload.activeUsers * workload.inboxCap * MEASURED.inboxEntryBytes.value;
  return {
    workload,
    peakPerSecond,
    readAmplification: {
      itemsPerSecond,
      listsPerPage: 1 + (maxFollowers > threshold ? workload.pulledFollows : 0),
      // Every follow has two ends, so readers follow as many on average as authors have followers.
      listsPerPageByPull: 1 + followers,
      outboxesPerSecondByPull: peakPerSecond.pages * (1 + followers),
    },
    threshold: { followers: threshold, biggestPushSeconds: maxFollowers / MEASURED.deliveriesPerSecond.value },
    replicas: replicasFor(workload, peakPerSecond),
    inboxBytes,
    estimates: estimatesFor(workload, itemsPerSecond, inboxBytes),
  };
}

function toLeadingDigit(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.floor(value / unit) * unit;
}

function replicasFor({ utilization, ranked, gateway }: Workload, peak: Plan['peakPerSecond']): Plan['replicas'] {
  const toBear = (rate: number, cost: keyof typeof MEASURED): number =>
    Math.max(MIN_REPLICAS, Math.ceil(rate / ((MEASURED[cost].value * utilization) / 100)));
  return {
    timeline: toBear(peak.pages, 'pagesPerCpuSecond'),
    gateway: gateway === 0 ? 0 : toBear((peak.pages * gateway) / 100, 'gatewayPagesPerCpuSecond'),
    ranking: toBear((peak.pages * ranked) / 100, 'rankedPagesPerSecond'),
    fanout: toBear(peak.deliveries, 'deliveriesPerSecond'),
    publish: toBear(peak.posts, 'postsPerSecond'),
    interaction: toBear(peak.likes, 'likesPerSecond'),
    graph: MIN_REPLICAS,
    notification: MIN_REPLICAS,
    admin: MIN_REPLICAS,
  };
}

function estimatesFor(workload: Workload, itemsPerSecond: number, inboxBytes: number): Plan['estimates'] {
  const { dailyUsers, activeUsers, posts, likes, followers, itemBytes, gateway, replication } = workload;
  const postBytes = itemBytes + ESTIMATED.postRowsBytes.value;
  const cachedPostBytes = posts * KEPT_DAYS.cachedPosts * postBytes;
  const cachedFollowBytes = dailyUsers * followers * ESTIMATED.cachedFollowBytes.value;
  const perDay = posts * postBytes + likes * ESTIMATED.likeRowsBytes.value;
  const expiring =
    posts * followers * KEPT_DAYS.timelines * ESTIMATED.timelineEntryBytes.value +
    likes * KEPT_DAYS.engagements * ESTIMATED.engagementRowBytes.value;
  const graph = activeUsers * followers * ESTIMATED.followRowsBytes.value;
  return {
    cachedPostBytes,
    cachedFollowBytes,
    redisBytes: inboxBytes + cachedPostBytes + cachedFollowBytes,
    replyBytesPerSecond: itemsPerSecond * (itemBytes + (ESTIMATED.jsonItemExtraBytes.value * gateway) / 100),
    cassandraBytesPerDay: perDay * replication,
    cassandraExpiringBytes: expiring * replication,
    cassandraGraphBytes: graph * replication,
    cassandraBytesAfterYear: (365 * perDay + expiring + graph) * replication,
  };
}
