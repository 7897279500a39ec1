import { deleteKeys } from '../../load/delete-keys.ts';
import { FirstPages } from '../../load/first-pages.ts';
import { figuresOf, timeInTurn } from '../../measure/page-times.ts';
import { progress } from '../../report/progress.ts';
import type { Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import { DEFAULTS } from '../../setup/deployment.ts';
import { loadHeat } from '../../setup/load-heat.ts';

/** A reader's first ranked page, on a server that has served others, but has no inbox or signals for this one. */
export async function runColdRanked(bench: Bench): Promise<Table[]> {
  const readers = await loadHeat(bench);
  const count = Math.ceil(bench.sizes.fewReaders / 2);
  const { grpc } = await bench.cluster(DEFAULTS);
  // Earlier scenarios and runs may have warmed anyone.
  await deleteKeys(bench.stores.redis, bench.stores.namespace);
  progress(`Warming ${count} readers, and timing the first reads of as many others`);
  await new FirstPages(grpc, 'ranked', readers.slice(-count)).warm();
  const pages = new FirstPages(grpc, 'ranked', readers.slice(0, count));
  const first = await timeInTurn(count, () => pages.read());
  const second = await timeInTurn(count, () => pages.read());
  return [
    {
      title: 'ranked first pages of readers who have nothing in Redis, one at a time',
      rows: [
        { label: 'first read', figures: figuresOf(first) },
        { label: 'second read', figures: figuresOf(second) },
      ],
    },
  ];
}
