// Test projects: embedded, cluster
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { idsOf } from '../host/testing/api.ts';
import { DEPLOYMENTS, EMBEDDED_ONLY, freshIds } from '../host/testing/deployment.ts';
import { useWorld } from '../host/testing/world.ts';
import { KEY_BYTES } from '../model/key.ts';
import { DAY_MS } from '../model/time.ts';
import { Background } from '../platform/background.ts';
import { unavailable } from '../platform/errors.ts';
import { createLogger } from '../platform/logger.ts';
import { Warmer } from './warmer.ts';

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_WARM_INTERVAL_MS: '200', FEEDMESH_RANK_BUDGET_MS: '30000' });
  const inboxOf = async (userId) => (await world.stores.inboxes.read([{ userId }]))[0];

  /** Loses the reader's inbox, and waits for the warmer to build it again. */
  async function waitForWarming(userId) {
    await world.stores.inboxes.drop(userId);
    await expect.poll(() => inboxOf(userId)).toBeDefined();
  }

  /** By the third warming of one reader, a whole round has begun and ended. */
  async function waitForRound() {
    const { witness } = freshIds();
    await world.api.firstPage(witness);
    for (let rounds = 0; rounds < 3; rounds++) await waitForWarming(witness);
  }

  test('a lost inbox is rebuilt without a read, with what was posted since, and only for a reader', async () => {
    const { reader, absent, author } = freshIds();
    for (const userId of [reader, absent]) await world.api.follow(userId, author);
    await world.api.firstPage(reader);
    await world.api.postMany(author, 3);
    await world.settle();
    await world.flushCaches();
    await expect.poll(async () => (await inboxOf(reader))?.keys.length).toBe(3 * KEY_BYTES);
    expect(await inboxOf(absent)).toBeUndefined();
  });

  test('a ranked feed is prepared too, and that leaves no seen mark', async () => {
    const { reader } = freshIds();
    const [marked, unmarked] = await world.api.postMany(reader, 2);
    await world.api.timeline.getRankedFeed({ userId: reader, pageSize: 1, markSeen: true });
    const seen = vi.spyOn(world.stores.rankings, 'seen');
    await world.flushCaches();
    await expect.poll(() => seen.mock.calls.map(([userId]) => userId)).toContain(reader);
    await waitForRound();
    expect(await world.stores.rankings.seen(reader, 10)).toHaveLength(1);
    expect(idsOf(await world.api.timeline.getRankedFeed({ userId: reader }))).toEqual([unmarked, marked]);
  });

  test('an erased reader is dropped, and gets no inbox again', async () => {
    const { reader } = freshIds();
    await world.api.firstPage(reader);
    await waitForWarming(reader);
    await world.api.admin.eraseUser({ userId: reader });
    await world.settle();
    await waitForRound();
    const reads = vi.spyOn(world.stores.inboxes, 'read');
    await waitForRound();
    expect(reads.mock.calls.flatMap(([requests]) => requests.map(({ userId }) => userId))).not.toContain(reader);
    expect(await inboxOf(reader)).toBeUndefined();
  });

  test('a rate of 0 turns it off', async () => {
    const { cold, warm } = freshIds();
    await world.replica({ warmRate: 0 }).firstPage(cold);
    await world.replica().firstPage(warm);
    await world.stores.inboxes.drop(cold);
    for (let rounds = 0; rounds < 3; rounds++) await waitForWarming(warm);
    expect(await inboxOf(cold)).toBeUndefined();
  });
});

describe.each(EMBEDDED_ONLY)('its schedule', () => {
  const INTERVAL_MS = 10_000;

  /** A warmer on the test's clock. `warmed` gets each reader, and the time since the start. */
  function startWarmer(warmRate, work = (_userId) => {}) {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const background = new Background(createLogger('silent'));
    // Fake timers do not reach node:timers/promises.
    background.pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    const [warmed, startMs] = [[], Date.now()];
    const read = async (userId, { profile }) => {
      warmed.push({ userId, profile, atMs: Date.now() - startMs });
      work(userId);
    };
    return { warmer: new Warmer(read, { warmRate, warmIntervalMs: INTERVAL_MS }, background, new Registry()), warmed };
  }

  test('keeps to the rate, with the latest readers that one interval has room for', async () => {
    const { warmer, warmed } = startWarmer(2);
    for (let reader = 0; reader < 30; reader++) warmer.noteRead(String(reader));
    await vi.advanceTimersByTimeAsync(2 * INTERVAL_MS - 1);
    expect(warmed).toEqual(
      Array.from({ length: 20 }, (_, turn) => ({ userId: String(29 - turn), atMs: INTERVAL_MS + 500 * turn })),
    );
  });

  test('passes over who has just read, remembers their profile, and forgets them after a day', async () => {
    const { warmer, warmed } = startWarmer(2);
    warmer.noteRead('reader', 'catch_up');
    await vi.advanceTimersByTimeAsync(INTERVAL_MS - 1);
    warmer.noteRead('reader');
    await vi.advanceTimersByTimeAsync(INTERVAL_MS);
    expect(warmed).toEqual([]);
    await vi.advanceTimersByTimeAsync(1000);
    expect(warmed).toMatchObject([{ userId: 'reader', profile: 'catch_up' }]);
    vi.setSystemTime(Date.now() + DAY_MS);
    await vi.advanceTimersByTimeAsync(2 * INTERVAL_MS);
    expect(warmed).toHaveLength(1);
  });

  test('goes on after a failure, and tries that reader again', async () => {
    const { warmer, warmed } = startWarmer(2, () => {
      throw unavailable('the store');
    });
    for (const userId of 'ab') warmer.noteRead(userId);
    await vi.advanceTimersByTimeAsync(3 * INTERVAL_MS - 1);
    expect(warmed.map(({ userId }) => userId)).toEqual([...'baba']);
  });
});
