import { runAtRate } from '../load/drive.ts';
import type { Row } from '../report/table.ts';
import { percentile } from './statistics.ts';

/** Reads a page, and returns whether it was degraded. */
type ReadPage = () => Promise<boolean>;

export type PageTimes = { ms: number; isDegraded: boolean }[];

export async function timeAtRate(durationMs: number, perSecond: number, read: ReadPage): Promise<PageTimes> {
  // `runAtRate` returns the latencies in order of completion.
  const degradedFlags: boolean[] = [];
  const latencies = await runAtRate(durationMs, perSecond, async () => degradedFlags.push(await read()));
  return latencies.map((ms, index) => ({ ms, isDegraded: degradedFlags[index] as boolean }));
}

/** One at a time, so that no read waits for another. */
export async function timeInTurn(count: number, read: ReadPage): Promise<PageTimes> {
  const times: PageTimes = [];
  while (times.length < count) {
    const start = performance.now();
    const isDegraded = await read();
    times.push({ ms: performance.now() - start, isDegraded });
  }
  return times;
}

/** Unless `expectsDegraded`, a degraded page counts as never answered, so that giving up early meets no latency goal. */
export function figuresOf(times: PageTimes, expectsDegraded = false): Row['figures'] {
  const latencies = times.map(({ ms, isDegraded }) => (isDegraded && !expectsDegraded ? Infinity : ms));
  return {
    pages: times.length,
    'p50 ms': percentile(latencies, 50),
    'p99 ms': percentile(latencies, 99),
    '% degraded': (100 * times.filter(({ isDegraded }) => isDegraded).length) / times.length,
  };
}
