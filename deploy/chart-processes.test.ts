// Test projects: release
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { expect, inject, onTestFinished, test } from 'vitest';
import { dropNamespace, freePort, launchFeedmesh, runFeedmesh } from '../scripts/launch.ts';
import { createCertificates, ensureGrpcurl } from '../scripts/stack/index.ts';
import { run } from '../scripts/stack/run.ts';
import { JWT_SECRET, tokenOf } from '../services/gateway/testing/http.ts';
import { ROLES } from '../services/host/settings.ts';
import { API_KEY } from '../services/host/testing/deployment.ts';
import { addressOf } from '../services/platform/addresses.ts';
import { ofKind, render, STORES, TLS_FILES } from './testing/helm.ts';
import { placePods } from './testing/local-pods.ts';
import { request } from './testing/request.ts';

const KEYS = { feedmesh: { 'api-key': API_KEY, 'jwt-secret': JWT_SECRET } };
const INGRESS = { ingress: { enabled: true, host: 'feed.example' }, networkPolicy: { enabled: false } };
// Tests starve the machine, which must not pass for an outage.
const PATIENCE = { FEEDMESH_REDIS_TIMEOUT_MS: 4000, FEEDMESH_CASSANDRA_TIMEOUT_MS: 12_000 };

function freshNamespace() {
  const namespace = `test_${randomBytes(6).toString('hex')}`;
  onTestFinished(() => dropNamespace(inject('stack'), namespace));
  return namespace;
}

async function serve({ container: { args }, env }) {
  expect(args[0]).toBe('serve');
  const server = await launchFeedmesh({ args: args.slice(1), env });
  onTestFinished(server.kill);
  return server;
}

/** As the kubelet does it: with no client certificate, and no check of the server's. */
async function passes({ httpGet, grpc }, { localPort }, host) {
  if (grpc) {
    const args = ['-plaintext', addressOf(host, localPort(grpc.port)), 'grpc.health.v1.Health/Check'];
    return JSON.parse(await run(await ensureGrpcurl(), args)).status === 'SERVING';
  }
  const url = `${httpGet.scheme.toLowerCase()}://${addressOf(host, localPort(httpGet.port))}${httpGet.path}`;
  return (await request(url, { tls: { rejectUnauthorized: false } })).status === 200;
}

function probe(pod, host = '127.0.0.1') {
  const { startupProbe, livenessProbe, readinessProbe } = pod.container;
  return Promise.all([startupProbe, livenessProbe, readinessProbe].map((each) => passes(each, pod, host)));
}

/** Starts the servers, and uses them as the kubelet, Prometheus, an end user and a backend would. */
async function expectToServe(objects, { pods, portBehind }, tls?) {
  const servers = pods.filter(({ component }) => component !== 'migrate');
  await Promise.all(servers.map(serve));
  for (const pod of servers) {
    expect(await probe(pod)).toEqual([true, true, true]);
    const metrics = await request(`http://127.0.0.1:${portBehind(`feedmesh-${pod.component}`, 'metrics')}/metrics`);
    expect(metrics.status).toBe(200);
  }

  const [{ path: prefix, backend }] = ofKind(objects, 'Ingress')[0].spec.rules[0].http.paths;
  const origin = `${tls ? 'https' : 'http'}://127.0.0.1:${portBehind(backend.service.name, backend.service.port.name)}`;
  async function call(token, method, path, body?) {
    const reply = await request(origin + path, { method, token, body, tls });
    expect(reply).toMatchObject({ status: 200 });
    return reply.body;
  }
  const [reader, author] = [await tokenOf('reader'), await tokenOf('author')];
  await call(reader, 'PUT', `${prefix}following/author`, {});
  const { post } = await call(author, 'POST', `${prefix}posts`, { text: 'From the chart' });
  await call(reader, 'PUT', `${prefix}posts/${post.id}/like`, {});
  await call(API_KEY, 'POST', '/feedmesh.v1.AdminService/WaitForDelivery', {});

  const page = await call(reader, 'GET', `${prefix}timeline/home`);
  expect(page.items).toMatchObject([{ post: { text: 'From the chart' } }]);
  expect(page.degraded).toBeUndefined();
  expect((await call(author, 'GET', `${prefix}notifications`)).notifications).toHaveLength(2);
  await call(reader, 'GET', `${prefix}timeline/hot`);
}

test('the embedded pod serves, and passes its probes over IPv6 and IPv4', async () => {
  const objects = await render(['embedded', INGRESS]);
  const placed = await placePods(objects, KEYS);
  const [pod] = placed.pods;
  // `placePods` substitutes 127.0.0.1. This test binds the chart's own value.
  pod.env.FEEDMESH_HOST = pod.container.env.find(({ name }) => name === 'FEEDMESH_HOST').value;
  await expectToServe(objects, placed);
  expect(await probe(pod, '::1')).toEqual([true, true, true]);
  expect((await request(`http://${addressOf('::1', pod.localPort('metrics'))}/metrics`)).status).toBe(200);
});

test("a cluster's Job migrates, and its nine roles serve, with mutual TLS", { timeout: 120_000 }, async () => {
  const stack = inject('stack');
  const { ca, server, remove } = await createCertificates();
  onTestFinished(remove);
  const tls = { ca: await readFile(ca), cert: await readFile(server.cert), key: await readFile(server.key) };
  const settings = {
    ...PATIENCE,
    FEEDMESH_CASSANDRA: stack.FEEDMESH_CASSANDRA,
    FEEDMESH_NAMESPACE: freshNamespace(),
    FEEDMESH_REPLICATION: 1,
    FEEDMESH_TLS_CLIENT_AUTH: true,
  };
  const objects = await render(['5m', STORES, INGRESS, { settings, files: TLS_FILES }]);
  const placed = await placePods(objects, {
    ...KEYS,
    stores: { redis: stack.FEEDMESH_REDIS, nats: stack.FEEDMESH_NATS },
    tls: { 'tls.crt': tls.cert, 'tls.key': tls.key },
    authority: { 'ca.crt': tls.ca },
  });
  expect(placed.pods.map(({ component }) => component).sort()).toEqual([...ROLES, 'migrate'].sort());

  const job = placed.pods.find(({ component }) => component === 'migrate');
  expect(await runFeedmesh(job.container.args, job.env)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Applied'),
  });
  await expectToServe(objects, placed, tls);
});

test('a pod that waits for Cassandra is not ready, and is not restarted', async () => {
  const away = { settings: { FEEDMESH_CASSANDRA: `127.0.0.1:${await freePort()}` } };
  const { FEEDMESH_REDIS: redis, FEEDMESH_NATS: nats } = inject('stack');
  const objects = await render([STORES, away, { settings: { FEEDMESH_NAMESPACE: freshNamespace() } }]);
  const { pods } = await placePods(objects, { ...KEYS, stores: { redis, nats } });
  const pod = pods.find(({ component }) => component === 'graph');
  await serve(pod);
  expect(await probe(pod)).toEqual([true, true, false]);
});
