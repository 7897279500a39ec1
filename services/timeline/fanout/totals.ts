import type { Registry } from 'prom-client';
import { Durations, expose, exposeDurations } from '../../platform/telemetry/metrics.ts';

const DELIVERY_BOUNDS_MS = [50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000];

/** What this process's workers have done. A repeated job counts again, as it costs again. */
export class FanoutTotals {
  readonly posts = { pushed: 0, leftToPull: 0 };
  readonly writes = { inbox: 0, block: 0, late: 0 };
  readonly delivery = new Durations(DELIVERY_BOUNDS_MS);

  constructor(metrics: Registry) {
    const type = 'counter';
    expose(metrics, { name: 'feedmesh_fanout_posts_total', help: 'Posts whose delivery ended.', type }, () => [
      [{ mode: 'push' }, this.posts.pushed],
      [{ mode: 'pull' }, this.posts.leftToPull],
    ]);
    expose(
      metrics,
      { name: 'feedmesh_fanout_writes_total', help: 'Inbox pushes, timeline blocks and late rows.', type },
      () => Object.entries(this.writes).map(([tier, writes]) => [{ tier }, writes]),
    );
    const help = 'From publishing a post to the end of its delivery.';
    exposeDurations(metrics, { name: 'feedmesh_fanout_delivery_seconds', help }, () => [[{}, this.delivery]]);
  }
}
