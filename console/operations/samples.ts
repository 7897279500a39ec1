import type { GetStatusResponse, ReadTotals } from '../../gen/feedmesh/v1/status_pb.ts';

/** What happened between two statuses. Null is for what was not measured, such as the latency of no reads. */
export interface Sample {
  seconds: number;
  readsPerSecond: number | null;
  p50Ms: number | null;
  p99Ms: number | null;
  inboxHitPercent: number | null;
  postHitPercent: number | null;
  lagSeconds: Record<string, number>;
}

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/**
 * Only processes that are in both count, so one that starts, restarts or misses a call makes no spike.
 * With no status before, it is a gap in every chart.
 */
export function sampleBetween(
  before: GetStatusResponse | undefined,
  after: GetStatusResponse,
  seconds: number,
): Sample {
  const pairs = after.reads.flatMap((now) => {
    const then = before?.reads.find(({ processId }) => processId === now.processId);
    return then && now.uptimeSeconds > then.uptimeSeconds ? [{ then, now }] : [];
  });
  const growth = (of: (totals: ReadTotals) => number): number => sum(pairs.map(({ then, now }) => of(now) - of(then)));
  const rates = pairs.map(
    ({ then, now }) => (sum(now.readsByLatency) - sum(then.readsByLatency)) / (now.uptimeSeconds - then.uptimeSeconds),
  );
  const bounds = after.latencyBoundsMs;
  const buckets = [...bounds, Infinity].map((_, index) => growth(({ readsByLatency }) => readsByLatency[index] ?? 0));
  const hitPercent = (cache: 'inbox' | 'post'): number | null => {
    const hits = growth((totals) => totals[`${cache}Hits`]);
    const all = hits + growth((totals) => totals[`${cache}Misses`]);
    return all > 0 ? (100 * hits) / all : null;
  };
  return {
    seconds,
    readsPerSecond: rates.length > 0 ? sum(rates) : null,
    p50Ms: quantile(0.5, buckets, bounds),
    p99Ms: quantile(0.99, buckets, bounds),
    inboxHitPercent: hitPercent('inbox'),
    postHitPercent: hitPercent('post'),
    lagSeconds: before ? Object.fromEntries(after.lanes.map(({ name, lagSeconds }) => [name, lagSeconds])) : {},
  };
}

/** Takes a bucket's reads to be spread evenly. Those past the last bound count as at it. */
function quantile(share: number, buckets: number[], bounds: number[]): number | null {
  let rank = share * sum(buckets);
  for (const [index, count] of buckets.entries()) {
    if (count > 0 && rank <= count) {
      const low = bounds[index - 1] ?? 0;
      return low + ((bounds[index] ?? low) - low) * (rank / count);
    }
    rank -= count;
  }
  return null;
}
