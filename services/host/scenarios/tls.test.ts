// Test projects: cluster
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createClient } from '@connectrpc/connect';
import { createConnectTransport, createGrpcTransport } from '@connectrpc/connect-node';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { freePort, type LaunchedFeedmesh, launchFeedmesh, runFeedmesh } from '../../../scripts/launch.ts';
import {
  type Certificates,
  clientTlsOf,
  createCertificates,
  type PrivateServer,
  startCassandra,
  startNats,
  startRedis,
} from '../../../scripts/stack/index.ts';
import { withApiKey } from '../../platform/rpc/clients.ts';
import { idsOf } from '../testing/api.ts';
import { API_KEY, freshIds } from '../testing/deployment.ts';
import { launchForTest } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';

const USER = 'app';
// With characters that a URL must escape. Escaped or not, a leak contains SECRET.
const SECRET = 'hunter2';
const PASSWORD = `p@ss/w:rd,${SECRET}`;
const STACK_TRACE = /^\s+at /m;
const UNTRUSTED = /unable to verify the first certificate|self-signed certificate/;

let certificates: Certificates;
/** From an authority that nobody here trusts. */
let strangers: Certificates;
let stores: PrivateServer[] = [];
let env: Record<string, string>;
let migration: Awaited<ReturnType<typeof runFeedmesh>>;

beforeAll(async () => {
  [certificates, strangers] = await Promise.all([createCertificates(), createCertificates()]);
  const security = { certificates, user: USER, password: PASSWORD };
  stores = await Promise.all([startCassandra, startRedis, startNats].map((start) => start({ security })));
  const [cassandra, redis, nats] = stores;
  env = {
    FEEDMESH_API_KEY: API_KEY,
    FEEDMESH_CASSANDRA: cassandra.url,
    FEEDMESH_CASSANDRA_TLS: 'true',
    FEEDMESH_CASSANDRA_USER: USER,
    FEEDMESH_CASSANDRA_PASSWORD: PASSWORD,
    FEEDMESH_REDIS: redis.url,
    FEEDMESH_NATS: nats.url,
    FEEDMESH_STORE_CA: certificates.ca,
    FEEDMESH_STORE_CERT: certificates.client.cert,
    FEEDMESH_STORE_KEY: certificates.client.key,
  };
  migration = await runFeedmesh(['migrate'], env);
});
afterAll(() => Promise.all([...stores.map((store) => store.stop()), certificates.remove(), strangers.remove()]));

const tlsEnv = ({ cert, key }) => ({
  FEEDMESH_TLS_CA: certificates.ca,
  FEEDMESH_TLS_CERT: cert,
  FEEDMESH_TLS_KEY: key,
});
const urlOf = (port) => `https://127.0.0.1:${port}`;
const withoutCertificate = () => ({ ca: readFileSync(certificates.ca) });
const interceptors = [withApiKey(API_KEY)];

/** For each port, a way to make a client of a server's service with these TLS options. */
const clientOn = {
  gRPC: (service, { grpcPort }, nodeOptions = clientTlsOf(certificates)) =>
    createClient(service, createGrpcTransport({ baseUrl: urlOf(grpcPort), nodeOptions, interceptors })),
  HTTP: (service, { httpPort }, nodeOptions = clientTlsOf(certificates)) =>
    createClient(
      service,
      createConnectTransport({ baseUrl: urlOf(httpPort), httpVersion: '1.1', nodeOptions, interceptors }),
    ),
};

function statusOf({ httpPort }, path) {
  return new Promise((resolve, reject) => {
    get(urlOf(httpPort) + path, withoutCertificate(), (reply) => resolve(reply.resume().statusCode)).on(
      'error',
      reject,
    );
  });
}

describe('stores that demand TLS, a certificate and a login', () => {
  const wrongPassword = (variable) => ({ [variable]: env[variable].replace(SECRET, `${SECRET}x`) });
  const linesOf = (server, store) =>
    server
      .output()
      .split('\n')
      .filter((line) => line.includes(store));

  test('migrate makes the schema', () => {
    expect(migration, migration.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('Applied') });
  });

  describe.each(['migrate', 'serve'])('%s', (command) => {
    test.each([
      ['password', () => wrongPassword('FEEDMESH_CASSANDRA_PASSWORD'), /password/i],
      ['authority', () => ({ FEEDMESH_STORE_CA: strangers.ca }), UNTRUSTED],
    ])('with the wrong %s for Cassandra ends, and says why', async (_, mistake, reason) => {
      const ports = { FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0' };
      const { code, stdout, stderr } = await runFeedmesh([command], { ...env, ...ports, ...mistake() });
      expect(code).toBe(1);
      expect(stderr).toMatch(/^feedmesh: .*Cassandra/i);
      expect(stderr).toMatch(reason);
      expect(stderr).not.toMatch(STACK_TRACE);
      expect(stdout + stderr).not.toContain(SECRET);
    });
  });

  test('a server with the wrong passwords for Redis and NATS says so of each', async () => {
    const mistakes = { ...wrongPassword('FEEDMESH_REDIS'), ...wrongPassword('FEEDMESH_NATS') };
    const server = await launchForTest({ ...env, ...mistakes });
    await expect.poll(() => linesOf(server, 'Redis').join()).toMatch(/password/i);
    await expect.poll(() => linesOf(server, 'NATS').join()).toMatch(/authorization/i);
    expect(server.output()).not.toContain(SECRET);
  });

  test('a server does not take a Redis or a NATS that another authority has signed', async () => {
    const security = { certificates: { ...certificates, server: strangers.server }, user: USER, password: PASSWORD };
    const [redis, nats] = await Promise.all([startRedis({ security }), startNats({ security })]);
    for (const { stop } of [redis, nats]) onTestFinished(stop);
    const server = await launchForTest({ ...env, FEEDMESH_REDIS: redis.url, FEEDMESH_NATS: nats.url });
    for (const store of ['Redis', 'NATS']) {
      await expect.poll(() => linesOf(server, store).join(), { message: store }).toMatch(UNTRUSTED);
    }
    expect(server.output()).not.toContain(SECRET);
  });
});

