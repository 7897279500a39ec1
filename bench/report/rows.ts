import { microsecondsEach, perCpuSecond, perSecond, type Usage } from '../measure/cpu.ts';
import { percentile, spreadOf } from '../measure/statistics.ts';
import type { Row } from './table.ts';

const COST_LABEL = 'pages per CPU-second: server + redis';

/** Each side's median and range over the rounds. */
export function spreadRow<T>(label: string, rounds: Record<string, T[]>, figureOf: (round: T) => number): Row {
  const spreads = Object.entries(rounds).map(([side, its]) => [side, spreadOf(its.map(figureOf))]);
  return { label, figures: Object.fromEntries(spreads) };
}

/** Adds the first side's ratio to the second, taken within each round so that both met the same conditions. */
export function ratioRow<T>(
  label: string,
  rounds: Record<string, T[]>,
  figureOf: (round: T) => number,
  goal?: number,
): Row {
  const [first, second] = Object.values(rounds) as [T[], T[]];
  const ratios = first.map((round, index) => figureOf(round) / figureOf(second[index] as T));
  return {
    label,
    figures: { ...spreadRow(label, rounds, figureOf).figures, ratio: spreadOf(ratios) },
    target: goal === undefined ? undefined : { column: 'ratio', bound: 'at least', value: goal },
  };
}

/** The cost by which reads are compared. Cassandra's and NATS's time is reported beside it. */
export function perServingCpuSecond(usage: Usage): number {
  return perCpuSecond(usage, ['server', 'redis']);
}

export function costRow(rounds: Record<string, Usage[]>): Row {
  return spreadRow(COST_LABEL, rounds, perServingCpuSecond);
}

export function costRatioRow(rounds: Record<string, Usage[]>, goal?: number, suffix = ''): Row {
  return ratioRow(COST_LABEL + suffix, rounds, perServingCpuSecond, goal);
}

/** One row for each process, with its median CPU time for one operation. */
export function cpuRows(operation: string, roundsByColumn: Record<string, Usage[]>): Row[] {
  const columns = Object.entries(roundsByColumn);
  const names = Object.keys(columns[0]?.[1][0]?.cpuSeconds ?? {});
  return names.map((name) => {
    const medianOf = (rounds: Usage[]): number =>
      percentile(
        rounds.map((usage) => microsecondsEach(usage, name)),
        50,
      );
    const figures = Object.fromEntries(columns.map(([column, rounds]) => [column, medianOf(rounds)]));
    return { label: `CPU µs per ${operation}: ${name}`, figures };
  });
}

/** Two ways to read pages: their rates against one goal, and what a page costs each process. */
export function pageRateRows(rounds: Record<string, Usage[]>, goal: number): Row[] {
  return [ratioRow('pages/s', rounds, perSecond, goal), costRatioRow(rounds, goal), ...cpuRows('page', rounds)];
}
