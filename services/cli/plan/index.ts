import { Command } from 'commander';
import { flagOf } from '../../platform/config.ts';
import { ESTIMATED, MEASURED } from './costs.ts';
import type { Plan } from './sizing.ts';
import { planFor } from './sizing.ts';
import { formatQuantity, INPUTS, readWorkload } from './workload.ts';

type Row = [label: string, figure: string];

const PREFIXES = ['', 'k', 'M', 'G', 'T', 'P'];
const CAUTION = `Figures have two digits, as the measurements vary by half. They come from warm readers on a small machine:
load-test before you buy. Formulas, and what they leave out: docs/scaling.md`;

/** `feedmesh plan`. It reads no variable and calls no server, so the same flags always give the same plan. */
export function createPlanCommand(): Command {
  const command = new Command('plan').description('size a cluster for a workload, from measured costs');
  for (const [name, { help, fallback }] of Object.entries(INPUTS)) {
    command.option(`${flagOf(name)} <number>`, fallback === undefined ? help : `${help} (default ${fallback})`);
  }
  return command
    .option('--json', 'Print unrounded figures, and the costs behind them, as JSON.')
    .addHelpText('after', '\nExample:\n  feedmesh plan --daily-users 5M --posts 600,000 --max-followers 10M')
    .action((flags: Record<string, unknown>) => {
      const plan = planFor(readWorkload(flags));
      const costs = { measured: MEASURED, estimated: ESTIMATED };
      console.log(flags.json ? JSON.stringify({ ...plan, costs }, null, 2) : planText(plan));
    });
}

const rounded = (value: number): number => Number(value.toPrecision(2));
const about = (value: number): string => formatQuantity(rounded(value));

function scaled(exact: number, unit: string): string {
  const value = rounded(exact);
  const step = Math.max(0, Math.min(PREFIXES.length - 1, Math.floor(Math.log10(value) / 3)));
  return `${about(value / 1000 ** step)} ${PREFIXES[step]}${unit}`;
}

function sectionsOf(plan: Plan): Record<string, Row[]> {
  const { workload, peakPerSecond, readAmplification, threshold, estimates } = plan;
  const fate = workload.maxFollowers > threshold.followers ? 'pulled; a push would take' : 'pushed in';
  return {
    Workload: Object.entries(workload).map(([name, value]) => [flagOf(name), formatQuantity(value)]),
    'At the peak': Object.entries(peakPerSecond).map(([name, rate]) => [`${name}/s`, about(rate)]),
    'Read amplification': [
      ['items loaded/s', about(readAmplification.itemsPerSecond)],
      ['lists merged for a page', formatQuantity(readAmplification.listsPerPage)],
      ['the same without inboxes', formatQuantity(readAmplification.listsPerPageByPull)],
      ['outboxes/s without inboxes', about(readAmplification.outboxesPerSecondByPull)],
    ],
    'Suggested threshold': [
      ['FEEDMESH_PULL_THRESHOLD', String(threshold.followers)],
      ['the biggest account', `${fate} ${about(threshold.biggestPushSeconds)} s`],
    ],
    'Replicas in a cluster, of one core each': Object.entries(plan.replicas).map(([role, count]) => [
      role,
      formatQuantity(count),
    ]),
    'Redis memory, one copy': [
      ['inboxes', scaled(plan.inboxBytes, 'B')],
      ['cached posts (estimate)', scaled(estimates.cachedPostBytes, 'B')],
      ['cached follows (estimate)', scaled(estimates.cachedFollowBytes, 'B')],
      ['together (estimate)', scaled(estimates.redisBytes, 'B')],
    ],
    Bandwidth: [['pages at the peak (estimate)', scaled(8 * estimates.replyBytesPerSecond, 'bit/s')]],
    'Cassandra, all copies, uncompressed': [
      ['growth a day (estimate)', scaled(estimates.cassandraBytesPerDay, 'B')],
      ['rows that expire (estimate)', scaled(estimates.cassandraExpiringBytes, 'B')],
      ['follows (estimate)', scaled(estimates.cassandraGraphBytes, 'B')],
      ['all after a year (estimate)', scaled(estimates.cassandraBytesAfterYear, 'B')],
    ],
  };
}

export function planText(plan: Plan): string {
  const sections = Object.entries(sectionsOf(plan)).map(([title, rows]) =>
    [title, ...rows.map(([label, figure]) => `  ${label.padEnd(30)}${figure}`)].join('\n'),
  );
  return [...sections, CAUTION].join('\n\n');
}
