import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { freePort } from '../../scripts/free-port.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { componentOf, containerOf, feedmeshWorkloads, ofKind } from './helm.ts';

/**
 * Does for rendered objects what Kubernetes would: fills in references from `sources` (Secrets and ConfigMaps, by name
 * and key), makes volumes, and routes Services to pods. Only addresses and paths change, to local ones.
 */
export async function placePods(objects, sources) {
  const lookUp = (name, key) => sources[name]?.[key] ?? expect.fail(`nothing provides ${key} of ${name}`);
  const pods = await Promise.all(feedmeshWorkloads(objects).map((workload) => place(workload, lookUp)));

  function portBehind(serviceName, port) {
    const { spec } = ofKind(objects, 'Service').find(({ metadata }) => metadata.name === serviceName);
    const selected = pods.filter(({ labels }) =>
      Object.entries(spec.selector).every(([key, is]) => labels[key] === is),
    );
    expect(selected).toHaveLength(1);
    return selected[0].localPort(spec.ports.find((each) => [each.port, each.name].includes(port)).targetPort);
  }

  for (const { env } of pods) {
    for (const [name, value] of Object.entries(env)) {
      env[name] = value.replace(
        /([\w-]+)\.feeds\.svc:(\d+)/g,
        (_, host, port) => `127.0.0.1:${portBehind(host, +port)}`,
      );
    }
  }
  return { pods, portBehind };
}

async function place(workload, lookUp) {
  const { metadata, spec } = workload.spec.template;
  const container = containerOf(workload);
  const root = await scratchDirectory();
  for (const { name, mountPath } of container.volumeMounts) {
    await mkdir(join(root, mountPath), { recursive: true });
    for (const source of spec.volumes.find((volume) => volume.name === name)?.projected?.sources ?? []) {
      const { name: from, items } = source.secret ?? source.configMap;
      for (const { key, path } of items) await writeFile(join(root, mountPath, path), lookUp(from, key));
    }
  }
  const ports = await Promise.all((container.ports ?? []).map(async (port) => ({ ...port, local: await freePort() })));
  const localPort = (port) => ports.find(({ name, containerPort }) => [name, containerPort].includes(port)).local;

  function localValue({ name, value, valueFrom }) {
    if (valueFrom) return lookUp(valueFrom.secretKeyRef.name, valueFrom.secretKeyRef.key);
    if (name.endsWith('_PORT')) return String(localPort(Number(value)));
    if (value === '::') return '127.0.0.1';
    if (!value.startsWith('/')) return value;
    // The rest of a container's file system is read-only, and holds nothing of the operator's.
    expect(container.volumeMounts.some(({ mountPath }) => `${value}/`.startsWith(`${mountPath}/`))).toBe(true);
    return join(root, value);
  }

  const env: Record<string, string> = Object.fromEntries(container.env.map((each) => [each.name, localValue(each)]));
  return { component: componentOf(workload), labels: metadata.labels, container, env, localPort };
}
