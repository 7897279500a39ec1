// Test projects: cluster
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer, type PeerCertificate } from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  askRedis,
  type Certificates,
  createCertificates,
  type PrivateServer,
  startRedis,
} from '../../../scripts/stack/index.ts';
import { startPrivateServer } from '../../../scripts/stack/private-server.ts';
import { ensureProgram } from '../../../scripts/stack/program.ts';
import { redisProgram } from '../../../scripts/stack/programs.ts';
import { redis as redisServer } from '../../../scripts/stack/redis.ts';
import type { ClientOptions } from './client.ts';
import { connectRedis } from './redis.ts';
import { startClusterNodes } from './testing/cluster-nodes.ts';
import { createTlsOptions } from './tls-options.ts';

let certificates: Certificates;
let primary: PrivateServer;
beforeAll(async () => {
  [certificates, primary] = await Promise.all([createCertificates(['localhost']), startRedis()]);
});
afterAll(() => Promise.all([certificates.remove(), primary.stop()]));

/** Terminates TLS in front of `backend`, and records the SNI of each connection (`false` if there is none). */
async function startTlsProxy(backend: PrivateServer) {
  const serverNames = new Set<string | false>();
  const { cert, key } = certificates.server;
  const proxy = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) => {
    serverNames.add(socket.servername);
    pipeline(socket, connect(backend.ports[0], '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return { port: (proxy.address() as AddressInfo).port, serverNames };
}

async function connectWithTls(options: ClientOptions): Promise<void> {
  const redis = await connectRedis({
    ...options,
    namespace: 'test',
    tls: { ca: readFileSync(certificates.ca, 'utf8') },
  });
  try {
    await expect.poll(() => redis.health.isUp).toBe(true);
  } finally {
    redis.close();
  }
}

test.each([
  ['localhost', 'localhost'],
  ['127.0.0.1', false],
])('a single server at %s receives SNI %s', async (host, expectedName) => {
  const { port, serverNames } = await startTlsProxy(primary);
  await connectWithTls({ url: `rediss://${host}:${port}` });
  expect([...serverNames]).toEqual([expectedName]);
});

test('a Cluster node receives its announced host name, or else the configured one', async () => {
  const [node] = await startClusterNodes(1);
  const { port, serverNames } = await startTlsProxy(node);
  await askRedis(node.url, 'config', 'set', 'cluster-announce-port', port, 'cluster-announce-hostname', 'localhost');
  await connectWithTls({ url: `rediss://localhost:${port}`, mode: 'cluster' });
  expect([...serverNames]).toEqual(['localhost']);

  serverNames.clear();
  await askRedis(node.url, 'config', 'set', 'cluster-preferred-endpoint-type', 'hostname');
  await connectWithTls({ url: `rediss://127.0.0.1:${port}`, mode: 'cluster' });
  expect([...serverNames]).toEqual([false, 'localhost']);
});

test('a sentinel and its primary receive SNI', async () => {
  const primaryProxy = await startTlsProxy(primary);
  const sentinel = await startPrivateServer({
    ...redisServer,
    name: 'sentinel',
    readyMessage: '+monitor master',
    async prepare(directory, [port]) {
      const configFile = join(directory, 'sentinel.conf');
      await writeFile(
        configFile,
        `bind 127.0.0.1\nport ${port}\nsentinel monitor main 127.0.0.1 ${primaryProxy.port} 1\n`,
      );
      return { command: await ensureProgram(redisProgram), args: [configFile, '--sentinel'] };
    },
  });
  onTestFinished(sentinel.stop);
  const sentinelProxy = await startTlsProxy(sentinel);
  await connectWithTls({ url: `rediss://localhost:${sentinelProxy.port}`, mode: 'sentinel', primary: 'main' });
  expect([...sentinelProxy.serverNames, ...primaryProxy.serverNames]).toEqual(['localhost', 'localhost']);
});

test.each([
  ['10.0.0.1', 'IP Address:10.0.0.1', true],
  ['10.0.0.1', 'DNS:redis.example', true],
  ['10.0.0.1', 'IP Address:10.0.0.2, DNS:other.example', false],
  ['node.example', 'DNS:redis.example', false],
])('for node %s, a certificate with %s is accepted: %s', (host, subjectaltname, isAccepted) => {
  const { servername, checkServerIdentity } = createTlsOptions({}, host, ['redis.example']);
  const error = checkServerIdentity(servername, { subject: {}, subjectaltname } as PeerCertificate);
  expect(error === undefined).toBe(isAccepted);
});
