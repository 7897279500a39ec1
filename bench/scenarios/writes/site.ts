import pWaitFor from 'p-wait-for';
import { readCounter } from '../../measure/counter.ts';
import { type Processes, waitUntilQuiet } from '../../measure/cpu.ts';
import type { Bench } from '../../setup/bench.ts';
import { type Deployment, NO_WARMING } from '../../setup/deployment.ts';
import { type WriteSizes, writeSizesOf } from './sizes.ts';

const BLOCK_POLL = { interval: 20, timeout: { milliseconds: 60_000, message: 'fan-out wrote too few blocks' } };

/** The cluster as the write scenarios use it. Each brings its own accounts, so none needs the dataset. */
export interface Site {
  grpc: Deployment['grpc'];
  sizes: WriteSizes;
  /** The load generator too. */
  processes: Processes;
  /** Ids that nothing else has, which sort as they are listed. */
  idsOf(role: string, count: number): string[];
  newId(role: string): string;
  settle(): Promise<void>;
  /** The number of timeline blocks that fan-out has written since the server started. */
  countBlocks(): Promise<number>;
  waitForBlocks(blockCount: number): Promise<void>;
}

export async function openSite(bench: Bench, scenario: string): Promise<Site> {
  const sizes = writeSizesOf(bench.sizes);
  const cluster = await bench.cluster({
    ...NO_WARMING,
    FEEDMESH_PULL_THRESHOLD: String(sizes.pushedFollowers),
  });
  const { grpc, processes } = cluster;
  const countBlocks = (): Promise<number> => readCounter(cluster, 'feedmesh_fanout_writes_total{tier="block"}');
  let made = 0;
  const newId = (role: string): string => `${bench.runId}-${scenario}-${role}-${String(made++).padStart(8, '0')}`;
  return {
    grpc,
    sizes,
    processes: { ...processes, 'load generator': process.pid },
    newId,
    idsOf: (role, count) => Array.from({ length: count }, () => newId(role)),
    countBlocks,
    waitForBlocks: (blockCount) => pWaitFor(async () => (await countBlocks()) >= blockCount, BLOCK_POLL),
    async settle() {
      if (sizes.quietLimitMs > 0) await waitUntilQuiet(processes, sizes.quietLimitMs);
    },
  };
}
