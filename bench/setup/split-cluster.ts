import { randomUUID } from 'node:crypto';
import { freePort } from '../../scripts/launch.ts';
import { LOOPBACK } from '../load/client.ts';
import type { EncodedCall, GrpcClient } from '../load/grpc.ts';
import type { Bench } from './bench.ts';
import type { Cleanups } from './cleanups.ts';
import { type Deployment, type Settings, startCluster } from './deployment.ts';

const SERVICE_ROLES = ['publish', 'graph', 'interaction', 'timeline', 'ranking', 'notification', 'admin'];

/**
 * Starts each role but the gateway in a process of its own, as the Helm chart does. `grpc` sends a call to the role
 * that serves it. The processes are named `server:<role>`, so that `measure` adds up their CPU time.
 */
export async function startSplitCluster(
  { stores, sizes, runtime }: Bench,
  settings: Settings,
  cleanups: Cleanups,
): Promise<Pick<Deployment, 'grpc' | 'processes'>> {
  const ports: Record<string, string> = {};
  const sharedSettings: Settings = { ...settings, FEEDMESH_API_KEY: randomUUID() };
  for (const role of SERVICE_ROLES) {
    ports[role] = String(await freePort());
    sharedSettings[`FEEDMESH_${role.toUpperCase()}_URL`] = `http://${LOOPBACK}:${ports[role]}`;
  }
  const servers = new Map<string, Deployment>();
  for (const role of [...SERVICE_ROLES, 'fanout']) {
    const roleSettings = { ...sharedSettings, FEEDMESH_ROLES: role, FEEDMESH_GRPC_PORT: ports[role] ?? '0' };
    const options = { pullThreshold: sizes.pullThreshold, runtime, nodeArgs: [], settings: roleSettings };
    servers.set(role, await startCluster(stores, options, cleanups));
  }
  const timeline = servers.get('timeline') as Deployment;
  const getClient = ({ headers }: EncodedCall): GrpcClient => {
    const [, service = ''] = /(\w+)Service\//.exec(String(headers[':path'])) ?? [];
    return (servers.get(service.toLowerCase()) as Deployment).grpc;
  };
  const grpc: GrpcClient = {
    ...timeline.grpc,
    send: (call) => getClient(call).send(call),
    call: (method, request) => getClient(timeline.grpc.encode(method, request)).call(method, request),
  };
  const pids = Object.fromEntries([...servers].map(([role, { processes }]) => [`server:${role}`, processes.server]));
  const { 'server:timeline': _, ...otherPids } = pids;
  return { grpc, processes: { server: timeline.processes.server, ...otherPids, ...stores.pids } };
}
