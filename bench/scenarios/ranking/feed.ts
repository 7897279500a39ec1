import { WRITES } from '../../load/arrivals.ts';
import { FirstPages } from '../../load/first-pages.ts';
import { alternate } from '../../measure/compare.ts';
import { perSecond } from '../../measure/cpu.ts';
import { figuresOf } from '../../measure/page-times.ts';
import { startRounds } from '../../measure/rounds.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { costRow, cpuRows, spreadRow } from '../../report/rows.ts';
import { formatNumber, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import { DEFAULTS } from '../../setup/deployment.ts';
import { loadHeat } from '../../setup/load-heat.ts';
import { CANDIDATES, countCandidates } from './candidates.ts';

const TARGET_PER_SECOND = 500;
/** Enough to keep the server busy. More would spend the ranking's budget in its queue. */
const CONCURRENCY = 12;
const CONDITIONS = ['reads alone', 'amid writes'] as const;
const WALKS = 20;

/** Warm ranked first pages: as many as the server gives, and then their latency at half of that. */
export async function runRankedFeed(bench: Bench): Promise<Table[]> {
  const { sizes } = bench;
  const readers = await loadHeat(bench);
  const cluster = await bench.cluster(DEFAULTS);
  const rounds = await startRounds(bench, cluster, 'ranked');
  const pages = new FirstPages(cluster.grpc, 'ranked', readers);
  progress(`Warming ${readers.length} readers`);
  await pages.warm();
  const candidateRows = await countCandidates(cluster.grpc, readers.slice(-WALKS));

  progress(`Measuring ${sizes.rounds} rounds`);
  const usages = await alternate(CONDITIONS, sizes.rounds, (condition) =>
    rounds.saturate(pages, CONCURRENCY, condition === 'amid writes'),
  );
  const rate = Math.max(1, Math.ceil(percentile(usages['amid writes'].map(perSecond), 50) / 2));
  progress(`Measuring latency at ${rate} pages/s`);
  const times = await rounds.atRate(sizes.roundMs, rate, () => pages.read());

  const load = `${formatNumber(readers.length)} readers, first pages over ${CANDIDATES} candidates, ${WRITES}`;
  return [
    {
      title: [
        `${load} or without them`,
        `${CONCURRENCY} calls at a time, and only pages that are not degraded count`,
        `median (range) of ${sizes.rounds} rounds of ${sizes.shortRoundMs / 1000} s`,
      ].join('; '),
      rows: [
        {
          ...spreadRow('pages/s', usages, perSecond),
          target: { column: 'amid writes', bound: 'at least', value: TARGET_PER_SECOND },
        },
        spreadRow('% degraded', usages, ({ degraded, operations }) => (100 * degraded) / (degraded + operations)),
        costRow(usages),
        ...cpuRows('page', usages),
      ],
    },
    { title: 'what a ranked feed holds', rows: candidateRows },
    { title: load, rows: [{ label: `at ${formatNumber(rate)} pages/s`, figures: figuresOf(times) }] },
  ];
}
