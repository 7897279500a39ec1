import { PEAK } from '../../load/arrivals.ts';
import { perSecond } from '../../measure/cpu.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { costRatioRow, cpuRows, spreadRow } from '../../report/rows.ts';
import { formatNumber, type Row, type Table, type Target } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import { Contest, describeLoad, medianRate, P99_TARGET, PER_PEAK_PAGES, wholeCostRow } from './contest.ts';
import { loadLikes, warmRedis } from './set-up.ts';

const TARGET_RATIO = 4;
const RATE_TARGET: Target = { column: 'feedmesh', bound: 'at least', value: PEAK.pages };
const ALL_STORES_TARGET_RATIO = 2.5;
const HALF_PEAK = PEAK.pages / 2;

/** Warm pages, with counts and viewer state, amid arriving posts and likes, beside the textbook design. */
export async function runHome(bench: Bench): Promise<Table[]> {
  await loadLikes(bench);
  await warmRedis(bench);
  const contest = await Contest.start(bench, 'home', await bench.cluster());
  const busy = await contest.saturate();
  const latencyRows = await contest.halfRateRows(busy);
  const atHalfPeak = await halfPeakRows(contest, medianRate(busy.feedmesh));
  const proportional = await contest.saturate('saturateInProportion');
  return [
    {
      title: describeLoad(bench),
      rows: [
        costRatioRow(busy),
        wholeCostRow(busy),
        { ...spreadRow('pages/s', busy, perSecond), target: RATE_TARGET },
        ...cpuRows('page', busy),
        ...latencyRows,
        ...atHalfPeak,
        ...contest.replyRows(),
      ],
    },
    {
      title: describeLoad(bench, PER_PEAK_PAGES),
      rows: [
        costRatioRow(proportional, TARGET_RATIO, ', scaled writes'),
        wholeCostRow(proportional, ALL_STORES_TARGET_RATIO),
        spreadRow('pages/s', proportional, perSecond),
        ...cpuRows('page', proportional),
      ],
    },
  ];
}

/** A server that saturates below this rate cannot be timed at it, and so misses the target. */
async function halfPeakRows({ rounds, latencyRounds }: Contest, saturatedRate: number): Promise<Row[]> {
  const times: number[][] = [];
  if (saturatedRate > HALF_PEAK) {
    progress(`Measuring latency at ${HALF_PEAK} pages/s`);
    while (times.length < latencyRounds) times.push(await rounds.feedmesh.atRate(HALF_PEAK));
  }
  const row = (percent: number): Row => ({
    label: `p${percent} ms at ${formatNumber(HALF_PEAK)} pages/s`,
    figures: { feedmesh: times.length > 0 ? percentile(times.flat(), percent) : Number.NaN },
  });
  return [row(50), { ...row(99), target: P99_TARGET }];
}
