import type { Options } from '../../options.ts';
import type { Table } from '../../report/table.ts';
import { type Bench, setUp } from '../../setup/bench.ts';
import { buildRevision } from '../../setup/build-revision.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { NO_WARMING } from '../../setup/deployment.ts';
import { getWideSettings } from '../home/wide.ts';
import type { Scenario } from '../index.ts';
import { compareHome } from './home.ts';
import { compareImport } from './import.ts';
import type { BySide } from './sides.ts';
import { compareLike, comparePublish, compareWriteCost } from './writes.ts';

const COMPARISONS: Record<string, (benches: BySide<Bench>, cleanups: Cleanups) => Promise<Table[]>> = {
  import: compareImport,
  home: (benches) => compareHome(benches, 'home', NO_WARMING),
  'home-wide': (benches) => compareHome(benches, 'home-wide', getWideSettings(benches.current.dataset)),
  'write-cost': compareWriteCost,
  publish: comparePublish,
  like: compareLike,
};

/** The scenarios of `--baseline`. `revision` runs on the same stores and data, in a namespace of its own. */
export async function createComparisons(
  revision: string,
  options: Options,
  cleanups: Cleanups,
): Promise<Record<string, Scenario>> {
  if (options.keep || options.reuse) throw new Error('--baseline needs new namespaces; drop --keep and --reuse');
  const unsupported = options.only?.filter((name) => !(name in COMPARISONS)) ?? [];
  if (unsupported.length > 0)
    throw new Error(
      `--baseline has the scenarios ${Object.keys(COMPARISONS).join(', ')}, not ${unsupported.join(', ')}`,
    );
  const runtime = { ...options.runtime, buildRoot: buildRevision(revision) };
  const baseline = await setUp({ ...options, runtime }, cleanups);
  return Object.fromEntries(
    Object.entries(COMPARISONS).map(([name, compare]) => [
      name,
      (current: Bench, scenarioCleanups: Cleanups) => compare({ current, baseline }, scenarioCleanups),
    ]),
  );
}
