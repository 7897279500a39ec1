import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { ALL_NAMES, FULL_RUN, SHORT_RUN } from './faults/index.ts';
import type { Plan } from './run.ts';

export function parseOptions(argv: string[]): Plan & { json?: string } {
  const { seed, only, short, json } = new Command('npm run chaos --')
    .description('Breaks private servers under a mixed workload, and checks every reply against a naive model.')
    .option('--seed <n>', 'decides the users and their operations', parseSeed, 1)
    .option('--only <names>', `some of ${ALL_NAMES.join(', ')}; redis is all of redis.*, and so on`, parseNames)
    .option('--short', `no warm-up, a load that yields to a busy machine, and by default only ${SHORT_RUN.join(', ')}`)
    // npm runs scripts in the package's root, and keeps the caller's directory in INIT_CWD.
    .option('--json <file>', 'write the results to this file too', (file) => resolve(process.env.INIT_CWD ?? '.', file))
    .parse(argv)
    .opts<{ seed: number; only?: string[]; short?: true; json?: string }>();
  return { seed, json, isShort: short ?? false, faults: only ?? (short ? SHORT_RUN : FULL_RUN) };
}

function parseSeed(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Expected a whole number of at most 9 digits.');
  return Number(text);
}

function parseNames(text: string): string[] {
  return text.split(',').flatMap((given) => {
    const names = ALL_NAMES.filter((name) => `${name}.`.startsWith(`${given}.`));
    if (names.length === 0) throw new InvalidArgumentError(`Expected some of ${ALL_NAMES.join(', ')}.`);
    return names;
  });
}
