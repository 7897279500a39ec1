import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startChild } from './child.ts';
import { projectRoot } from './paths.ts';
import { commandLineOf } from './stack/command-line.ts';

test('a child that exits before it is ready is reported with its output', async () => {
  const child = await startChild(process.execPath, ['-e', 'console.error(6 * 7); process.exit(3)']);
  await expect(child.waitFor(() => undefined)).rejects.toThrow(/exited with 3 before it was ready:\n42/);
});

test('a child dies when its parent is killed', async () => {
  const parent = await startChild(process.execPath, [
    '--input-type=module',
    '-e',
    `const { startChild } = await import(process.argv[1]);
     process.stdout.write((await startChild('sleep', ['600'])).pid + '\\n');`,
    join(projectRoot, 'dist/scripts/child.js'),
  ]);
  const pid = Number(await parent.waitFor(() => /(\d+)\n/.exec(parent.stdout())?.[1]));
  expect(await commandLineOf(pid)).toContain('sleep');

  await parent.kill();
  await expect.poll(() => commandLineOf(pid)).not.toContain('sleep');
});
