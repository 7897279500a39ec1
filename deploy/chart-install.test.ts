// Test projects: release
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import waitFor from 'p-wait-for';
import { beforeAll, expect, test } from 'vitest';
import { scratchDirectory } from '../scripts/testing/scratch.ts';
import { useApiServer } from './testing/api-server.ts';
import { CHART, containerOf, helm, SETUPS, STORES } from './testing/helm.ts';

const cluster = useApiServer();

async function create(path, object) {
  expect(await cluster.call(path, object)).toMatchObject({ status: 201 });
}

// In place of the Prometheus Operator's definition, so a ServiceMonitor's fields are not checked.
beforeAll(async () => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'servicemonitors.monitoring.coreos.com' },
    spec: {
      group: 'monitoring.coreos.com',
      scope: 'Namespaced',
      names: { plural: 'servicemonitors', kind: 'ServiceMonitor' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await waitFor(async () => (await cluster.call('/apis/monitoring.coreos.com/v1')).status === 200);
});

/** The pod that a controller would make. */
function podOf({ metadata: { name }, spec: { template, volumeClaimTemplates = [] } }) {
  const claims = volumeClaimTemplates.map(({ metadata }) => ({
    name: metadata.name,
    persistentVolumeClaim: { claimName: metadata.name },
  }));
  const volumes = [...(template.spec.volumes ?? []), ...claims];
  return { metadata: { ...template.metadata, name }, spec: { ...template.spec, volumes } };
}

test.each([
  ['embedded', { deployments: 0, statefulsets: 1, jobs: 0, horizontalpodautoscalers: 0, poddisruptionbudgets: 0 }],
  ['500k', { deployments: 9, statefulsets: 0, jobs: 1, horizontalpodautoscalers: 9, poddisruptionbudgets: 9 }],
  ['5m', { deployments: 9, statefulsets: 0, jobs: 1, horizontalpodautoscalers: 9, poddisruptionbudgets: 9 }],
  ['50m', { deployments: 9, statefulsets: 0, jobs: 1, horizontalpodautoscalers: 9, poddisruptionbudgets: 9 }],
  ['trial', { deployments: 9, statefulsets: 3, jobs: 1, horizontalpodautoscalers: 0, poddisruptionbudgets: 0 }],
])('%s passes a strict lint, installs and upgrades, and its pods are restricted ones', async (setup, counts) => {
  const namespace = `feeds-${setup}`;
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await create('/api/v1/namespaces', { metadata: { name: namespace, labels } });
  // The trial's release has the longest name that Helm takes.
  const name = setup === 'trial' ? 'n'.repeat(53) : 'feedmesh';
  const release = [name, CHART, `--namespace=${namespace}`, '--qps=1000', '--burst-limit=1000'];
  async function stored() {
    const groups = ['apps/v1', 'apps/v1', 'batch/v1', 'autoscaling/v2', 'policy/v1'];
    const lists = Object.keys(counts).map(async (kind, at) => {
      const { items } = (await cluster.call(`/apis/${groups[at]}/namespaces/${namespace}/${kind}`)).body;
      expect(items, kind).toHaveLength(counts[kind]);
      return [kind, items];
    });
    return Object.fromEntries(await Promise.all(lists));
  }

  await helm(['lint', '--strict', CHART], SETUPS[setup]);
  await helm(['install', ...release], SETUPS[setup], cluster.kubeconfig);
  const before = await stored();
  await helm(['upgrade', ...release], [...SETUPS[setup], { image: { tag: 'next' } }], cluster.kubeconfig);
  const { deployments, statefulsets, jobs } = await stored();

  for (const { spec } of deployments) expect(spec.strategy.type).toBe('RollingUpdate');
  for (const job of jobs) expect(job.metadata.name).not.toBe(before.jobs[0].metadata.name);
  for (const workload of [...deployments, ...statefulsets, ...jobs]) {
    const { name, image, securityContext } = containerOf(workload);
    expect(image.endsWith(':next')).toBe(name === 'feedmesh');
    expect(securityContext.readOnlyRootFilesystem).toBe(true);
    await create(`/api/v1/namespaces/${namespace}/pods?dryRun=All`, podOf(workload));
  }
});

test('an upgrade stops the old pods first only if the storage format changes', async () => {
  // The chart of format 1 has no annotation on its pods.
  const oldChart = await scratchDirectory();
  await cp(CHART, oldChart, { recursive: true });
  const templatePath = join(oldChart, 'templates/servers.yaml');
  await writeFile(templatePath, (await readFile(templatePath, 'utf8')).replace(/^ *annotations: .*\n/m, ''));

  async function deployAndListStrategies(chart) {
    const flags = ['--install', '--namespace=format', '--create-namespace', '--qps=1000', '--burst-limit=1000'];
    await helm(['upgrade', 'feedmesh', chart, ...flags], [STORES], cluster.kubeconfig);
    const { items } = (await cluster.call('/apis/apps/v1/namespaces/format/deployments')).body;
    return items.map(({ spec }) => spec.strategy);
  }
  const rollingUpdate = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 0, maxSurge: '10%' } };
  expect(await deployAndListStrategies(oldChart)).toEqual(Array(9).fill(rollingUpdate));
  expect(await deployAndListStrategies(CHART)).toEqual(Array(9).fill({ type: 'Recreate' }));
  expect(await deployAndListStrategies(CHART)).toEqual(Array(9).fill(rollingUpdate));
});
