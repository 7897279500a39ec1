import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { inject, onTestFinished } from 'vitest';
import { dropNamespace } from '../../../scripts/launch.ts';
import { readSettings } from '../../platform/config.ts';
import { serverSettings } from '../settings.ts';
import { migrate } from '../stores.ts';

export const ALL_DEPLOYMENTS = ['embedded', 'cluster'] as const;
export type DeploymentKind = (typeof ALL_DEPLOYMENTS)[number];

/** The deployments of the test project that is running. */
export const DEPLOYMENTS: DeploymentKind[] = inject('deployments');
/** For a block that must run once, in a file that belongs to both the `embedded` and the `cluster` project. */
export const EMBEDDED_ONLY = DEPLOYMENTS.filter((kind) => kind === 'embedded');

export const API_KEY = 'test-key';

/** Empty, migrated storage of its own, as the variables that point a server at it. */
export async function createStorage(
  kind: DeploymentKind,
  overrides: Record<string, string> = {},
  { isMigrated = true } = {},
) {
  if (kind === 'cluster' && !DEPLOYMENTS.includes(kind))
    throw new Error("createStorage('cluster') needs the header '// Test projects: cluster' in the test file");
  const namespace = `test_${randomBytes(6).toString('hex')}`;
  const dataDir = await mkdtemp(join(tmpdir(), 'feedmesh-test-'));
  const env: Record<string, string> = {
    ...(kind === 'cluster' ? inject('stack') : {}),
    FEEDMESH_NAMESPACE: namespace,
    FEEDMESH_DATA_DIR: dataDir,
    FEEDMESH_API_KEY: API_KEY,
    FEEDMESH_SWEEP_INTERVAL_MS: '500',
    FEEDMESH_SHADOW_EVERY: '0',
    FEEDMESH_EVENT_BATCH_MS: '0',
    // Tests starve the machine, which must not pass for an outage.
    FEEDMESH_REDIS_TIMEOUT_MS: '4000',
    FEEDMESH_CASSANDRA_TIMEOUT_MS: '12000',
    ...overrides,
  };
  const settings = readSettings(serverSettings, env);
  if (isMigrated) await migrate(settings);
  return {
    env,
    settings,
    /** Deletes this namespace's Redis keys that start with `prefix`. */
    async flushRedis(prefix = '') {
      const redis = new Redis(settings.redis);
      const keys = await redis.keysBuffer(`${namespace}:${prefix}*`);
      if (keys.length > 0) await redis.del(keys);
      redis.disconnect();
    },
    async remove() {
      if (kind === 'cluster') await dropNamespace(inject('stack'), namespace);
      await rm(dataDir, { recursive: true, force: true });
    },
  };
}

/** Like `createStorage`, but removed when the test ends. */
export async function createStorageForTest(...args: Parameters<typeof createStorage>) {
  const storage = await createStorage(...args);
  onTestFinished(storage.remove);
  return storage;
}

let ids = 0;

/** Ids that no other test on the same storage uses: `const { reader, author } = freshIds()`. */
export function freshIds(): Record<string, string> {
  const suffix = ids++;
  return new Proxy({}, { get: (_, name) => `${String(name)}-${suffix}` });
}
