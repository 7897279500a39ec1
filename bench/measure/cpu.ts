import { setTimeout as sleep } from 'node:timers/promises';
import { cpuSecondsOf } from './process.ts';
import { sum } from './statistics.ts';

const QUIET_CORES = 0.15;
const QUIET_SAMPLE_MS = 250;

/** Process ids by name. One that is named `group:member` counts as `group`. */
export type Processes = Record<string, number>;

export interface Usage {
  operations: number;
  wallSeconds: number;
  /** By process name. */
  cpuSeconds: Record<string, number>;
}

/** `work` returns how many operations it did. */
export async function measure(processes: Processes, work: () => Promise<number>): Promise<Usage> {
  const before = Object.entries(processes).map(([name, pid]) => ({ name, pid, seconds: cpuSecondsOf(pid) }));
  const start = performance.now();
  const operations = await work();
  const wallSeconds = (performance.now() - start) / 1000;
  const cpuSeconds: Usage['cpuSeconds'] = {};
  for (const { name, pid, seconds } of before) {
    const [group = name] = name.split(':');
    cpuSeconds[group] = (cpuSeconds[group] ?? 0) + cpuSecondsOf(pid) - seconds;
  }
  return { operations, wallSeconds, cpuSeconds };
}

export function perSecond({ operations, wallSeconds }: Usage): number {
  return operations / wallSeconds;
}

/** Operations for each second of CPU that the named processes used together. */
export function perCpuSecond({ operations, cpuSeconds }: Usage, names: string[]): number {
  return operations / sum(names.map((name) => cpuSeconds[name] ?? Number.NaN));
}

export function microsecondsEach(usage: Usage, name: string): number {
  return 1e6 / perCpuSecond(usage, [name]);
}

/** Lets cache fills and compactions end, so that they are not charged to what is measured next. */
export async function waitUntilQuiet(processes: Processes, limitMs: number): Promise<void> {
  const end = performance.now() + limitMs;
  while (performance.now() < end) {
    const { cpuSeconds, wallSeconds } = await measure(processes, () => sleep(QUIET_SAMPLE_MS, 0));
    if (sum(Object.values(cpuSeconds)) / wallSeconds < QUIET_CORES) return;
  }
  // One sample is a pause, and not a wait that failed.
  if (limitMs <= QUIET_SAMPLE_MS) return;
  console.error(`The servers are still busy after ${limitMs / 1000} s; the next figures include that work.`);
}
