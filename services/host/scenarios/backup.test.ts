// Test projects: cluster
import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, inject, test } from 'vitest';
import { runFeedmesh } from '../../../scripts/launch.ts';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { readSettings } from '../../platform/config.ts';
import { SetupError } from '../../platform/errors.ts';
import { restore, storeSettings } from '../index.ts';
import { API_KEY } from '../testing/deployment.ts';
import { launchForTest } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const PAGE_BYTES = 4096;
const serverOn = (dataDir) => ({
  FEEDMESH_DATA_DIR: dataDir,
  FEEDMESH_API_KEY: API_KEY,
  FEEDMESH_SWEEP_INTERVAL_MS: '500',
});

test('a backup taken amid writes restores a prefix of them, with all that was acknowledged before it', async () => {
  const [dataDir, restoredDir] = [await scratchDirectory(), join(await scratchDirectory(), 'new', 'folder')];
  const server = await launchForTest(serverOn(dataDir));
  const { api } = server;
  await api.follow('reader', 'author');
  // So that the copy takes several reads, with writes between them.
  const text = 'x'.repeat(16_000);
  await Promise.all(Array.from({ length: 300 }, () => api.post('ballast', { text })));
  const liked = await api.post('ballast');

  const written = [];
  let isWriting = true;
  const writing = (async () => {
    while (isWriting) {
      const postId = await api.post('author', { text });
      await api.interaction.like({ userId: postId, postId: liked });
      written.push(postId);
    }
  })();
  await expect.poll(() => written.length).toBeGreaterThan(5);
  const before = written.length;
  const backup = await runFeedmesh(['backup', '--url', `http://127.0.0.1:${server.httpPort}`], serverOn(dataDir));
  const after = written.length;
  await expect.poll(() => written.length).toBeGreaterThan(after + 2);
  isWriting = false;
  await writing;
  expect(backup.code, backup.stderr).toBe(0);
  const file = backup.stdout.trimEnd();
  expect((await stat(file)).mode & 0o777).toBe(0o600);

  const [restoring, second] = await Promise.all([
    runFeedmesh(['restore', file, '--data-dir', restoredDir]),
    runFeedmesh(['serve', '--grpc-port', '0', '--http-port', '0'], serverOn(dataDir)),
  ]);
  expect(restoring).toMatchObject({ code: 0, stderr: '' });
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('another process is using it') });
  expect(await api.walk('reader', 100)).toEqual(written.toReversed());

  const restored = (await launchForTest(serverOn(restoredDir))).api;
  const kept = (await restored.walk('reader', 100)).reverse();
  expect(kept).toEqual(written.slice(0, kept.length));
  expect(kept.length).toBeGreaterThanOrEqual(before);
  expect(kept.length).toBeLessThanOrEqual(after + 1);
  await restored.settle();
  const { likes } = (await restored.publish.getPost({ postId: liked })).item.counts;
  expect([kept.length - 1, kept.length]).toContain(likes);
  const next = await restored.post('author');
  expect(await restored.firstPage('reader', 1)).toEqual([next]);
});

describe('the backup file', () => {
  const world = useWorld('embedded');
  const settingsFor = (dataDir, env = {}) => readSettings(storeSettings, env, { dataDir });

  test('a backup has the write before it, and one runs at a time', async () => {
    const postId = await world.api.post('author');
    const [{ path, sizeBytes }, refusal] = await Promise.all([
      world.api.admin.backup({}),
      refusalOf(world.api.admin.backup({})),
    ]);
    expect(refusal).toMatchObject({ code: 'ResourceExhausted' });
    const bytes = await readFile(path);
    expect(bytes.length).toBe(sizeBytes);
    expect(bytes.includes(postId)).toBe(true);
  });

  function writeForeign(file) {
    const db = new DatabaseSync(file);
    db.exec('CREATE TABLE migrations (id); CREATE TABLE recipes (name)');
    db.close();
  }

  test.each([
    ['a missing file', /no such file/, async () => {}],
    ['an empty file', /it is empty/, (file) => writeFile(file, '')],
    ['a text file', /not a database/, (file) => writeFile(file, '{"follow":{}}\n'.repeat(100))],
    ["another program's database", /no such table|not a Feedmesh/, writeForeign],
    ['a file cut short', /damaged|malformed/, (file, good) => writeFile(file, good.subarray(0, -2 * PAGE_BYTES))],
    [
      'a file with a blank page',
      /damaged|malformed/,
      (file, good) => writeFile(file, good.fill(0, good.length - PAGE_BYTES)),
    ],
  ])('restore refuses %s, and leaves the folder fit for another try', async (_, reason, make) => {
    const { path } = await world.api.admin.backup({});
    const [file, dataDir] = [join(await scratchDirectory(), 'backup.db'), await scratchDirectory()];
    await make(file, await readFile(path));
    const error = await restore(file, settingsFor(dataDir)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(SetupError);
    expect(error.message).toMatch(reason);
    expect(await readdir(dataDir)).toEqual([]);
    await restore(path, settingsFor(dataDir));
    expect(await readdir(dataDir)).toEqual(['feedmesh.db']);
  });

  test.each(['feedmesh.db', 'feedmesh.db-wal'])('restore refuses a folder that has %s', async (name) => {
    const { path } = await world.api.admin.backup({});
    const dataDir = await scratchDirectory({ [name]: 'precious' });
    await expect(restore(path, settingsFor(dataDir))).rejects.toThrow(`${name} exists`);
    expect(await readdir(dataDir)).toEqual([name]);
    expect(await readFile(join(dataDir, name), 'utf8')).toBe('precious');
  });

  test('restore refuses the settings of a cluster', async () => {
    const { path } = await world.api.admin.backup({});
    const dataDir = await scratchDirectory();
    await expect(restore(path, settingsFor(dataDir, inject('stack')))).rejects.toThrow("Cassandra's snapshots");
    expect(await readdir(dataDir)).toEqual([]);
  });
});
