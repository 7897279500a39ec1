// Test projects: cluster
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { launchEachRole } from '../testing/processes.ts';
import { checkRandomHistory, SHORT_HISTORY_SEED, TINY_LIMITS } from '../testing/random-history.ts';
import { makeDormant, useStores, useWorld } from '../testing/world.ts';

/** `MODEL_SEEDS=200 npm test -- model` searches further. */
const seeds = (usual: number, first = 1) =>
  Array.from({ length: Number(process.env.MODEL_SEEDS ?? usual) }, (_, index) => index + first);

describe('embedded', () => {
  const world = useWorld('embedded', TINY_LIMITS);

  test.each(seeds(3))('a random history equals the naive model (seed %i)', (seed) =>
    checkRandomHistory({ ...world, writer: world.api, reader: world.replica() }, seed, 600),
  );
});

describe('embedded, with a clock that runs fast enough for blocks and late pushes', () => {
  const CLOCK_RATE = 100;
  const { now } = Date;
  beforeAll(() => {
    const startMs = now();
    Date.now = () => startMs + CLOCK_RATE * (now() - startMs);
    return () => {
      Date.now = now;
    };
  });
  const world = useWorld('embedded', TINY_LIMITS);

  test.each(seeds(1, SHORT_HISTORY_SEED))('a random history equals the naive model (seed %i)', async (seed) => {
    const takeBlocks = vi.spyOn(world.stores.inboxes, 'takeBlocks');
    await checkRandomHistory({ ...world, writer: world.api, reader: world.replica() }, seed, 600);
    expect(takeBlocks.mock.settledResults.flatMap(({ value }) => value ?? [])).not.toEqual([]);
  });
});

describe('cluster, with each role in its own process and reads on second replicas', () => {
  const context = useStores('cluster', TINY_LIMITS);
  let cluster: Awaited<ReturnType<typeof launchEachRole>>;
  beforeAll(async () => {
    cluster = await launchEachRole(context.storage.env);
  });
  afterAll(() => cluster.stop());

  // A step costs far more here, so the history is short.
  test.each(seeds(1, SHORT_HISTORY_SEED))(
    'a random history equals the naive model (seed %i)',
    { timeout: 300_000 },
    (seed) => {
      const controls = {
        flushCaches: () => context.storage.flushRedis(),
        makeDormant: (userId) => makeDormant(context.stores, userId),
      };
      return checkRandomHistory({ ...controls, ...cluster }, seed, 400);
    },
  );
});
