// Test projects: release
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { promtoolProgram } from '../../scripts/stack/monitoring-programs.ts';
import { ensureProgram } from '../../scripts/stack/program.ts';
import { run } from '../../scripts/stack/run.ts';

const folder = import.meta.dirname;
const namesIn = (file, pattern) => readFileSync(join(folder, file), 'utf8').match(pattern).sort();

test('promtool accepts the rules, and each alert fires just past its threshold and not short of it', async () => {
  const promtool = await ensureProgram(promtoolProgram);
  const alerts = namesIn('alerts.yaml', /(?<=- alert: )\w+/g);
  expect(await run(promtool, ['check', 'rules', 'alerts.yaml'], folder)).toContain(`SUCCESS: ${alerts.length} rules`);
  expect(await run(promtool, ['test', 'rules', 'alerts.test.yaml'], folder)).toContain('SUCCESS');
  expect(namesIn('alerts.test.yaml', /(?<=alertname=")\w+/g)).toEqual(alerts);
  expect(namesIn('../../docs/monitoring.md', /(?<=^\| `)Feedmesh\w+/gm)).toEqual(alerts);
}, 180_000);
