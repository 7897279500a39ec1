// Test projects: cluster
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../scripts/launch.ts';
import { clientTlsOf, createCertificates, startNats, startRedis } from '../../scripts/stack/index.ts';
import { startPrivateServer } from '../../scripts/stack/private-server.ts';
import { ensureProgram } from '../../scripts/stack/program.ts';
import { redisProgram } from '../../scripts/stack/programs.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { Background } from './background.ts';
import { createNatsBus } from './bus/nats.ts';
import { createRedisLeases } from './leases/redis.ts';
import { createLogger } from './logger.ts';
import { connectRedis } from './redis/redis.ts';

// The ways to log in that host/scenarios/tls.test.ts does not take.

let security: { certificates: Awaited<ReturnType<typeof createCertificates>>; user: string; password: string };
beforeAll(async () => {
  security = { certificates: await createCertificates(), user: 'app', password: 'p@ss' };
});
afterAll(() => security.certificates.remove());

async function owned(starting) {
  const server = await starting;
  onTestFinished(server.stop);
  return server;
}

async function connectLeases(options) {
  const errors = [];
  const tls = clientTlsOf(security.certificates);
  const redis = await connectRedis({
    namespace: 'test',
    tls,
    onError: ({ message }) => errors.push(message),
    ...options,
  });
  onTestFinished(redis.close);
  return { errors, take: () => createRedisLeases(redis).take('name', 'holder', 1000) };
}

test('Redis Cluster, with TLS and a login', async () => {
  const settings = { 'cluster-enabled': 'yes', 'tls-cluster': 'yes', 'cluster-announce-ip': '127.0.0.1' };
  const { url } = await owned(
    startRedis({ security, settings: { ...settings, 'cluster-port': String(await freePort()) } }),
  );
  const node = new Redis(url, { tls: clientTlsOf(security.certificates) });
  onTestFinished(() => node.disconnect());
  await node.call('cluster', 'addslotsrange', 0, 16_383);
  await expect.poll(() => node.call('cluster', 'info')).toContain('cluster_state:ok');
  await expect.poll((await connectLeases({ url, mode: 'cluster' })).take).toBe(true);
  await expect((await connectLeases({ url: url.replace('ss@', 'x@'), mode: 'cluster' })).take()).rejects.toThrow(
    'unavailable',
  );
});

test("Sentinel, with TLS, its own password and the primary's login", async () => {
  const primary = await owned(startRedis({ security }));
  const { ca, server } = security.certificates;
  const { url } = await owned(
    startPrivateServer({
      name: 'sentinel',
      portCount: 1,
      readyMessage: '+monitor master',
      address: (port) => primary.url.replace(/\d+$/, port),
      async prepare(directory, [port]) {
        const config = `bind 127.0.0.1\nport 0\ntls-port ${port}\ntls-replication yes\ndir "${directory}"
tls-ca-cert-file "${ca}"\ntls-cert-file "${server.cert}"\ntls-key-file "${server.key}"\nrequirepass watchword
sentinel monitor main 127.0.0.1 ${primary.ports[0]} 1
sentinel auth-user main ${security.user}\nsentinel auth-pass main ${security.password}\n`;
        await writeFile(join(directory, 'sentinel.conf'), config);
        return { command: await ensureProgram(redisProgram), args: [join(directory, 'sentinel.conf'), '--sentinel'] };
      },
    }),
  );
  const options = { url, mode: 'sentinel', primary: 'main' };
  await expect.poll((await connectLeases({ ...options, sentinelPassword: 'watchword' })).take).toBe(true);
  await expect((await connectLeases({ ...options, sentinelPassword: 'wrong' })).take()).rejects.toThrow('unavailable');
});

function publishWith(options) {
  const bus = createNatsBus({ namespace: 'test', replicas: 1, ...options }, new Background(createLogger('silent')));
  return bus
    .publish('queue', Buffer.of(1))
    .then(() => bus.backlog('queue'))
    .catch(({ cause }) => cause.message)
    .finally(bus.close);
}

test('NATS, with a token', async () => {
  const { url } = await owned(startNats({ args: ['--auth', 'watchword'] }));
  expect(await publishWith({ url: url.replace('//', '//watchword@') })).toBe(1);
  expect(await publishWith({ url: url.replace('//', '//wrong@') })).toMatch(/authorization/i);
});

test('NATS, with a credentials file', async () => {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  function issue(issuer, subject, nats) {
    const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...nats } };
    const text = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(claims)}`;
    return `${text}.${Buffer.from(issuer.sign(Buffer.from(text))).toString('base64url')}`;
  }
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, wildcards: true, disk_storage: -1, streams: -1, consumer: -1 };
  const directory = await scratchDirectory({
    'nats.conf': `operator: "${issue(operator, operator, { type: 'operator' })}"
system_account: ${system.getPublicKey()}
resolver: MEMORY
resolver_preload: {
  ${system.getPublicKey()}: "${issue(operator, system, { type: 'account' })}"
  ${account.getPublicKey()}: "${issue(operator, account, { type: 'account', limits })}"
}\n`,
  });
  const { url } = await owned(startNats({ args: ['--config', join(directory, 'nats.conf')] }));
  function credsFrom(issuer) {
    const user = nkeys.createUser();
    const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
    const jwt = issue(issuer, user, { type: 'user', ...unlimited });
    return block('NATS USER JWT', jwt) + block('USER NKEY SEED', Buffer.from(user.getSeed()).toString());
  }
  expect(await publishWith({ url, creds: credsFrom(account) })).toBe(1);
  expect(await publishWith({ url, creds: credsFrom(nkeys.createAccount()) })).toMatch(/authorization/i);
});
