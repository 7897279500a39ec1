import { randomUUID } from 'node:crypto';
import { type LaunchOptions, launchFeedmesh, runFeedmesh } from '../../scripts/launch.ts';
import { LOOPBACK } from '../load/client.ts';
import { connectGrpc, type GrpcClient } from '../load/grpc.ts';
import type { Processes } from '../measure/cpu.ts';
import { INBOX_CAP } from '../sizes.ts';
import type { Cleanups } from './cleanups.ts';
import type { ServerRuntime } from './runtime.ts';
import type { Stores } from './stores.ts';

const PROBLEM_LOG_LINE = /^\{"level":("(warn|error|fatal)"|[456]0).*/gm;
const LOG_LINES_SHOWN = 10;

/** FEEDMESH_ variables, beside those that every server of the benchmark gets. */
export type Settings = Record<string, string>;

export const DEFAULTS: Settings = {};
/** Warming one scenario's readers would otherwise be charged to the scenarios after it. */
export const NO_WARMING: Settings = { FEEDMESH_WARM_RATE: '0' };

/** One Feedmesh process, with all roles unless its settings name some. */
export interface Deployment {
  grpc: GrpcClient;
  grpcPort: number;
  httpPort: number;
  apiKey: string;
  processes: Processes & { server: number };
  /** Points a `feedmesh` command at this server. */
  commandEnv: NodeJS.ProcessEnv;
  /** Gives another process the same stores, and this one as the owner of posts, follows and reactions. */
  peerEnv: NodeJS.ProcessEnv;
}

export interface ClusterOptions {
  pullThreshold: number;
  runtime: ServerRuntime;
  nodeArgs: string[];
  settings: Settings;
}

export async function startCluster(stores: Stores, options: ClusterOptions, cleanups: Cleanups): Promise<Deployment> {
  const env = {
    ...stores.env,
    FEEDMESH_API_KEY: randomUUID(),
    FEEDMESH_NAMESPACE: stores.namespace,
    FEEDMESH_PULL_THRESHOLD: String(options.pullThreshold),
    FEEDMESH_INBOX_CAP: String(INBOX_CAP),
    ...options.settings,
  };
  await runCommand(['migrate'], env, options.runtime.buildRoot);
  const deployment = await start(env, { ...options.runtime, nodeArgs: options.nodeArgs }, cleanups);
  return { ...deployment, processes: { ...deployment.processes, ...stores.pids } };
}

export function startEmbedded(
  dataDirectory: string,
  settings: Settings,
  cleanups: Cleanups,
  runtime?: ServerRuntime,
): Promise<Deployment> {
  return start(
    { FEEDMESH_API_KEY: randomUUID(), FEEDMESH_DATA_DIR: dataDirectory, ...settings },
    { ...runtime },
    cleanups,
  );
}

/** A second process on the cluster's stores, with these roles alone. */
export function startPeer(
  cluster: Deployment,
  roles: string,
  runtime: ServerRuntime,
  cleanups: Cleanups,
): Promise<Deployment> {
  return start({ ...cluster.peerEnv, FEEDMESH_API_KEY: cluster.apiKey, FEEDMESH_ROLES: roles }, runtime, cleanups);
}

export async function runCommand(args: string[], env: NodeJS.ProcessEnv, buildRoot?: string): Promise<void> {
  const { code, stdout, stderr } = await runFeedmesh(args, env, undefined, buildRoot);
  if (code !== 0) throw new Error(`feedmesh ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
}

async function start(
  env: { FEEDMESH_API_KEY: string } & NodeJS.ProcessEnv,
  options: Omit<LaunchOptions, 'env'>,
  cleanups: Cleanups,
): Promise<Deployment> {
  const server = await launchFeedmesh({ ...options, env });
  const apiKey = env.FEEDMESH_API_KEY;
  const grpc = connectGrpc(server.grpcPort, apiKey);
  cleanups.add(async () => {
    grpc.close();
    await server.stop();
    reportProblems(server.output());
  });
  const commandEnv = { FEEDMESH_API_KEY: apiKey, FEEDMESH_URL: `http://${LOOPBACK}:${server.httpPort}` };
  const url = `http://${LOOPBACK}:${server.grpcPort}`;
  const peerEnv = { ...env, FEEDMESH_PUBLISH_URL: url, FEEDMESH_GRAPH_URL: url, FEEDMESH_INTERACTION_URL: url };
  const { grpcPort, httpPort } = server;
  return { grpc, grpcPort, httpPort, apiKey, processes: { server: server.pid }, commandEnv, peerEnv };
}

/** A server that was retrying or falling back can give right replies and misleading figures. */
function reportProblems(log: string): void {
  const problems = log.match(PROBLEM_LOG_LINE);
  if (!problems) return;
  const latest = problems.slice(-LOG_LINES_SHOWN).join('\n');
  console.error(`The server logged ${problems.length} warnings or errors, ending with:\n${latest}`);
}
