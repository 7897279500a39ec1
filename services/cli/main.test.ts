// Test projects: cluster
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { dropNamespace, freePort, runFeedmesh } from '../../scripts/launch.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { API_KEY } from '../host/testing/deployment.ts';
import { launchForTest } from '../host/testing/launched.ts';

const cluster = () => ({
  ...inject('stack'),
  FEEDMESH_API_KEY: API_KEY,
  FEEDMESH_NAMESPACE: `test_cli_${process.pid}`,
});

/** Expects one line on standard error and no stack trace, and returns it. */
async function failureOf(args, env = {}) {
  const defaults = { FEEDMESH_DATA_DIR: await scratchDirectory(), FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0' };
  const result = await runFeedmesh(args, { ...defaults, ...env });
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^feedmesh: .*\n$/) });
  return result.stderr;
}

describe('start-up stops and says why', () => {
  test.each([
    [[], { FEEDMESH_INBOX_CAP: '0' }, /FEEDMESH_INBOX_CAP .*from 1 to 4000/],
    [['--http-port', '80a'], {}, /--http-port.* whole number/],
    [['--roles', 'publish,timelines'], {}, /--roles.* some of publish,graph,interaction,timeline/],
    [['--roles', 'publish'], {}, /FEEDMESH_ROLES needs a cluster/],
  ])('for %j %j', async (args, env, message) => {
    expect(await failureOf(['serve', ...args], env)).toMatch(message);
  });

  test('for a bad value, without printing what may be a password', async () => {
    const message = await failureOf(['serve'], { FEEDMESH_REDIS: 'user:secret@127.0.0.1' });
    expect(message).toContain('FEEDMESH_REDIS');
    expect(message).not.toContain('secret');
  });

  test.each(['serve', 'migrate'])('%s, when only some stores are set', async (command) => {
    const message = await failureOf([command], { FEEDMESH_REDIS: inject('stack').FEEDMESH_REDIS });
    expect(message).toContain('FEEDMESH_CASSANDRA and FEEDMESH_NATS');
  });

  test('for a cluster without a key', async () => {
    expect(await failureOf(['serve'], { ...cluster(), FEEDMESH_API_KEY: '' })).toContain('FEEDMESH_API_KEY');
  });

  test('for a role whose peer has no address', async () => {
    expect(await failureOf(['serve', '--roles', 'timeline,publish'], cluster())).toContain('FEEDMESH_GRAPH_URL');
  });

  test('when Cassandra does not answer', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    expect(await failureOf(['migrate'], { ...cluster(), FEEDMESH_CASSANDRA: address })).toContain(
      `Cassandra at ${address}`,
    );
  });

  test.each(['FEEDMESH_GRPC_PORT', 'FEEDMESH_HTTP_PORT'])('when %s is in use', async (variable) => {
    const occupant = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void occupant.close());
    await once(occupant, 'listening');
    const { port } = occupant.address();
    const message = await failureOf(['serve'], { [variable]: String(port) });
    expect(message).toContain(`127.0.0.1:${port}`);
    expect(message).toContain(variable);
  });

  test('when the data folder is a file', async () => {
    const file = join(await scratchDirectory({ file: '' }), 'file');
    expect(await failureOf(['serve', '--data-dir', file])).toContain('FEEDMESH_DATA_DIR');
  });

  test('for a second server on one data folder, which leaves the first unharmed', async () => {
    const env = { FEEDMESH_DATA_DIR: await scratchDirectory(), FEEDMESH_API_KEY: API_KEY };
    const { api } = await launchForTest(env);
    expect(await failureOf(['serve'], env)).toContain('another process is using it');
    const post = await api.post('author');
    expect(await api.walk('author')).toEqual([post]);
  });
});

test('a cluster serves only after migrate, which is safe to repeat', async () => {
  const env = cluster();
  onTestFinished(() => dropNamespace(inject('stack'), env.FEEDMESH_NAMESPACE));
  expect(await failureOf(['serve'], env)).toContain('run "feedmesh migrate"');
  expect(await runFeedmesh(['migrate'], env)).toMatchObject({ code: 0, stdout: expect.stringContaining('Applied ') });
  expect(await runFeedmesh(['migrate'], env)).toMatchObject({ code: 0, stdout: 'The schema is up to date.\n' });
  const { api } = await launchForTest(env);
  expect(await api.walk('reader')).toEqual([]);
});

test('a flag beats its variable', async () => {
  const port = await freePort();
  const env = { FEEDMESH_DATA_DIR: await scratchDirectory(), FEEDMESH_HTTP_PORT: 'unusable' };
  expect(await launchForTest(env, ['--http-port', String(port)])).toMatchObject({ httpPort: port });
});

test('import finds the key that the embedded server made', async () => {
  const directory = await scratchDirectory({ 'follows.txt': 'a b\n' });
  const { httpPort } = await launchForTest({ FEEDMESH_DATA_DIR: directory });
  const flags = ['--data-dir', directory, '--url', `http://127.0.0.1:${httpPort}/`];
  const result = await runFeedmesh(['import', 'follows', join(directory, 'follows.txt'), ...flags]);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('1 added') });
});
