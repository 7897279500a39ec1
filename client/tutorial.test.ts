// Test projects: release
import { spawn } from 'node:child_process';
import { readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { projectRoot } from '../scripts/paths.ts';
import { scratchDirectory } from '../scripts/testing/scratch.ts';
import { launchForTest } from '../services/host/testing/launched.ts';
import { codeBlocksOf } from './testing/code-blocks.ts';

const PROMPT = '<prompt>';

/** A line of the page that begins with a space continues the one before. */
function patternOf(shown) {
  const parts = shown.trim().replace(/\n +/g, '').split('…');
  return new RegExp(`^${parts.map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('[^]*')}\\s*$`);
}

function openTerminal(cwd) {
  const env = { PATH: process.env.PATH, HOME: cwd, npm_config_offline: 'true', npm_config_update_notifier: 'false' };
  const shell = spawn('bash', [], { cwd, env, detached: true });
  onTestFinished(() => void process.kill(-shell.pid, 'SIGKILL'));
  let output = '';
  shell.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  shell.stdin.write('exec 2>&1; trap : INT\n');
  return async function run(commands, shown) {
    output = '';
    shell.stdin.write(`${commands}echo '${PROMPT}'\n`);
    if (commands.includes('Ctrl-C')) {
      await expect.poll(() => output, { message: commands }).toMatch(patternOf(shown));
      process.kill(-shell.pid, 'SIGINT');
    }
    await expect.poll(() => output, { message: commands }).toContain(PROMPT);
    expect(output.replace(PROMPT, ''), commands).toMatch(patternOf(shown));
  };
}

test('the commands of docs/tutorial.md print what the page shows', async () => {
  const manifest = await readFile(join(projectRoot, 'package.json'), 'utf8');
  const checkout = await scratchDirectory({ 'package.json': manifest });
  for (const built of ['dist', 'node_modules']) await symlink(join(projectRoot, built), join(checkout, built));
  const [start, ...blocks] = codeBlocksOf('tutorial.md').filter(({ language }) => language);

  // All of `npm start` but the build, which would rewrite dist/ under other tests.
  expect(start.code).toBe('npm start\n');
  const [, flags] = JSON.parse(manifest).scripts.start.split('main.js serve ');
  const server = await launchForTest({ FEEDMESH_DATA_DIR: join(checkout, '.feedmesh') }, flags.split(' '));
  await expect.poll(server.output, { timeout: 40_000 }).toContain('Feedmesh is running');

  const run = openTerminal(checkout);
  for (const [index, { language, code }] of blocks.entries()) {
    if (language === 'js') await writeFile(join(checkout, /^\/\/ (.+)/.exec(code)[1]), code);
    else if (language === 'sh') {
      const next = blocks[index + 1];
      await run(code.replace(':8080', `:${server.httpPort}`), next?.language === 'text' ? next.code : '');
    } else expect([blocks[index - 1].language, language]).toEqual(['sh', 'text']);
  }
});
