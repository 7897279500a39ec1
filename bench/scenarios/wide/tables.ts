import { percentile } from '../../measure/statistics.ts';
import type { Row, Table } from '../../report/table.ts';
import type { TransportName } from './transports.ts';

export const GROWTH = 10;
const MAX_PAGE_MS = 10;
/** Smaller rises are within the noise of a median. */
const NOTABLE = { factor: 1.5, ms: 0.5 };

export interface Sample {
  label: string;
  isPage: boolean;
  transport: TransportName;
  isLarge: boolean;
  ms: number;
  bytes: number;
}

/** All the figures, and then the calls that need fixing or explaining. */
export function tablesOf(deployment: string, conditions: string, samples: Sample[]): Table[] {
  const calls = [...Map.groupBy(samples, ({ label }) => label)];
  const flagged = (label: string, rows: Row[]): Row[] => [
    { label, figures: { calls: rows.length }, target: { column: 'calls', bound: 'at most', value: 0 } },
    ...rows,
  ];
  return [
    {
      title: `${deployment}; median ms and bytes of ${conditions}, and with ${GROWTH} times as many`,
      rows: calls.map(([label, own]) => ({ label, figures: figuresOf(own) })),
    },
    {
      title: `${deployment}; calls to look at`,
      rows: [
        ...flagged('cost grows faster than the result', calls.flatMap(growthRow)),
        ...flagged(`page reads over ${MAX_PAGE_MS} ms, on their slowest transport`, calls.flatMap(slowPageRow)),
      ],
    },
  ];
}

function medianOf(samples: Sample[], figure: 'ms' | 'bytes', isLarge: boolean): number {
  return percentile(
    samples.filter((sample) => sample.isLarge === isLarge).map((sample) => sample[figure]),
    50,
  );
}

function byTransport(samples: Sample[]): [TransportName, Sample[]][] {
  return [...Map.groupBy(samples, ({ transport }) => transport)];
}

function figuresOf(samples: Sample[]): Row['figures'] {
  const columns = (figure: 'ms' | 'bytes', isLarge: boolean, suffix: string): [string, number][] =>
    byTransport(samples).map(([transport, own]) => [transport + suffix, medianOf(own, figure, isLarge)]);
  return Object.fromEntries([
    ...columns('ms', false, ''),
    ...columns('ms', true, ` ×${GROWTH}`),
    ...columns('bytes', false, ' B'),
    ...columns('bytes', true, ` ×${GROWTH} B`).slice(0, 1),
  ]);
}

/** The transports' samples are pooled, as they run the same handler. */
function growthRow([label, samples]: [string, Sample[]]): Row[] {
  const [usual, large] = [medianOf(samples, 'ms', false), medianOf(samples, 'ms', true)];
  const resultGrowth = Math.max(1, medianOf(samples, 'bytes', true) / (medianOf(samples, 'bytes', false) || 1));
  const isNotable = large > usual * resultGrowth * NOTABLE.factor && large > usual + NOTABLE.ms;
  return isNotable ? [flagRow(label, usual, large)] : [];
}

function slowPageRow([label, samples]: [string, Sample[]]): Row[] {
  const slowest = (isLarge: boolean): number =>
    Math.max(...byTransport(samples).map(([, own]) => medianOf(own, 'ms', isLarge)));
  const [usual, large] = [slowest(false), slowest(true)];
  return samples[0]?.isPage && Math.max(usual, large) > MAX_PAGE_MS ? [flagRow(label, usual, large)] : [];
}

function flagRow(label: string, usual: number, large: number): Row {
  return { label: `  ${label}`, figures: { ms: usual, [`ms ×${GROWTH}`]: large } };
}
