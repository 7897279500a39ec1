// Test projects: release
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startChild } from '../../scripts/child.ts';
import { freePort, launchFeedmesh } from '../../scripts/launch.ts';
import { prometheusProgram } from '../../scripts/stack/monitoring-programs.ts';
import { ensureProgram } from '../../scripts/stack/program.ts';
import { gatewayAt, JWT_SECRET, tokenOf } from '../../services/gateway/testing/http.ts';
import { grpcApi } from '../../services/host/testing/api.ts';
import { API_KEY, createStorage } from '../../services/host/testing/deployment.ts';
import { CALLER_SPAN, newTrace, startSpanReceiver } from '../../services/host/testing/span-receiver.ts';

const TEXT = 'words that only readers may see';
const CORE = 'publish,interaction,timeline,ranking,admin';
const READERS = ['ann', 'bob', 'cat'];

const cleanUps = [];
let site: Awaited<ReturnType<typeof startSite>>;

/** Three processes, the worker on Deno, with a Prometheus that scrapes them and a receiver of their spans. */
async function startSite() {
  const [program, storage, receiver] = await Promise.all([
    ensureProgram(prometheusProgram),
    createStorage('cluster'),
    startSpanReceiver(),
  ]);
  cleanUps.push(storage.remove, receiver.close);
  const [corePort, edgePort, prometheusPort, ...metricsPorts] = await Promise.all(Array.from({ length: 6 }, freePort));
  const config = join(storage.settings.dataDir, 'prometheus.json');
  const targets = metricsPorts.map((port) => `127.0.0.1:${port}`);
  writeFileSync(
    config,
    JSON.stringify({
      global: { scrape_interval: '1s' },
      rule_files: [join(import.meta.dirname, 'alerts.yaml')],
      scrape_configs: [{ job_name: 'feedmesh', static_configs: [{ targets }] }],
    }),
  );
  const prometheus = await startChild(program, [
    `--config.file=${config}`,
    `--storage.tsdb.path=${join(storage.settings.dataDir, 'prometheus')}`,
    `--web.listen-address=127.0.0.1:${prometheusPort}`,
  ]);
  cleanUps.push(prometheus.kill);

  const coreUrl = `http://127.0.0.1:${corePort}`;
  const env = {
    ...storage.env,
    ...{ FEEDMESH_PUBLISH_URL: coreUrl, FEEDMESH_INTERACTION_URL: coreUrl, FEEDMESH_TIMELINE_URL: coreUrl },
    FEEDMESH_GRAPH_URL: `http://127.0.0.1:${edgePort}`,
    ...{ FEEDMESH_JWT_SECRET: JWT_SECRET, FEEDMESH_LOG_LEVEL: 'debug' },
    ...{ FEEDMESH_OTLP_URL: receiver.url, FEEDMESH_TRACE_EVERY: '0' },
    ...{ FEEDMESH_COUNT_SAVE_MS: '100', FEEDMESH_COUNT_AUDIT_MS: '1000' },
  };
  const launch = async (roles, port, metricsPort, runtime?) => {
    const ports = { FEEDMESH_GRPC_PORT: String(port), FEEDMESH_METRICS_PORT: String(metricsPort) };
    const server = await launchFeedmesh({ env: { ...env, ...ports }, args: ['--roles', roles], runtime });
    cleanUps.push(server.kill);
    return { ...server, metricsUrl: `http://127.0.0.1:${metricsPort}` };
  };
  const [edge, core, worker] = await Promise.all([
    launch('gateway,graph', edgePort, metricsPorts[0]),
    launch(CORE, corePort, metricsPorts[1]),
    launch('fanout', 0, metricsPorts[2], 'deno'),
  ]);
  const api = grpcApi(({ name }) => (name === 'GraphService' ? edgePort : corePort));
  for (const reader of READERS) await api.follow(reader, 'author');
  for (const reader of READERS) await api.firstPage(reader);
  const ask = async (path) => {
    const answer = await (await fetch(`http://127.0.0.1:${prometheusPort}/api/v1/${path}`)).json();
    expect(answer, path).toMatchObject({ status: 'success' });
    return answer.data;
  };
  return { edge, core, worker, api, receiver, ask };
}

