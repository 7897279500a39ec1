// Test projects: cluster
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { API_KEY, createStorageForTest } from '../host/testing/deployment.ts';
import { launchForTest } from '../host/testing/launched.ts';

const CURL = /^ *curl (.*\\\n)*.*\n/m;

/** Starts the demo, and runs the command that it prints in a shell that has only `shellEnv`. */
async function tryDemo(env, shellEnv = {}) {
  const server = await launchForTest(env, ['--demo']);
  await expect.poll(server.output).toMatch(CURL);
  const [command] = CURL.exec(server.output());
  const { stdout } = await promisify(execFile)('sh', ['-c', command], { env: { PATH: process.env.PATH, ...shellEnv } });
  return { server, page: JSON.parse(stdout) };
}

test('the printed curl gives a full page, and the same one after a restart', async () => {
  const env = { FEEDMESH_DATA_DIR: await scratchDirectory() };
  const first = await tryDemo(env);
  expect(first.page.items).toHaveLength(20);
  expect(new Set(first.page.items.map(({ post }) => post.authorId)).size).toBeGreaterThan(1);
  const key = await readFile(join(env.FEEDMESH_DATA_DIR, 'api-key'), 'utf8');
  expect(first.server.output()).toContain(`http://127.0.0.1:${first.server.httpPort}/console/#key=${key.trim()}\n`);
  await first.server.stop();
  expect((await tryDemo(env)).page.items).toEqual(first.page.items);
});

test('a restart undoes nothing that was done to the demo', async () => {
  const env = { FEEDMESH_DATA_DIR: await scratchDirectory(), FEEDMESH_API_KEY: API_KEY };
  const { server, page } = await tryDemo(env, env);
  const news = page.items.slice(0, 3).map(({ post }) => ({ authorId: post.authorId, postId: post.id }));
  for (const post of news) await server.api.publish.deletePost(post);
  await server.api.graph.updateProfile({ userId: 'library', name: 'Renamed' });
  await server.stop();

  const [top] = (await tryDemo(env, env)).page.items;
  expect(top).toMatchObject({ post: { id: 'demo-library-6' }, author: { name: 'Renamed' } });
});

test("in a cluster it works too, also with roles absent, and does not print the operator's key", async () => {
  const storage = await createStorageForTest('cluster');
  const roles = { FEEDMESH_ROLES: 'publish,graph,interaction,timeline,fanout,admin' };
  for (const env of [{ ...storage.env, ...roles }, storage.env]) {
    const { server, page } = await tryDemo(env, { FEEDMESH_API_KEY: API_KEY });
    expect(page.items).toHaveLength(20);
    expect(server.output()).not.toContain(API_KEY);
    expect(server.output().includes('/console/\n')).toBe(env === storage.env);
  }
});
