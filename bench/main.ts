import { readFile, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { type Options, parseOptions } from './options.ts';
import { drawChart } from './report/chart.ts';
import { describeConditions } from './report/conditions.ts';
import { progress } from './report/progress.ts';
import { formatTable, type Table } from './report/table.ts';
import { createComparisons } from './scenarios/baseline/index.ts';
import { NEEDS_NEW_NAMESPACE, NEVER_QUICK, scenarios } from './scenarios/index.ts';
import { setUp } from './setup/bench.ts';
import { Cleanups } from './setup/cleanups.ts';

const sharedCleanups = new Cleanups();
const scenarioCleanups = new Cleanups();
const interruptions = (['SIGINT', 'SIGTERM'] as const).map(
  (signal) =>
    new Promise<void>((resolve) =>
      // `on`, because npm passes a terminal's signal on, and the second must not cut the clean-up short.
      process.on(signal, () => {
        process.exitCode = 128 + constants.signals[signal];
        resolve();
      }),
    ),
);
try {
  await Promise.race([run(parseOptions(process.argv, Object.keys(scenarios))), ...interruptions]);
} catch (error) {
  console.error('The benchmark failed:', error);
  process.exitCode = 1;
}
await scenarioCleanups.run();
await sharedCleanups.run();
// An interrupted scenario may still have timers.
process.exit();

async function run(options: Options): Promise<void> {
  if (options.from) return redraw(options.from, options.chart);
  if (options.profile && options.runtime.runtime === 'deno') throw new Error('--profile needs Node');
  if (process.platform !== 'linux') throw new Error('it reads CPU time and memory from /proc, so it needs Linux');
  const conflicts = options.reuse ? NEEDS_NEW_NAMESPACE.filter((name) => options.only?.includes(name)) : [];
  if (conflicts.length > 0) throw new Error(`${conflicts.join(', ')} must have a new namespace; drop --reuse`);
  const leftOut = [...(options.reuse ? NEEDS_NEW_NAMESPACE : []), ...(options.quick ? NEVER_QUICK : [])];
  const isChosen = (name: string): boolean => options.only?.includes(name) ?? !leftOut.includes(name);

  const available = options.baseline ? await createComparisons(options.baseline, options, sharedCleanups) : scenarios;
  const bench = await setUp(options, sharedCleanups);
  const conditions = await describeConditions(bench, options);
  for (const [name, text] of Object.entries(conditions)) console.log(`${name.padEnd(9)} ${text}`);

  const results: Record<string, Table[]> = {};
  for (const [name, scenario] of Object.entries(available).filter(([name]) => isChosen(name))) {
    progress(`Scenario ${name}`);
    const tables = await scenario(bench, scenarioCleanups);
    await scenarioCleanups.run();
    results[name] = tables;
    for (const table of tables) console.log(`\n${name}: ${formatTable(table)}`);
    if (options.json) await writeFile(options.json, `${JSON.stringify({ conditions, results }, null, 2)}\n`);
    if (options.chart) await writeFile(options.chart, drawChart(results));
  }
}

/** Where files have the same scenario, the last one counts. */
async function redraw(jsonFiles: string[], chartFile: string | undefined): Promise<void> {
  if (!chartFile) throw new Error('--from needs --chart');
  const results: Record<string, Table[]> = {};
  for (const file of jsonFiles) {
    const saved = JSON.parse(await readFile(file, 'utf8'));
    if (!saved?.results) throw new Error(`${file} was not written by --json`);
    Object.assign(results, saved.results);
  }
  await writeFile(chartFile, drawChart(results));
}