beforeAll(async () => {
  site = await startSite();
}, 240_000);
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

const gateway = gatewayAt(() => site.edge.httpPort);
const scrape = async ({ metricsUrl }) => (await fetch(`${metricsUrl}/metrics`)).text();
const valuesOf = async (query) =>
  (await site.ask(`query?query=${encodeURIComponent(query)}`)).result.map(({ value }) => Number(value[1]));

describe('traces', () => {
  const post = { authorId: 'author', text: TEXT };
  const WAYS = {
    gRPC: (headers) => site.api.publish.createPost(post, { headers }),
    Connect: (headers) =>
      fetch(`http://127.0.0.1:${site.core.httpPort}/feedmesh.v1.PublishService/CreatePost`, {
        method: 'POST',
        headers: { ...headers, authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' },
        body: JSON.stringify(post),
      }),
    gateway: (headers) => gateway.call('POST /v1/posts', { as: 'author', headers, body: { text: TEXT } }),
  };

  /** Each span with those above it, down from the caller's. */
  function pathsOf(traceId) {
    const spans = site.receiver.spans.filter((span) => span.traceId === traceId);
    const pathOf = (span) => {
      if (!span) return 'missing';
      const own = `${span.name.replace(/.*\//, '')} in ${span.service}`;
      if (span.parentSpanId === CALLER_SPAN) return own;
      return `${pathOf(spans.find(({ spanId }) => spanId === span.parentSpanId))} > ${own}`;
    };
    return spans.map(pathOf);
  }

  test.each(Object.keys(WAYS))('one trace follows a post from %s into inboxes', async (way) => {
    const { traceId, headers } = newTrace();
    await WAYS[way](headers);
    const hop = way === 'gateway' ? 'CreatePost in feedmesh-gateway-graph > ' : '';
    const job = `${hop}CreatePost in feedmesh-${CORE.replaceAll(',', '-')} > process inbox_small in feedmesh-fanout`;
    await expect
      .poll(() => pathsOf(traceId))
      .toEqual(
        expect.arrayContaining([
          `${job} > ScanFollowers in feedmesh-gateway-graph`,
          `${job} > write inboxes in feedmesh-fanout`,
        ]),
      );
    const writes = site.receiver.spans.filter((span) => span.traceId === traceId && span.name.startsWith('write'));
    for (const { attributes } of writes) expect(Number(attributes['feedmesh.readers'])).toBe(READERS.length + 1);
  });

  test('only the traces that were asked for are sent, and they hold no text, user or key', () => {
    expect(new Set(site.receiver.spans.map(({ traceId }) => traceId)).size).toBe(3);
    expect(site.receiver.bodies.join()).not.toMatch(new RegExp([TEXT, API_KEY, 'author', 'eyJ'].join('|')));
  });
});

describe('metrics', () => {
  test('they have the exact calls and reads, and agree with GetStatus', async () => {
    const { api, edge, core } = site;
    await api.settle();
    await expect(api.publish.getPost({ postId: 'none' })).rejects.toThrow();
    await api.firstPage('ann');

    const calls = (method, forwarded, code) =>
      `feedmesh_calls_total{rpc_service="PublishService",method="${method}",forwarded="${forwarded}",code="${code}"}`;
    const expected = [
      [edge, `${calls('CreatePost', true, 'ok')} 1`],
      [core, `${calls('CreatePost', false, 'ok')} 3`],
      [core, `${calls('GetPost', false, 'not_found')} 1`],
      [core, 'feedmesh_inbox_reads_total{result="hit"} 1'],
      [core, 'feedmesh_inbox_reads_total{result="miss"} 3'],
      [core, 'duration_seconds_count{rpc_service="TimelineService",method="GetHomeTimeline",forwarded="false"} 4'],
    ];
    for (const [process, line] of expected) await expect.poll(() => scrape(process)).toContain(`${line}\n`);
    const readsInStatus = async () =>
      (await api.admin.getStatus({})).reads.map(({ readsByLatency }) => readsByLatency.reduce((a, b) => a + b));
    await expect.poll(readsInStatus).toEqual([4]);
  });

  test('Prometheus scrapes every process, and every query of the dashboard returns numbers', async () => {
    await expect.poll(() => valuesOf('up'), { timeout: 30_000 }).toEqual([1, 1, 1]);
    const { panels } = JSON.parse(readFileSync(join(import.meta.dirname, 'dashboard.json'), 'utf8'));
    let empty = panels
      .flatMap(({ targets = [] }) => targets)
      .map(({ expr }) => expr.replaceAll('$__rate_interval', '1m').replaceAll('$namespace', '.*'));
    expect(empty.length).toBeGreaterThan(20);
    const afterSomeTraffic = async () => {
      await site.api.interaction.like({ userId: 'ann', postId: await site.api.post('author') });
      await site.api.firstPage('ann');
      const answers = await Promise.all(empty.map(valuesOf));
      empty = empty.filter((_, index) => !answers[index].some(Number.isFinite));
      return empty;
    };
    await expect.poll(afterSomeTraffic, { interval: 500, timeout: 30_000 }).toEqual([]);
  });

  test("the rules' metrics exist, but for node_exporter's, and the manual lists every metric", async () => {
    const [{ rules }] = (await site.ask('rules')).groups;
    const used = new Set(rules.flatMap(({ query }) => query.match(/\b(feedmesh|node)_\w+/g)));
    const scraped = await site.ask('label/__name__/values');
    expect([...used].filter((name) => !scraped.includes(name)).sort()).toEqual(
      ['receive_bytes_total', 'speed_bytes', 'transmit_bytes_total'].map((name) => `node_network_${name}`),
    );
    const manual = readFileSync(join(import.meta.dirname, '../../docs/monitoring.md'), 'utf8');
    const texts = await Promise.all([site.edge, site.core, site.worker].map(scrape));
    const names = texts.join('\n').match(/(?<=^# TYPE )\w+/gm);
    expect(names.filter((name) => !manual.includes(`\`${name}`))).toEqual([]);
  });

  test('end users cannot reach them or add a label, and the metrics port serves nothing else', async () => {
    const { edge } = site;
    for (const [path, status] of [
      ['/metrics', 401],
      ['/metrics?x', 401],
      ['/v1/metrics', 404],
      ['/v1/../metrics', 404],
      ['/v1/%2e%2e/metrics', 404],
      ['/v1/posts/made-up', 404],
    ])
      expect((await gateway.call(`GET ${path}`, { as: 'ann' })).status, path).toBe(status);
    expect(await scrape(edge)).toContain('feedmesh_gateway_errors_total{reason="NO_SUCH_ROUTE"} 3\n');
    expect(await scrape(edge)).not.toContain('made-up');
    const headers = { authorization: `Bearer ${API_KEY}` };
    for (const path of ['/v1/timeline/home', '/console/', '/feedmesh.v1.GraphService/GetAccount'])
      expect((await fetch(edge.metricsUrl + path, { headers })).status, path).toBe(404);
  });
});

// Last, as it ends a process.
test('logs are JSON, name the trace of a failed call, and hold no text or key', async () => {
  const { edge, core, worker } = site;
  await core.kill();
  const { traceId, headers } = newTrace();
  const token = await tokenOf('author');
  expect((await gateway.call('POST /v1/posts', { token, headers, body: { text: TEXT } })).status).toBe(503);
  const logs = () => [edge, core, worker].map((process) => process.output()).join('');
  await expect.poll(logs).toContain(traceId);
  const lines = logs().trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ msg: 'CreatePost failed', trace_id: traceId }),
  );
  for (const secret of [TEXT, API_KEY, JWT_SECRET, token]) expect(logs()).not.toContain(secret);
});
