// Test projects: embedded, cluster
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DEPLOYMENTS } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';
import { connectCassandra } from '../cassandra-client.ts';
import { createCassandraEventLog } from './cassandra.ts';

const DAY_MS = 86_400_000;

async function readAll(log, after) {
  const all = [];
  for (let some = await log.readAfter(after, 7); some.length > 0; some = await log.readAfter(all.at(-1).number, 7))
    all.push(...some);
  return all.map(({ number, bytes }) => [number, bytes.toString()]);
}

describe.each(DEPLOYMENTS)('EventLog, %s', (kind) => {
  const context = useStores(kind);
  async function connect() {
    const { cassandra: contactPoints, dataCenter, namespace: keyspace } = context.storage.settings;
    const db = await connectCassandra({ contactPoints, dataCenter, keyspace });
    onTestFinished(() => db.close());
    return db;
  }

  test('two writers get every number once, and readers one order', async () => {
    const { events } = context.stores;
    expect([await events.end(), await events.readAfter(0, 5)]).toEqual([0, []]);
    const writers = [events, kind === 'cluster' ? createCassandraEventLog(await connect(), DAY_MS) : events];
    await Promise.all(
      writers.map(async (log, writer) => {
        for (let turn = 0; turn < 10; turn++) await log.append(Buffer.from(`${writer}:${turn}`));
      }),
    );
    const all = await readAll(events, 0);
    expect(all.map(([number]) => number)).toEqual(Array.from({ length: await events.end() }, (_, index) => index + 1));
    expect(new Set(all.map(([, text]) => text)).size).toBe(20);
    expect(await readAll(writers[1], 5)).toEqual(all.slice(5));
  });

  test('after batches have expired, a reader finds the oldest that is kept, and numbers go on', async () => {
    const { events } = context.stores;
    let end = await events.end();
    if (kind === 'cluster') {
      const db = await connect();
      await db.run('DELETE FROM event_log WHERE bucket = 0');
      end = 3498;
      await db.run('UPDATE event_log_end USING TIMESTAMP ? SET number = ? WHERE id = 0', [end, end]);
      expect(await events.readAfter(0, 5)).toEqual([]);
      const later = createCassandraEventLog(db, DAY_MS);
      for (const text of 'abc') await later.append(Buffer.from(text));
    } else {
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 8 * DAY_MS, shouldAdvanceTime: true });
      await expect.poll(() => events.readAfter(0, 5)).toEqual([]);
      for (const text of 'abc') await events.append(Buffer.from(text));
    }
    expect(await readAll(events, 2)).toEqual([...'abc'].map((text, index) => [end + 1 + index, text]));
  });
});
