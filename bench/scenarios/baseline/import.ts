import { ratioRow } from '../../report/rows.ts';
import type { Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { LoadCosts } from '../../setup/load-dataset.ts';
import { type BySide, runOnEachSide } from './sides.ts';

export async function compareImport(benches: BySide<Bench>): Promise<Table[]> {
  const { current, baseline } = await runOnEachSide(benches, async (bench) => [(await bench.load()) as LoadCosts]);
  const rows = (['follows', 'posts'] as const).map((kind) =>
    ratioRow(`${kind}/s`, { current, baseline }, (costs) => costs[kind].rows / costs[kind].seconds),
  );
  return [{ title: 'one import each, the working tree first', rows }];
}
