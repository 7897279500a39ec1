import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { findRuntime, type ServerRuntime, THIS_NODE } from './setup/runtime.ts';

const QUICK_SCALE = 0.02;

export interface Options {
  graph?: string;
  only?: string[];
  quick: boolean;
  json?: string;
  chart?: string;
  from?: string[];
  runtime: ServerRuntime;
  seed: number;
  scale: number;
  keep: boolean;
  reuse?: string;
  baseline?: string;
  profile: boolean;
}

export function parseOptions(argv: string[], scenarioNames: string[]): Options {
  const parseNames = (text: string): string[] => {
    const named = text.split(',').map((given) => scenarioNames.filter((name) => `${name}.`.startsWith(`${given}.`)));
    const areKnown = named.every((names) => names.length > 0);
    return accept(named.flat(), areKnown, `some of ${scenarioNames.join(',')}`);
  };
  const given = new Command('npm run bench --')
    .description('Measures Feedmesh on real Cassandra, Redis and NATS, beside the textbook design.')
    .option('--graph <file>', 'an edge list without a header row (default: a generated graph)', parsePath)
    .option('--only <names>', `some of ${scenarioNames.join(',')}; ranking or gateway is all its parts`, parseNames)
    .option('--quick', `fewer and shorter rounds, at scale ${QUICK_SCALE} unless one is given`, false)
    .option('--json <file>', 'write the figures to this file too', parsePath)
    .option('--chart <file>', 'draw the figures that have a target, as SVG', parsePath)
    .option(
      '--from <files>',
      'measure nothing, and draw the chart from these --json files, with commas between',
      parsePaths,
    )
    .option('--runtime <runtime>', 'what runs the servers of both designs: deno, or the path of a Node', parseRuntime)
    .option('--seed <n>', 'decides the generated graph, the posts and the readers', parseSeed, 1)
    .option('--scale <factor>', 'multiplies the numbers of generated accounts, posts and readers', parseScale)
    .option('--keep', 'leave the loaded namespace in place, for --reuse', false)
    .option('--reuse <namespace>', 'skip loading, and keep the namespace; earlier runs add to its posts', parseKept)
    .option('--baseline <revision>', 'compare the working tree with this git revision, in alternating rounds')
    .option('--profile', 'run the cluster server with --cpu-prof', false)
    .parse(argv)
    .opts<Omit<Options, 'scale' | 'runtime'> & Partial<Options>>();
  return { ...given, runtime: given.runtime ?? THIS_NODE, scale: given.scale ?? (given.quick ? QUICK_SCALE : 1) };
}

function accept<T>(value: T, isValid: boolean, expected: string): T {
  if (!isValid) throw new InvalidArgumentError(`Expected ${expected}.`);
  return value;
}

/** npm runs scripts in the package's root, and keeps the caller's directory in INIT_CWD. */
function parsePath(text: string): string {
  return resolve(process.env.INIT_CWD ?? '.', text);
}

function parsePaths(text: string): string[] {
  return text.split(',').map(parsePath);
}

function parseRuntime(text: string): ServerRuntime {
  const runtime = findRuntime(text === 'deno' ? text : parsePath(text));
  return accept(runtime as ServerRuntime, runtime !== undefined, 'deno, or the path of a Node executable');
}

function parseSeed(text: string): number {
  return accept(Number(text), /^\d{1,9}$/.test(text), 'a whole number of at most 9 digits');
}

function parseScale(text: string): number {
  return accept(Number(text), Number(text) >= 0.005 && Number(text) <= 10, 'a number from 0.005 to 10');
}

/** The benchmark writes to the namespace, so it takes none but its own. */
function parseKept(text: string): string {
  return accept(text, /^bench_[a-z0-9]+$/.test(text), 'a namespace that --keep printed');
}
