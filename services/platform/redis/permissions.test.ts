// Test projects: cluster
import { globSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../../scripts/launch.ts';
import { askRedis, type PrivateServer, startRedis } from '../../../scripts/stack/index.ts';
import { SetupError } from '../errors.ts';
import { connectRedis } from './redis.ts';

const scriptCommands = new Set(
  globSync('services/**/*.lua').flatMap((path) =>
    [...readFileSync(path, 'utf8').matchAll(/call\('(\w+)'/g)].map(([, name]) => name),
  ),
);

let server: PrivateServer;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

async function connectWithAcl(rules: string[]) {
  await askRedis(server.url, 'acl', 'setuser', 'app', 'reset', 'on', '>secret', ...rules);
  const redis = await connectRedis({ url: server.url.replace('//', '//app:secret@'), namespace: 'test' });
  onTestFinished(redis.close);
  return redis;
}

test('no script calls INFO', () => {
  expect(scriptCommands).toContain('GET');
  expect(scriptCommands).not.toContain('INFO');
});

test('the ACL in docs/cluster.md is sufficient', async () => {
  const [, rules] = /ACL SETUSER feedmesh on >\S+ ([^`]+)/.exec(readFileSync('docs/cluster.md', 'utf8'));
  const redis = await connectWithAcl(rules.replace('~feedmesh:', '~test:').trim().split(/\s+/));
  expect(redis.health.isUp).toBe(true);
});

test.each([...scriptCommands, 'INFO', 'EVAL', 'EVALSHA'])(
  'start-up fails and names %s if it is denied',
  async (name) => {
    const error = await connectWithAcl(['~*', '+@all', `-${name}`]).catch((reason) => reason);
    expect(error).toBeInstanceOf(SetupError);
    expect(error.message).toContain(`commands: ${name}.`);
  },
);

test('start-up fails if the keys of the namespace are denied', async () => {
  await expect(connectWithAcl(['~other:*', '+@all'])).rejects.toThrow(/NOPERM.*key/);
});

test('start-up fails if Redis Cluster denies CLUSTER SLOTS', async () => {
  const { url, stop } = await startRedis({
    settings: { 'cluster-enabled': 'yes', 'cluster-port': String(await freePort()) },
  });
  onTestFinished(stop);
  await askRedis(url, 'acl', 'setuser', 'default', '-cluster|slots');
  await expect(connectRedis({ url, mode: 'cluster', namespace: 'test' })).rejects.toThrow('cluster|slots');
});
