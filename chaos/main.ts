import { writeFile } from 'node:fs/promises';
import { Cleanups } from '../bench/setup/cleanups.ts';
import { parseOptions } from './options.ts';
import { formatReport } from './report.ts';
import { runFaults } from './run.ts';
import { hasPassed, type Result } from './trial.ts';

const options = parseOptions(process.argv);
const cleanups = new Cleanups();
const results: Result[] = [];
const interruption = new Promise<never>((_, reject) => {
  // `on`, because npm passes a terminal's signal on, and the second must not cut the clean-up short.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(signal));
});
try {
  await Promise.race([run(), interruption]);
} catch (error) {
  console.error('The run ended early:', error);
  process.exitCode = 1;
}
if (results.length > 0) console.log(formatReport(results, options.seed));
if (!results.every(hasPassed)) process.exitCode = 1;
await cleanups.run();
// An interrupted workload still has timers.
process.exit();

async function run(): Promise<void> {
  if (process.platform !== 'linux') throw new Error('it uses /proc and prlimit, so it needs Linux');
  for await (const result of runFaults(options, cleanups)) {
    results.push(result);
    if (options.json) await writeFile(options.json, `${JSON.stringify({ seed: options.seed, results }, null, 2)}\n`);
  }
}
