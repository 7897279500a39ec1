import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import { Background } from '../../platform/background.ts';
import { createLogger } from '../../platform/logger.ts';
import { SETTLING_MS } from '../../timeline/coverage.ts';
import { startRoles } from '../roles.ts';
import { closeStores, openStores } from '../stores.ts';
import { localApi } from './api.ts';
import { createStorage, type DeploymentKind, freshIds } from './deployment.ts';
import { releaseAll } from './hold.ts';

const logger = createLogger(process.env.TEST_LOG_LEVEL ?? 'silent');

export const openTestStores = (settings) => openStores(settings, new Background(logger));

/** Real stores for one `describe` block, with no service running on them. Use the fields inside tests only. */
export function useStores(kind: DeploymentKind, env: Record<string, string> = {}) {
  const context = {} as {
    storage: Awaited<ReturnType<typeof createStorage>>;
    stores: Awaited<ReturnType<typeof openStores>>;
  };
  beforeAll(async () => {
    context.storage = await createStorage(kind, env);
    context.stores = await openTestStores(context.storage.settings);
  });
  afterEach(() => {
    releaseAll();
    vi.restoreAllMocks();
    vi.useRealTimers();
  });
  afterAll(async () => {
    await closeStores(context.stores);
    await context.storage.remove();
  });
  return context;
}

/**
 * The whole product inside the test's process, on real stores whose calls a test can hold or fail.
 * `api` runs every role. A replica shares the stores with it and nothing else.
 */
export function useWorld(kind: DeploymentKind, env: Record<string, string> = {}) {
  const context = useStores(kind, env);
  const replicas: Background[] = [];
  const world = {
    api: undefined as ReturnType<typeof localApi>,
    get stores() {
      return context.stores;
    },
    get storage() {
      return context.storage;
    },
    /** A process that starts now, with empty caches, and lives until the test ends. */
    replica(settings = {}) {
      const background = new Background(logger);
      replicas.push(background);
      const roles = ['publish', 'graph', 'interaction', 'timeline', 'admin'] as const;
      return localApi(
        startRoles({ ...context.stores, background }, { ...context.storage.settings, roles, ...settings }).routes,
      );
    },
    /** Waits for delivery, and for what reads left to the background. */
    async settle() {
      await world.api.settle();
      // Any read catches up with the log. Until then the process remembers recent posts, which would hide a hole in a tier.
      await world.api.publish.batchGetPosts({});
      for (const background of [context.stores.background, ...replicas]) await background.idle();
    },
    /** Loses inboxes, shared caches and the change log. */
    async flushCaches() {
      if (kind === 'cluster') return context.storage.flushRedis();
      context.stores.inboxes.clear();
      context.stores.cache.clear();
      await context.stores.log.restart();
    },
    getPostKey: async (postId: string) => (await context.stores.posts.lookUpIds([postId]))[0].claim.key,
    /** Creates a reader who follows `authorIds` and has an inbox. Returns the reader's id. */
    async createWarmReader(...authorIds: string[]) {
      const { reader } = freshIds();
      for (const authorId of authorIds) await world.api.follow(reader, authorId);
      await world.api.walk(reader);
      await world.settle();
      return reader;
    },
    makeDormant: (userId: string) => makeDormant(context.stores, userId),
  };
  beforeAll(() => {
    world.api = localApi(startRoles(context.stores, context.storage.settings).routes);
  });
  afterEach(async () => {
    releaseAll();
    vi.restoreAllMocks();
    await Promise.all(replicas.splice(0).map((background) => background.stop()));
    await world.api.admin.resumeDelivery({});
  });
  return world;
}

/** Runs `task` with the clock set back, so that its posts are pushed on time and are old enough for blocks afterwards. */
export async function runInThePast<T>(task: () => Promise<T>, agoMs = 2 * SETTLING_MS): Promise<T> {
  const { now } = Date;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() - agoMs);
  return task().finally(() => clock.mockRestore());
}

/** As if the user had been away for 40 days: the inbox and the blocks have expired. */
export async function makeDormant(stores, userId: string) {
  await stores.inboxes.drop(userId);
  await stores.timelines.deleteBlocks(userId);
  await stores.timelines.setActiveAt([userId], Date.now() - 40 * 86_400_000);
}
