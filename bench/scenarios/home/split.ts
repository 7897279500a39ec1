import type { ByDesign } from '../../measure/compare.ts';
import type { Usage } from '../../measure/cpu.ts';
import { cpuRows, perServingCpuSecond, ratioRow } from '../../report/rows.ts';
import type { Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { NO_WARMING } from '../../setup/deployment.ts';
import { startSplitCluster } from '../../setup/split-cluster.ts';
import { Contest, describeLoad, PER_PEAK_PAGES } from './contest.ts';
import { loadLikes, warmRedis } from './set-up.ts';
import { getWideSettings } from './wide.ts';

const TARGET_RATIO = 0.9;

/**
 * `home` and `home-wide` with each role in its own process, against one process with all roles. Two deployments on one
 * namespace would share its background work, so each alternates with the textbook in turn, and their ratios are compared.
 */
export async function runSplit(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  await loadLikes(bench);
  await warmRedis(bench);
  const tables: Table[] = [];
  for (const [name, settings] of Object.entries({ home: NO_WARMING, 'home-wide': getWideSettings(bench.dataset) })) {
    const singleContest = await Contest.start(bench, `${name}-single`, await bench.cluster(settings));
    const single = await singleContest.saturate('saturateInProportion');
    await bench.stopCluster();
    const splitContest = await Contest.start(
      bench,
      `${name}-split`,
      await startSplitCluster(bench, settings, cleanups),
    );
    const split = await splitContest.saturate('saturateInProportion');
    await cleanups.run();
    const ratios = { split: getRatiosToTextbook(split), single: getRatiosToTextbook(single) };
    tables.push({
      title: `${name}: ${describeLoad(bench, PER_PEAK_PAGES)}`,
      rows: [
        ratioRow("times the textbook's pages per CPU-second: servers + redis", ratios, Number, TARGET_RATIO),
        ...cpuRows('page', { split: split.feedmesh, single: single.feedmesh }),
        {
          label: 'writes shed, and sent again',
          figures: { split: splitContest.shedCount, single: singleContest.shedCount },
        },
      ],
    });
  }
  return tables;
}

function getRatiosToTextbook({ feedmesh, textbook }: ByDesign<Usage[]>): number[] {
  return feedmesh.map((usage, index) => perServingCpuSecond(usage) / perServingCpuSecond(textbook[index] as Usage));
}
