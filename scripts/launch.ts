import { join } from 'node:path';
import { type Child, startChild } from './child.ts';
import { projectRoot } from './paths.ts';
import { defaultRuntime, denoRunArgs, findDeno, type Runtime } from './runtime.ts';

export { dropNamespace } from './drop-namespace.ts';
export { freePort } from './free-port.ts';

const getMainFile = (buildRoot = projectRoot): string => join(buildRoot, 'dist', 'services', 'cli', 'main.js');

export interface LaunchOptions {
  env: NodeJS.ProcessEnv;
  /** Arguments after `serve`. */
  args?: string[];
  /** Arguments to Node itself, such as `--cpu-prof`. With any, the runtime is Node. */
  nodeArgs?: string[];
  runtime?: Runtime;
  /** The Node to run, if not this one. */
  nodePath?: string;
  /** The built checkout to run, if not this one. */
  buildRoot?: string;
}

interface ListeningPorts {
  grpcPort: number;
  httpPort: number;
}

export interface LaunchedFeedmesh extends ListeningPorts, Pick<Child, 'exited' | 'freeze' | 'thaw'> {
  pid: number;
  /** Its stdout and stderr so far. */
  output(): string;
  /** Shuts it down gracefully and waits for its exit. */
  stop(): Promise<void>;
  /** Crashes it and waits for its exit. */
  kill(): Promise<void>;
}

export interface CommandResult {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts the built `feedmesh serve`, on free ports unless `env` names others, and resolves once it listens. */
export async function launchFeedmesh({ env, args = [], ...options }: LaunchOptions): Promise<LaunchedFeedmesh> {
  const child = await startModule(getMainFile(options.buildRoot), {
    ...options,
    args: ['serve', ...args],
    env: { FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0', ...env },
  });
  return whenListening(child);
}

/** For a `feedmesh serve` that was started in some other way. */
export async function whenListening(child: Child): Promise<LaunchedFeedmesh> {
  const ports = await child.waitFor(() => findListeningPorts(child.stderr()));
  const { pid, exited, output, stop, kill, freeze, thaw } = child;
  return { ...ports, pid, exited, output, stop, kill, freeze, thaw };
}

/** Runs any other `feedmesh` command to its end. A failing one resolves too, with its code. */
export async function runFeedmesh(
  args: string[],
  env: NodeJS.ProcessEnv = {},
  runtime?: Runtime,
  buildRoot?: string,
): Promise<CommandResult> {
  const child = await startModule(getMainFile(buildRoot), { args, env, runtime });
  return { code: await child.exited, stdout: child.stdout(), stderr: child.stderr() };
}

/** Runs a built module under Node, or under Deno with the permissions that Feedmesh gets. */
export function startModule(file: string, options: LaunchOptions): Promise<Child> {
  const { args = [], env, nodeArgs = [], runtime = defaultRuntime(), nodePath = process.execPath } = options;
  if (runtime === 'node' || nodeArgs.length > 0)
    return startChild(nodePath, [...nodeArgs, file, ...args], isolatedEnv(env));
  return startChild(findDeno(), [...denoRunArgs(env), file, ...args], isolatedEnv(env));
}

/** Settings exported in a developer's shell must not point a test at their data. */
export function isolatedEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('FEEDMESH_'));
  return { ...Object.fromEntries(inherited), DENO_NO_UPDATE_CHECK: '1', ...env };
}

function findListeningPorts(log: string): ListeningPorts | undefined {
  const line = /^\{.*"msg":"listening".*\}\n/m.exec(log)?.[0];
  if (!line) return undefined;
  const { grpcPort, httpPort } = JSON.parse(line) as ListeningPorts;
  return { grpcPort, httpPort };
}
