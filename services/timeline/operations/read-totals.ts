import { randomUUID } from 'node:crypto';
import type { Registry } from 'prom-client';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import { type ChangeFollower, encodeChange } from '../../model/events.ts';
import type { Platform } from '../../platform/platform.ts';
import type { CallMetrics } from '../../platform/telemetry/call-metrics.ts';
import { expose } from '../../platform/telemetry/metrics.ts';

interface Options {
  platform: Platform;
  follower: ChangeFollower;
  hydrator: Hydrator;
  metrics: Registry;
  callMetrics: CallMetrics;
}

/** This process's home reads. Admin asks through the change log, which alone reaches every replica behind a balancer. */
export class ReadTotals {
  inboxHits = 0;
  inboxMisses = 0;
  degradedPages = 0;

  constructor({ platform, follower, hydrator, metrics, callMetrics }: Options) {
    const { log, background } = platform;
    const readsByLatency = callMetrics.of(TimelineService.method.getHomeTimeline).latency.counts;
    const processId = randomUUID();
    const answer = (): Promise<void> => {
      const { inboxHits, inboxMisses } = this;
      const { hits: postHits, misses: postMisses } = hydrator.cached.posts;
      const counts = { inboxHits, inboxMisses, readsByLatency, postHits, postMisses };
      return log.append(
        encodeChange({ case: 'totals', value: { processId, uptimeSeconds: process.uptime(), ...counts } }),
      );
    };
    follower.listen({
      apply(change) {
        if (change.case === 'totalsWanted') background.run('reporting totals', answer);
      },
      reset() {},
    });

    const lookups = (name: string, help: string, read: () => { hits: number; misses: number }): void =>
      expose(metrics, { name, help, type: 'counter' }, () => [
        [{ result: 'hit' }, read().hits],
        [{ result: 'miss' }, read().misses],
      ]);
    lookups('feedmesh_inbox_reads_total', 'Reads of a home feed, by whether they found a valid inbox.', () => ({
      hits: this.inboxHits,
      misses: this.inboxMisses,
    }));
    lookups('feedmesh_post_cache_reads_total', "Posts looked for in the process's cache.", () => hydrator.cached.posts);
    const help = 'Home and ranked pages that were marked degraded.';
    expose(metrics, { name: 'feedmesh_degraded_reads_total', help, type: 'counter' }, () => this.degradedPages);
  }
}
