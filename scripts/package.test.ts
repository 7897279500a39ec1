// Test projects: release
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parseSync } from 'oxc-parser';
import { globSync } from 'tinyglobby';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { codeBlocksOf } from '../client/testing/code-blocks.ts';
import { startChild } from './child.ts';
import { isolatedEnv, whenListening } from './launch.ts';
import { projectRoot } from './paths.ts';
import { findDeno } from './runtime.ts';

const INSTALL_TIMEOUT_MS = 300_000;
const API_KEY = 'package-test';
const SETTINGS = { FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0', FEEDMESH_API_KEY: API_KEY };
const READ_HOME = `
import { createFeedmesh } from 'feedmesh/client';
const feedmesh = createFeedmesh({ url: process.argv[2], apiKey: '${API_KEY}' });
console.log((await feedmesh.timeline.getHomeTimeline({ userId: 'demo', pageSize: 3 })).items.length);
`;

let scratch = '';
const at = (...path) => join(scratch, ...path);
const installed = (...path) => at('from-tarball', 'node_modules', 'feedmesh', ...path);

/** Without the variables that point npm and git at this checkout. */
async function run(cwd, command, ...args) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_config_local_prefix|GIT_(DIR|INDEX_FILE|WORK_TREE))$/.test(name),
    ),
  );
  return (await promisify(execFile)(command, args, { cwd, env })).stdout.trim();
}

async function install(app, source) {
  mkdirSync(at(app));
  writeFileSync(at(app, 'package.json'), '{ "type": "module" }');
  writeFileSync(at(app, 'read-home.js'), READ_HOME);
  await run(at(app), 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
}

async function expectDemo(app, command, args) {
  const child = await startChild(command, args, isolatedEnv(SETTINGS), at(app));
  onTestFinished(child.kill);
  const url = `http://127.0.0.1:${(await whenListening(child)).httpPort}`;
  await child.waitFor(() => child.stdout().includes('running with demo data') || undefined);
  expect(await run(at(app), process.execPath, 'read-home.js', url)).toBe('3');
  for (const file of ['', 'console.js', 'console.css'])
    expect((await fetch(`${url}/console/${file}`)).status).toBe(200);
  await child.stop();
  expect(await child.exited, child.output()).toBe(0);
}

const expectDemoByCommand = (app) => expectDemo(app, at(app, 'node_modules', '.bin', 'feedmesh'), ['serve', '--demo']);

// A repository of the working tree's files, committed or not, in which nothing has been built.
beforeAll(async () => {
  scratch = mkdtempSync(join(tmpdir(), 'feedmesh-test-'));
  const files = await run(projectRoot, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(projectRoot, name))))
    cpSync(join(projectRoot, file), at('repository', file));
  const git = (...args) =>
    run(at('repository'), 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
  await git('init', '--quiet');
  await git('add', '--all');
  await git('commit', '--quiet', '--no-verify', '--no-gpg-sign', '--message', 'The working tree');

  symlinkSync(join(projectRoot, 'node_modules'), at('repository', 'node_modules'));
  await install('from-tarball', at('repository', await run(at('repository'), 'npm', 'pack', '--silent')));
}, INSTALL_TIMEOUT_MS);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test('installed from a tarball, it serves the demo to its own client', () => expectDemoByCommand('from-tarball'));

test('installed from a git URL, it does too', { timeout: INSTALL_TIMEOUT_MS }, async () => {
  await install('from-git', `git+file://${at('repository')}`);
  await expectDemoByCommand('from-git');
});

test("it serves under Deno with the manual's permissions", async () => {
  const { code } = codeBlocksOf('installing.md').find(({ code }) => code.startsWith('deno run'));
  rmSync(at('from-tarball', '.feedmesh'), { recursive: true, force: true });
  await expectDemo(
    'from-tarball',
    findDeno(),
    code
      .trim()
      .split(/[\s\\]+/)
      .slice(1),
  );
});

test('it has the protos, migrations, Lua and licence, and no tests or tools', () => {
  const packed = globSync('**', { cwd: installed(), ignore: ['node_modules/**'] });
  const assets = globSync('services/**/*.{lua,cql,sql}', { cwd: at('repository'), ignore: ['**/testing/**'] });
  const protos = globSync('proto/**/*.proto', { cwd: at('repository') });
  expect(packed).toEqual(expect.arrayContaining([...assets.map((asset) => `dist/${asset}`), ...protos, 'LICENSE']));
  expect(packed.filter((file) => /\.test\.|(^|\/)(testing|scripts|bench|chaos)\//.test(file))).toEqual([]);
});

test('every source map is there, with its source inside', () => {
  const scripts = globSync('dist/**/*.js', { cwd: installed(), ignore: ['**/console-files/**'], absolute: true });
  expect(scripts.length).toBeGreaterThan(0);
  for (const script of scripts) {
    const [, map] = /^\/\/# sourceMappingURL=(.*)/m.exec(readFileSync(script, 'utf8'));
    expect(JSON.parse(readFileSync(join(dirname(script), map), 'utf8')).sourcesContent, script).toHaveLength(1);
  }
});

test('it imports only its own files and the dependencies that it declares', () => {
  const { dependencies } = JSON.parse(readFileSync(installed('package.json'), 'utf8'));
  const isMet = (specifier, script) =>
    specifier.startsWith('.')
      ? existsSync(join(dirname(script), specifier))
      : isBuiltin(specifier) || /^(@[^/]+\/)?[^/]+/.exec(specifier)[0] in dependencies;
  const imports = globSync('dist/**/*.js', { cwd: installed(), absolute: true }).flatMap((script) => {
    const code = readFileSync(script, 'utf8');
    const { staticImports, staticExports, dynamicImports } = parseSync(script, code).module;
    return [...staticImports, ...staticExports.flatMap(({ entries }) => entries), ...dynamicImports]
      .filter(({ moduleRequest }) => moduleRequest)
      .map(({ moduleRequest: { start, end } }) => ({ script, specifier: code.slice(start + 1, end - 1) }));
  });
  expect(imports.map(({ specifier }) => specifier)).toContain('cassandra-driver');
  expect(imports.filter(({ specifier, script }) => !isMet(specifier, script))).toEqual([]);
});
