// Test projects: release
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { projectRoot } from '../scripts/paths.ts';
import { planFor } from '../services/cli/plan/sizing.ts';
import { readWorkload } from '../services/cli/plan/workload.ts';
import { checkPeers } from '../services/host/roles.ts';
import { serverSettings } from '../services/host/settings.ts';
import { readSettings, variableOf } from '../services/platform/config.ts';
import { STORAGE_FORMAT } from '../services/platform/storage-format.ts';
import { CHART, componentOf, containerOf, feedmeshWorkloads, ofKind, render, SETUPS, STORES } from './testing/helm.ts';

const rendered = {};
beforeAll(async () => {
  for (const [setup, values] of Object.entries(SETUPS)) rendered[setup] = await render(values);
});

const envOf = (workload) => Object.fromEntries(containerOf(workload).env.map(({ name, value }) => [name, value]));
const workloadOf = (objects, component) => feedmeshWorkloads(objects).find((each) => componentOf(each) === component);
const settingsOf = (workload) =>
  readSettings(serverSettings, envOf(workload), { roles: containerOf(workload).args[2] });

test("the chart's version is the package's", () => {
  const { version } = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
  expect(parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'))).toMatchObject({ version, appVersion: version });
});

test("the chart's storage format is the program's", () => {
  const { annotations } = workloadOf(rendered['5m'], 'graph').spec.template.metadata;
  expect(annotations).toEqual({ 'feedmesh/storage-format': String(STORAGE_FORMAT) });
});

test.each(Object.keys(SETUPS))('%s gives each pod only settings that the program knows and takes', (setup) => {
  const known = Object.keys(serverSettings).map(variableOf);
  for (const workload of feedmeshWorkloads(rendered[setup])) {
    expect(known).toEqual(expect.arrayContaining(Object.keys(envOf(workload))));
    expect(workload.spec.template.spec.enableServiceLinks).toBe(false);
    const settings = settingsOf(workload);
    if (workload.kind === 'Job') continue;
    checkPeers(settings);
    expect(settings.host).toBe('::');
    const graceMs = workload.spec.template.spec.terminationGracePeriodSeconds * 1000;
    expect(graceMs).toBeGreaterThan(settings.shutdownDelayMs + settings.deadlineMs);
  }
});

test.each(['500k', '5m', '50m'])('%s scales as feedmesh plan says', (dailyUsers) => {
  const replicasAt = (peakFactor) => planFor(readWorkload({ dailyUsers, ranked: '10%', peakFactor })).replicas;
  for (const scaler of ofKind(rendered[dailyUsers], 'HorizontalPodAutoscaler')) {
    const role = componentOf(scaler);
    expect(scaler.spec, role).toMatchObject({ minReplicas: replicasAt(1)[role], maxReplicas: 2 * replicasAt(3)[role] });
    // Or each upgrade would undo the autoscaler's work.
    expect(workloadOf(rendered[dailyUsers], role).spec.replicas).toBeUndefined();
  }
});

test('the Ingress passes only /v1/, and the policies admit each peer to its ports only', () => {
  const [{ spec }] = ofKind(rendered.trial, 'Ingress');
  expect(spec.defaultBackend).toBeUndefined();
  expect(spec.rules.flatMap(({ http }) => http.paths.map(({ path }) => path))).toEqual(['/v1/']);

  const admitted = (objects) =>
    ofKind(objects, 'NetworkPolicy').flatMap((policy) =>
      policy.spec.ingress.map(({ from: [peer], ports = [] }) => {
        const [label] = Object.values((peer.podSelector ?? peer.namespaceSelector).matchLabels);
        return [componentOf(policy), label, ...ports.map(({ port }) => port)].join(' ');
      }),
    );
  const byDefault = ['pods feedmesh', 'pods true 50051 8080'];
  expect(admitted(rendered['5m'])).toEqual(byDefault);
  expect(admitted(rendered.trial)).toEqual([...byDefault, 'pods monitoring 9464', 'gateway edge 8080']);
});

test('a pod gets only the secrets that it has a use for', () => {
  const secretsOf = (component) =>
    containerOf(workloadOf(rendered['5m'], component)).env.flatMap(
      ({ valueFrom }) => valueFrom?.secretKeyRef.key ?? [],
    );
  expect(secretsOf('gateway')).toEqual(['api-key', 'jwt-secret', 'nats', 'redis']);
  expect(secretsOf('timeline')).toEqual(['api-key', 'nats', 'redis']);
  expect(secretsOf('migrate')).toEqual(['nats', 'redis']);
});

test("a role's values beat the shared ones, and what is turned off is left out", async () => {
  const objects = await render([
    STORES,
    {
      settings: {
        FEEDMESH_PULL_THRESHOLD: 1_000_000,
        FEEDMESH_HOST: '0.0.0.0',
        FEEDMESH_JWKS_URL: 'https://login.example/jwks',
      },
      secrets: { FEEDMESH_JWT_SECRET: null },
      connectionsPerPeer: 2,
      recreatePods: true,
      defaults: { podAnnotations: { team: 'feeds' } },
      roles: {
        ranking: { enabled: false },
        gateway: { settings: { FEEDMESH_SHUTDOWN_DELAY_MS: 0, FEEDMESH_JWT_AUDIENCE: 'feed' } },
      },
    },
  ]);
  const gateway = workloadOf(objects, 'gateway');
  expect(settingsOf(gateway)).toMatchObject({
    pullThreshold: 1_000_000,
    host: '0.0.0.0',
    shutdownDelayMs: 0,
    maxConnectionAgeMs: 60_000,
    rankingUrl: '',
    graphUrl: 'http://feedmesh-graph.feeds.svc:50051,http://feedmesh-graph.feeds.svc:50051',
  });
  expect(gateway.spec.strategy).toEqual({ type: 'Recreate' });
  expect(gateway.spec.template.metadata.annotations).toMatchObject({ team: 'feeds' });
  expect(envOf(gateway)).not.toHaveProperty('FEEDMESH_JWT_SECRET');
  expect(settingsOf(workloadOf(objects, 'graph')).shutdownDelayMs).toBe(10_000);
  expect(objects.map(componentOf)).not.toContain('ranking');
});

test.each(
  [
    [[], 'a cluster needs FEEDMESH_CASSANDRA'],
    [[STORES, { trial: { enabled: true } }], 'FEEDMESH_CASSANDRA cannot be set with'],
    [['embedded', { trial: { enabled: true } }], 'exclude each other'],
    [['embedded', { defaults: { replicas: { max: 2 } } }], 'one pod'],
    [[STORES, { secrets: { FEEDMESH_API_KEY: null } }], 'needs secrets.FEEDMESH_API_KEY'],
    [[STORES, { roles: { graph: { replicas: { min: 3 } } } }], 'roles.graph.replicas.min is above its max'],
    [[STORES, { files: { FEEDMESH_TLS_CERT: { secret: 'tls', key: 'tls.crt' } } }], 'go together'],
    [[STORES, { ingress: { enabled: true } }], 'needs ingress.host'],
    [[STORES, { ingress: { enabled: true, host: 'feed.example' } }], 'needs networkPolicy.ingressFrom'],
    [[STORES, { serviceMonitor: { enabled: true } }], 'needs networkPolicy.metricsFrom'],
    [[STORES, { settings: { FEEDMESH_JWKS_URL: 'https://login.example/jwks' } }], 'requires FEEDMESH_JWT_AUDIENCE'],
    [[STORES, { replicaCount: 2 }], /schema.*replicaCount/s],
    [[STORES, { roles: { timelines: {} } }], /schema.*timelines/s],
    [[STORES, { roles: { graph: { enabled: false } } }], /schema.*roles\/graph/s],
    [[STORES, { settings: { FEEDMESH_API_KEY: 'plain' } }], /schema.*FEEDMESH_API_KEY/s],
    [[STORES, { roles: { gateway: { settings: { FEEDMESH_JWT_SECRET: 'plain' } } } }], /schema.*FEEDMESH_JWT_SECRET/s],
    [[STORES, { settings: { FEEDMESH_REDIS: 'redis://user:password@redis' } }], /schema.*FEEDMESH_REDIS/s],
    [[STORES, { settings: { FEEDMESH_GRPC_PORT: 1 } }], /schema.*FEEDMESH_GRPC_PORT/s],
    [[STORES, { secrets: { FEEDMESH_HOOK_KEY: 'plain' } }], /schema.*FEEDMESH_HOOK_KEY/s],
  ].map(([values, error]) => [error, values]),
)('bad values are refused: %s', async (error, values) => {
  await expect(render(values)).rejects.toThrow(error);
});
