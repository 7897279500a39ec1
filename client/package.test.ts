// Test projects: release
import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { projectRoot } from '../scripts/paths.ts';
import { API_KEY, freshIds } from '../services/host/testing/deployment.ts';
import { useLaunched } from '../services/host/testing/launched.ts';
import { JWT_SECRET, signToken } from './testing/clients.ts';
import { codeBlocksOf } from './testing/code-blocks.ts';

const server = useLaunched('embedded', { FEEDMESH_JWT_SECRET: JWT_SECRET });
const tool = (name) => join(projectRoot, 'node_modules', '.bin', name);
let app = '';

async function run(command, args, cwd = app) {
  const env = { ...process.env, DENO_DIR: join(app, '.deno'), DENO_NO_UPDATE_CHECK: '1' };
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(error.message + error.stdout);
  });
  return stdout;
}

// An app outside the tree, with the packed files and the package's production dependencies.
beforeAll(async () => {
  app = await mkdtemp(join(tmpdir(), 'feedmesh-test-'));
  const installed = join(app, 'node_modules', 'feedmesh');
  await mkdir(installed, { recursive: true });
  const tarball = await run('npm', ['pack', '--silent', '--ignore-scripts', '--pack-destination', app], projectRoot);
  await run('tar', ['-xzf', tarball.trim(), '--strip-components=1', '-C', installed]);
  for (const name of Object.keys(JSON.parse(await readFile(join(installed, 'package.json'))).dependencies)) {
    await mkdir(dirname(join(app, 'node_modules', name)), { recursive: true });
    await symlink(join(projectRoot, 'node_modules', name), join(app, 'node_modules', name));
  }
  await writeFile(join(app, 'package.json'), JSON.stringify({ type: 'module', dependencies: { feedmesh: '*' } }));
});
afterAll(() => rm(app, { recursive: true, force: true }));

const PROGRAM = `
import { ErrorReason, FeedmeshError } from 'feedmesh';
import { createFeedmesh, items } from 'feedmesh/client';

// As on a page that is served over plain HTTP.
crypto.randomUUID = undefined;
const [url, apiKey, token, userId] = process.argv.slice(2);
const backend = createFeedmesh({ url, apiKey });
for (const [text, client] of Object.entries({ backend, app: createFeedmesh({ url, token }) })) {
  const updates = client.timeline.watchHomeTimeline({ userId });
  await updates.next();
  await client.publish.createPost({ authorId: userId, text });
  for await (const update of updates) {
    if (update.items.length === 0) continue;
    console.log('live', update.items[0].post.text);
    break;
  }
  await client.publish.getPost({ postId: 'none' }).catch((error) => {
    console.log(error instanceof FeedmeshError, ErrorReason[error.reason]);
  });
}
for await (const { post } of items(backend.timeline.getHomeTimeline, { userId, pageSize: 1 })) console.log(post.text);
`;

test.each([
  ['Node', process.execPath, []],
  ['Deno', tool('deno'), ['run', '--allow-net=127.0.0.1', '--allow-env', '--no-lock', '--node-modules-dir=manual']],
])('the packed client runs under %s, and lets the process end', async (_, runtime, args) => {
  const { userId } = freshIds();
  await writeFile(join(app, 'main.js'), PROGRAM);
  const output = await run(runtime, [...args, 'main.js', server.httpUrl, API_KEY, await signToken(userId), userId]);
  expect(output).toBe('live backend\ntrue POST_NOT_FOUND\nlive app\ntrue POST_NOT_FOUND\napp\nbackend\n');
});

const SURROUNDINGS = `
declare const feedmesh: import('feedmesh').Feedmesh, app: import('feedmesh').FeedmeshApp;
declare const apiKey: string, postId: string, signal: AbortSignal;
declare function show(items: import('feedmesh').Item[]): void;
declare function loadToken(): Promise<string>;
declare function saveToken(token: string): Promise<void>;
declare function addToSearch(postId: string): Promise<void>;
`;

const MISTAKES = [
  'app.admin;',
  'app.ranking.rank;',
  "app.publish.createPost({ txet: '' });",
  "items(app.publish.getPost, { postId: '' });",
  "items(app.interaction.listComments, { psotId: '' });",
  'for await (const comment of items(app.interaction.listComments, {})) comment.post;',
  'poll(app.timeline.getRankedFeed, {});',
];

test('its types need no Node, accept the examples of docs/client.md, and refuse mistakes', async () => {
  const examples = codeBlocksOf('client.md').filter(({ language }) => language === 'ts');
  expect(examples.length).toBeGreaterThan(0);
  const files = {
    ...Object.fromEntries(examples.map(({ code }, index) => [`example-${index}.ts`, code])),
    'surroundings.d.ts': SURROUNDINGS,
    'mistakes.ts': [...MISTAKES, "import { items, poll } from 'feedmesh/client';"].join('\n'),
  };
  const compilerOptions = { strict: true, noEmit: true, module: 'nodenext', lib: ['es2022', 'dom'], types: [] };
  await writeFile(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: Object.keys(files) }));
  for (const [name, code] of Object.entries(files)) await writeFile(join(app, name), code);
  const report = await run(tool('tsc'), ['--pretty', 'false']).catch((error) => error.message);
  expect(report.match(/^\S+\(\d+(?=,\d+\): error)/gm), report).toEqual(
    MISTAKES.map((_, index) => `mistakes.ts(${index + 1}`),
  );
});
