// Test projects: release
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { Cleanups } from '../bench/setup/cleanups.ts';
import { startChild } from '../scripts/child.ts';
import { projectRoot } from '../scripts/paths.ts';
import { scratchDirectory } from '../scripts/testing/scratch.ts';
import { SHORT_RUN } from './faults/index.ts';
import { runFaults } from './run.ts';

const TIMEOUT_MS = 300_000;

test('every guarantee holds through the faults of the short run', { timeout: TIMEOUT_MS }, async () => {
  const cleanups = new Cleanups();
  onTestFinished(() => cleanups.run());
  const plan = { faults: SHORT_RUN, seed: 1, isShort: true, borrowedCassandra: inject('stack').FEEDMESH_CASSANDRA };
  const outcomes = [];
  for await (const { fault, violations, unmet } of runFaults(plan, cleanups))
    outcomes.push({ fault, violations, unmet });
  expect(outcomes).toEqual(SHORT_RUN.map((fault) => ({ fault, violations: [], unmet: [] })));
});

test('a bug that is planted in the product fails the command', { timeout: TIMEOUT_MS }, async () => {
  const file = join(await scratchDirectory(), 'results.json');
  const main = join(projectRoot, 'dist', 'chaos', 'main.js');
  const command = await startChild(process.execPath, [main, '--short', '--only', 'planted-bug', '--json', file]);
  onTestFinished(command.kill);

  expect(await command.exited).toBe(1);
  expect(command.stdout()).toMatch(/FAILED planted-bug\n {2}missing, .* lacks a post/);
  const [{ violations, unmet }] = JSON.parse(await readFile(file, 'utf8')).results;
  expect(new Set(violations.map(({ kind }) => kind))).toEqual(new Set(['missing']));
  expect(unmet).toEqual([]);
});
