import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type LaunchedFeedmesh, launchFeedmesh, runFeedmesh } from '../../../scripts/launch.ts';
import { grpcApi } from './api.ts';
import { API_KEY, createStorage, type DeploymentKind } from './deployment.ts';

function withClients(server: LaunchedFeedmesh) {
  const [httpUrl, grpcAddress] = [`http://127.0.0.1:${server.httpPort}`, `127.0.0.1:${server.grpcPort}`];
  return { ...server, api: grpcApi(() => server.grpcPort), httpUrl, grpcAddress };
}

/** Runs a client command of the built `feedmesh` against `server`. */
export function runClientCommand({ httpUrl }, args: string[], env: Record<string, string> = {}) {
  return runFeedmesh(args, { FEEDMESH_URL: httpUrl, FEEDMESH_API_KEY: API_KEY, ...env });
}

/** One built server on storage of its own, for one `describe` block. Use the fields inside tests only. */
export function useLaunched(kind: DeploymentKind, env: Record<string, string> = {}) {
  const context = {} as ReturnType<typeof withClients>;
  let storage: Awaited<ReturnType<typeof createStorage>>;
  beforeAll(async () => {
    storage = await createStorage(kind, env);
    const server = await launchFeedmesh({ env: storage.env });
    Object.assign(context, withClients(server));
  });
  afterAll(async () => {
    await context.kill?.();
    await storage?.remove();
  });
  return context;
}

/** A built server that lives until the test ends, unless the test ends it first. */
export async function launchForTest(env: Record<string, string>, args: string[] = []) {
  const server = await launchFeedmesh({ env, args });
  onTestFinished(server.kill);
  return { ...withClients(server), env };
}
