import { PEAK, WRITES } from '../../load/arrivals.ts';
import { runAtRate } from '../../load/drive.ts';
import { waitForDelivery } from '../../load/feed-calls.ts';
import { measure, perSecond, type Usage } from '../../measure/cpu.ts';
import { peakMegabytesOf, residentMegabytesOf } from '../../measure/process.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { cpuRows } from '../../report/rows.ts';
import { formatNumber, type Row, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { startPeer } from '../../setup/deployment.ts';
import { HomeRounds } from './rounds.ts';
import { loadLikes, warmHome } from './set-up.ts';
import { HomeTraffic } from './traffic.ts';

const MAX_MEGABYTES = 1000;
/** "Flat" leaves room for the collector's moods, and for caching the posts that arrive. */
const MAX_GROWTH_PERCENT = 10;
const SAMPLES_A_PERIOD = 20;
const SHARE_OF_SATURATION = 0.5;
const MAX_P99_MS = 25;

interface Period {
  usage: Usage;
  p99: number;
  /** Resident MB. */
  samples: { timeline: number; server: number }[];
}

/** The memory of a process with the Timeline role alone, over a long run of `home`. */
export async function soak(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const { soakPeriods, soakPeriodMs } = bench.sizes;
  const cluster = await bench.cluster();
  const peer = await startPeer(cluster, 'timeline', bench.runtime, cleanups);
  const processes = { timeline: peer.processes.server, ...cluster.processes };
  await warmHome(bench, peer.grpc);
  const traffic = new HomeTraffic(bench, 'memory', await loadLikes(bench), peer.grpc, cluster.grpc);
  await traffic.arrivals.publishFirstPosts();
  const drain = (): Promise<void> => waitForDelivery(cluster.grpc);
  const saturated = perSecond(await new HomeRounds(bench.sizes, { traffic, processes, drain }).saturate());
  const rate = Math.ceil(Math.min(saturated, PEAK.pages) * SHARE_OF_SATURATION);
  const { retrier } = traffic.arrivals;
  const read = (): Promise<unknown> => retrier.send(() => traffic.mix.read(true));

  const periods: Period[] = [];
  while (periods.length < soakPeriods) {
    const samples: Period['samples'] = [];
    const sample = async (): Promise<unknown> =>
      samples.push({
        timeline: residentMegabytesOf(processes.timeline),
        server: residentMegabytesOf(processes.server),
      });
    let times: number[] = [];
    const usage = await measure({ ...processes, 'load generator': process.pid }, async () => {
      [times] = await Promise.all([
        traffic.arrivals.amidWrites(soakPeriodMs, () => runAtRate(soakPeriodMs, rate, read)),
        runAtRate(soakPeriodMs, (1000 * SAMPLES_A_PERIOD) / soakPeriodMs, sample),
      ]);
      return times.length;
    });
    periods.push({ usage, samples, p99: percentile(times, 99) });
    progress(`Period ${periods.length} of ${soakPeriods}: ${formatNumber(medianOf(periods.slice(-1), 'timeline'))} MB`);
  }
  await drain();
  await traffic.checkWritesArrived();

  const third = soakPeriods / 3;
  const growthOf = (name: 'timeline' | 'server'): number =>
    100 * (medianOf(periods.slice(-third), name) / medianOf(periods.slice(0, third), name) - 1);
  const row = (label: string, feedmesh: number, most?: number): Row => ({
    label,
    figures: { feedmesh },
    target: most === undefined ? undefined : { column: 'feedmesh', bound: 'at most', value: most },
  });
  const load = `${(soakPeriods * soakPeriodMs) / 1000} s of ${formatNumber(rate)} pages/s, ${WRITES}`;
  return [
    {
      title: `${load}; a Timeline process serves the pages, and a server with all roles takes the writes`,
      rows: [
        row('peak resident MB: timeline', peakMegabytesOf(processes.timeline), MAX_MEGABYTES),
        row('% growth from the first third to the last: timeline', growthOf('timeline'), MAX_GROWTH_PERCENT),
        row('% growth from the first third to the last: server', growthOf('server')),
        row('p99 ms of the worst period', Math.max(...periods.map(({ p99 }) => p99)), MAX_P99_MS),
        row('calls shed, and sent again', retrier.refusals),
        row('bytes per reply', traffic.mix.replyBytes / traffic.mix.pages),
        ...cpuRows('page', { feedmesh: periods.map(({ usage }) => usage) }),
      ],
    },
    {
      title: `median resident memory in each period of ${soakPeriodMs / 1000} s`,
      rows: periods.map((period, index) => ({
        label: `period ${index + 1}`,
        figures: {
          'timeline MB': medianOf([period], 'timeline'),
          'server MB': medianOf([period], 'server'),
          'p99 ms': period.p99,
        },
      })),
    },
  ];
}

function medianOf(periods: Period[], name: 'timeline' | 'server'): number {
  return percentile(
    periods.flatMap(({ samples }) => samples.map((sample) => sample[name])),
    50,
  );
}
