import { PEAK } from '../../load/arrivals.ts';
import { waitUntil } from '../../load/drive.ts';
import { waitForDelivery } from '../../load/feed-calls.ts';
import { alternate } from '../../measure/compare.ts';
import { measure, perCpuSecond, perSecond, type Usage } from '../../measure/cpu.ts';
import { progress } from '../../report/progress.ts';
import { cpuRows, ratioRow } from '../../report/rows.ts';
import { formatNumber, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { burst, CONCURRENCY, type Workload } from '../writes/bursts.ts';
import { createLikeWorkload } from '../writes/like/workload.ts';
import { createPublishWorkload } from '../writes/publish.ts';
import { openSite, type Site } from '../writes/site.ts';
import { WriteTraffic } from '../writes/write-cost/traffic.ts';
import { type BySide, runOnEachSide, SIDES } from './sides.ts';

const MIN_RATIOS = { cost: 3, posts: 2, likes: 3 };
const FOLLOWERS_PER_AUTHOR = 200;
const MEASURED_PROCESSES = ['server', 'cassandra', 'redis', 'nats'];

/** One side of a comparison. */
interface Contender {
  site: Site;
  runRound(): Promise<Usage>;
  checkWrites(): Promise<void>;
}

/** The total CPU time of the design's write rates. */
export async function compareWriteCost(benches: BySide<Bench>, cleanups: Cleanups): Promise<Table[]> {
  const contenders = await runOnEachSide(benches, async (bench): Promise<Contender> => {
    const site = await openSite(bench, 'write-cost');
    const { costRoundMs, comparisonPopulation } = site.sizes;
    const population = { ...comparisonPopulation, followersPerAuthor: FOLLOWERS_PER_AUTHOR };
    const traffic = new WriteTraffic(site, bench.random('write-cost'), population);
    await traffic.setUp();
    const runTraffic = async (): Promise<number> => {
      await Promise.all([traffic.runPosts(costRoundMs), traffic.runLikes(costRoundMs)]);
      await waitForDelivery(site.grpc);
      return costRoundMs / 1000;
    };
    return { site, runRound: () => measure(site.processes, runTraffic), checkWrites: () => traffic.checkWrites() };
  });
  const rounds = await runRounds(contenders, cleanups);
  const label = 'seconds of traffic per CPU-second: server, Cassandra, Redis, NATS';
  return [
    {
      title: [
        `${PEAK.posts} posts/s to ${FOLLOWERS_PER_AUTHOR} followers and ${PEAK.likes} likes/s, until delivered and counted`,
        describeRounds(rounds, contenders.current.site.sizes.costRoundMs),
      ].join('; '),
      rows: [
        ratioRow(label, rounds, (usage) => perCpuSecond(usage, MEASURED_PROCESSES), MIN_RATIOS.cost),
        ...cpuRows('second of traffic', rounds),
      ],
    },
  ];
}

export function comparePublish(benches: BySide<Bench>, cleanups: Cleanups): Promise<Table[]> {
  return compareThroughput(benches, cleanups, 'post', createPublishWorkload);
}

export function compareLike(benches: BySide<Bench>, cleanups: Cleanups): Promise<Table[]> {
  return compareThroughput(benches, cleanups, 'like', (site) => createLikeWorkload(site, site.sizes.spreadPosts));
}

async function compareThroughput(
  benches: BySide<Bench>,
  cleanups: Cleanups,
  operation: 'post' | 'like',
  createWorkload: (site: Site) => Workload | Promise<Workload>,
): Promise<Table[]> {
  const contenders = await runOnEachSide(benches, async (bench): Promise<Contender> => {
    const site = await openSite(bench, operation);
    const { write, checkWrites } = await createWorkload(site);
    await waitForDelivery(site.grpc);
    return { site, runRound: () => burst(site, write), checkWrites };
  });
  const rounds = await runRounds(contenders, cleanups);
  return [
    {
      title: `${CONCURRENCY} calls at a time; ${describeRounds(rounds, contenders.current.site.sizes.roundMs)}`,
      rows: [
        ratioRow(`${operation}s/s, background work included`, rounds, perSecond, MIN_RATIOS[`${operation}s`]),
        ...cpuRows(operation, rounds),
      ],
    },
  ];
}

/** An idle server still polls the stores, so each side's server is stopped with SIGSTOP during the other's rounds. */
async function runRounds(contenders: BySide<Contender>, cleanups: Cleanups): Promise<BySide<Usage[]>> {
  const signalServer = (side: keyof typeof contenders, signal: NodeJS.Signals): void => {
    process.kill(contenders[side].site.processes.server as number, signal);
  };
  const resumeServers = (): void => {
    for (const side of SIDES) signalServer(side, 'SIGCONT');
  };
  cleanups.add(resumeServers);
  const runRound = async (side: keyof typeof contenders): Promise<Usage> => {
    for (const other of SIDES) signalServer(other, other === side ? 'SIGCONT' : 'SIGSTOP');
    const { site } = contenders[side];
    // The timers that expired while the server was stopped are not part of the round.
    await waitUntilDrained(site);
    await site.settle();
    return contenders[side].runRound();
  };
  const { comparisonWarmUpRoundCount, comparisonRoundCount } = contenders.current.site.sizes;
  progress(`Measuring ${comparisonRoundCount} rounds of each`);
  await alternate(SIDES, comparisonWarmUpRoundCount, runRound);
  const rounds = await alternate(SIDES, comparisonRoundCount, runRound);
  resumeServers();
  for (const { site, checkWrites } of Object.values(contenders)) {
    await waitUntilDrained(site);
    await checkWrites();
  }
  return rounds;
}

/** Retries, because a request that was in flight at SIGSTOP times out at SIGCONT and may open a circuit breaker. */
function waitUntilDrained({ grpc }: Site): Promise<void> {
  return waitUntil('WaitForDelivery to succeed after SIGCONT', () =>
    waitForDelivery(grpc).then(
      () => true,
      () => false,
    ),
  );
}

function describeRounds(rounds: BySide<Usage[]>, roundMs: number): string {
  return `median (range) of ${rounds.current.length} rounds of ${formatNumber(roundMs / 1000)} s`;
}
