// Test projects: embedded, cluster
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DEPLOYMENTS, EMBEDDED_ONLY, freshIds } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';
import { DAY_MS } from '../../model/time.ts';
import { Background } from '../../platform/background.ts';
import { createLogger } from '../../platform/logger.ts';
import { Sqlite } from '../../platform/sqlite.ts';
import { createEmbeddedNotificationStore, notificationMigrations } from '../index.ts';

const at = (position: number) => ({ position, record: Buffer.alloc(30_000, position) });

describe.each(DEPLOYMENTS)('NotificationStore, %s', (kind) => {
  const context = useStores(kind);

  test('keeps the groups of the highest position, in whatever order they come', async () => {
    const store = context.stores.notifications;
    const { early, late, nobody } = freshIds();
    const odd = `${late}\0é`;
    for (const [first, second] of [
      [7, 9],
      [9, 7],
    ])
      await store.putGroups(new Map([[early, at(first)]]).set(odd, at(second)));
    expect(await store.groupsOf([early, odd, late, nobody])).toEqual(new Map([[early, at(9)]]).set(odd, at(9)));
  });

  test('finds an evicted action among ids that are not stored', async () => {
    const store = context.stores.notifications;
    const [stored, unknown] = [Buffer.alloc(16, 1), Buffer.alloc(16, 2)];
    await store.addEvictedActions([stored, stored]);
    expect([await store.hasEvictedAction([unknown, stored]), await store.hasEvictedAction([unknown])]).toEqual([
      true,
      false,
    ]);
  });

  test('a mark only rises', async () => {
    const store = context.stores.notifications;
    const { user, other } = freshIds();
    await store.raiseMarks(user, ['a', 'b'], 2 ** 40);
    await store.raiseMarks(user, ['b', 'c'], 5);
    await store.raiseMarks(user, [], 6);
    expect(Object.fromEntries(await store.marks(user, ['b', 'c', 'd']))).toEqual({ b: 2 ** 40, c: 5 });
    expect((await store.marks(other, ['a'])).size).toBe(0);
  });

  test("erasing removes one user's rows", async () => {
    const store = context.stores.notifications;
    const { leaver, other } = freshIds();
    for (const userId of [leaver, other]) {
      await store.putGroups(new Map([[userId, at(3)]]));
      await store.raiseMarks(userId, ['seen'], 3);
    }
    await store.eraseUser(leaver);
    expect([...(await store.groupsOf([leaver, other])).keys()]).toEqual([other]);
    expect((await store.marks(leaver, ['seen'])).size).toBe(0);
    expect((await store.marks(other, ['seen'])).size).toBe(1);
  });
});

test.each(EMBEDDED_ONLY)('the embedded store, which has no TTL, removes rows after 30 days', async () => {
  const db = new Sqlite(':memory:', [notificationMigrations]);
  const background = new Background(createLogger('silent'));
  const store = createEmbeddedNotificationStore(db, background);
  onTestFinished(() => void vi.useRealTimers());
  for (const days of [31, 29]) {
    vi.setSystemTime(vi.getRealSystemTime() - days * DAY_MS);
    await store.putGroups(new Map([[`${days}`, at(1)]]));
    await store.raiseMarks('user', [`${days}`], 1);
  }
  vi.useRealTimers();
  // A store looks as it starts.
  createEmbeddedNotificationStore(db, background);
  await background.stop();
  expect([...(await store.groupsOf(['31', '29'])).keys()]).toEqual(['29']);
  expect([...(await store.marks('user', ['31', '29'])).keys()]).toEqual(['29']);
  db.close();
});