describe.each([
  ['TLS', false],
  ['mutual TLS', true],
])('%s between processes, on those stores', (_, isMutual) => {
  let writes: LaunchedFeedmesh;
  let reads: LaunchedFeedmesh;
  beforeAll(async () => {
    const [writePort, readPort] = [await freePort(), await freePort()];
    const shared = {
      ...env,
      ...tlsEnv(certificates.server),
      FEEDMESH_TLS_CLIENT_AUTH: String(isMutual),
      FEEDMESH_PUBLISH_URL: urlOf(writePort),
      FEEDMESH_GRAPH_URL: urlOf(writePort),
      FEEDMESH_INTERACTION_URL: urlOf(writePort),
      FEEDMESH_TIMELINE_URL: urlOf(readPort),
      FEEDMESH_RANKING_URL: urlOf(readPort),
    };
    const launch = (roles, port) =>
      launchFeedmesh({ env: { ...shared, FEEDMESH_GRPC_PORT: String(port) }, args: ['--roles', roles] });
    [writes, reads] = await Promise.all([
      launch('publish,graph,interaction', writePort),
      launch('timeline,ranking,fanout,admin', readPort),
    ]);
  });
  afterAll(() => Promise.all([writes?.stop(), reads?.stop()]));

  async function post(authorId) {
    return (await clientOn.gRPC(PublishService, writes).createPost({ authorId, text: 'text' })).post.id;
  }

  test('a post goes through all three stores and both processes, and is read on both ports', async () => {
    const { reader, author } = freshIds();
    await clientOn.gRPC(GraphService, writes).follow({ userId: reader, targetId: author });
    const postId = await post(author);
    await clientOn.gRPC(AdminService, reads).waitForDelivery({});
    for (const clientOf of Object.values(clientOn)) {
      const page = await clientOf(TimelineService, reads).getHomeTimeline({ userId: reader });
      expect({ ids: idsOf(page), degraded: page.degraded }).toEqual({ ids: [postId], degraded: false });
    }

    // Feeds are whole without Redis, so the above does not show that it was reached.
    const redis = new Redis(env.FEEDMESH_REDIS, { tls: clientTlsOf(certificates) });
    onTestFinished(() => redis.disconnect());
    await expect.poll(() => redis.keys(`*:inbox:*${reader}`)).toHaveLength(1);
    expect(writes.output() + reads.output()).not.toContain(SECRET);
  });

  test('a client command connects, unless it trusts another authority', async () => {
    const { author } = freshIds();
    const postId = await post(author);
    const clientEnv = {
      ...(isMutual ? tlsEnv(certificates.client) : { FEEDMESH_TLS_CA: certificates.ca }),
      FEEDMESH_URL: urlOf(reads.httpPort),
      FEEDMESH_API_KEY: API_KEY,
    };
    const run = (mistake = {}) => runFeedmesh(['export', '--user', author], { ...clientEnv, ...mistake });
    expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining(postId) });
    const refused = await run({ FEEDMESH_TLS_CA: strangers.ca });
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(UNTRUSTED) });
  });

  test.each(['gRPC', 'HTTP'])(
    `the %s port ${isMutual ? 'refuses' : 'serves'} a client with no certificate, or a stranger's`,
    async (port) => {
      const stranger = { ...clientTlsOf(strangers), ...withoutCertificate() };
      for (const tls of [withoutCertificate(), stranger]) {
        const { author } = freshIds();
        const call = clientOn[port](PublishService, writes, tls).createPost({ authorId: author, text: 'text' });
        await (isMutual ? refusalOf(call) : call);
        const page = await clientOn[port](TimelineService, reads).getUserTimeline({ authorId: author });
        expect(page.items).toHaveLength(isMutual ? 0 : 1);
      }
    },
  );

  test('probes need no certificate', async () => {
    expect([await statusOf(reads, '/healthz'), await statusOf(reads, '/readyz')]).toEqual([200, 200]);
  });
});
