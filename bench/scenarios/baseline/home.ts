import { waitForDelivery } from '../../load/feed-calls.ts';
import { alternate } from '../../measure/compare.ts';
import { progress } from '../../report/progress.ts';
import { costRatioRow, cpuRows } from '../../report/rows.ts';
import type { Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Settings } from '../../setup/deployment.ts';
import { describeLoad, PER_PEAK_PAGES } from '../home/contest.ts';
import { HomeRounds } from '../home/rounds.ts';
import { loadLikes, warmRedis } from '../home/set-up.ts';
import { HomeTraffic } from '../home/traffic.ts';
import { type BySide, runOnEachSide, SIDES } from './sides.ts';

/** A page may cost at most 5% more than the baseline's. */
const MIN_RATIO = 1 / 1.05;
/** The share of the rounds that is run beforehand and not counted, while the servers compile their code. */
const WARM_UP_SHARE = 0.25;
/** Between rounds. Waiting for Cassandra to be idle would move the rounds of a pair apart, and its CPU is not compared. */
const PAUSE_MS = 250;

/** The traffic of `home` on both builds, with writes in proportion to pages. `name` goes into the posts' ids. */
export async function compareHome(benches: BySide<Bench>, name: string, settings: Settings): Promise<Table[]> {
  const { comparisonRounds, comparisonRoundMs } = benches.current.sizes;
  const sizes = {
    ...benches.current.sizes,
    homeRounds: comparisonRounds,
    homeRoundMs: comparisonRoundMs,
    settleLimitMs: PAUSE_MS,
  };
  const rounds = await runOnEachSide(benches, async (bench) => {
    const likers = await loadLikes(bench);
    await warmRedis(bench);
    const { grpc, processes } = await bench.cluster(settings);
    const traffic = new HomeTraffic(bench, name, likers, grpc);
    await traffic.arrivals.publishFirstPosts();
    return new HomeRounds(sizes, { traffic, processes, drain: () => waitForDelivery(grpc) });
  });
  progress(`Measuring ${comparisonRounds} rounds of each`);
  await alternate(SIDES, Math.ceil(WARM_UP_SHARE * comparisonRounds), (side) => rounds[side].saturateInProportion());
  const usage = await alternate(SIDES, comparisonRounds, (side) => rounds[side].saturateInProportion());
  return [
    {
      title: describeLoad({ ...benches.current, sizes }, PER_PEAK_PAGES),
      rows: [costRatioRow(usage, MIN_RATIO), ...cpuRows('page', usage)],
    },
  ];
}
