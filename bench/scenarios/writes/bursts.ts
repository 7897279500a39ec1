import { runAtRate, runFor } from '../../load/drive.ts';
import { waitForDelivery } from '../../load/feed-calls.ts';
import { measure, perSecond, type Usage } from '../../measure/cpu.ts';
import { percentile } from '../../measure/statistics.ts';
import { spreadRow } from '../../report/rows.ts';
import type { Row } from '../../report/table.ts';
import type { Site } from './site.ts';

export const CONCURRENCY = 64;

export type Write = () => Promise<unknown>;

export interface Workload {
  write: Write;
  /** Throws unless every acknowledged write can be read. */
  checkWrites(): Promise<void>;
}

/** Time and CPU run until the work that the writes left behind is done. */
export interface Burst extends Usage {
  acknowledgedPerSecond: number;
}

/** As many writes as the server acknowledges in a round. */
export async function burst({ grpc, sizes, processes, settle }: Site, write: Write): Promise<Burst> {
  await settle();
  let acknowledgedPerSecond = 0;
  const usage = await measure(processes, async () => {
    const acknowledged = await measure({}, () => runFor(sizes.roundMs, CONCURRENCY, write));
    acknowledgedPerSecond = perSecond(acknowledged);
    await waitForDelivery(grpc);
    return acknowledged.operations;
  });
  return { ...usage, acknowledgedPerSecond };
}

/** Each write's milliseconds from when it was due. */
export async function timeAtRate(site: Site, rate: number, durationMs: number, write: Write): Promise<number[]> {
  await site.settle();
  const latencies = await runAtRate(durationMs, rate, write);
  await waitForDelivery(site.grpc);
  return latencies;
}

export function latencyRows(rate: number, rounds: Record<string, number[][]>): Row[] {
  return [50, 99].map((percent) =>
    spreadRow(`p${percent} ms at ${rate}/s`, rounds, (latencies) => percentile(latencies, percent)),
  );
}

export function describeBursts({ sizes }: Site): string {
  return `${CONCURRENCY} calls at a time, median (range) of ${sizes.rounds} rounds of ${sizes.roundMs / 1000} s`;
}
