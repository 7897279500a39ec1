// Test projects: cluster
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS } from '../../host/testing/deployment.ts';
import { connectRedis } from '../redis/redis.ts';
import { createEmbeddedChangeLog } from './embedded.ts';
import { createRedisChangeLog } from './redis.ts';

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

async function openRedisLog() {
  const redis = await connectRedis({ url: server.url, namespace: 'test' });
  onTestFinished(redis.close);
  return createRedisChangeLog(redis);
}

const endOf = async (log) => (await log.fetch(undefined)).position;
const textsAfter = async (log, position) => (await log.fetch(position)).entries?.map(String);
const appendAll = (log, texts) => Promise.all(texts.map((text) => log.append(Buffer.from(text))));

describe.each(ALL_DEPLOYMENTS)('ChangeLog, %s', (kind) => {
  const open = kind === 'cluster' ? openRedisLog : createEmbeddedChangeLog;

  test('a new reader has a gap, and from then on gets all that follows its position', async () => {
    const log = await open();
    await appendAll(log, ['old']);
    const { position, entries } = await log.fetch(undefined);
    expect(entries).toBeUndefined();
    expect(await log.fetch(position)).toEqual({ position, entries: [] });
    await appendAll(log, ['a', 'b']);
    const middle = (await log.fetch(position)).position;
    await appendAll(log, ['c']);
    expect(await textsAfter(log, middle)).toEqual(['c']);
    expect(await textsAfter(log, position)).toEqual(['a', 'b', 'c']);
  });

  test('entries keep their bytes, from none to just under 64 KiB', async () => {
    const log = await open();
    const start = await endOf(log);
    const sent = [Uint8Array.of(), Uint8Array.of(9, 0, 255, 9).subarray(1, 3), new Uint8Array(65_535).fill(200)];
    for (const entry of sent) await log.append(entry);
    const hex = (bytes) => Buffer.from(bytes).toString('hex');
    expect((await log.fetch(start)).entries.map(hex)).toEqual(sent.map(hex));
  });

  test('as the log is trimmed, a reader who keeps up misses nothing, and one who does not gets a gap', async () => {
    const log = await open();
    const positions = [await endOf(log)];
    const rounds = [];
    for (let round = 0; round < 30; round++) {
      rounds.push(Array.from({ length: 200 }, (_, index) => `${round}.${index}`.padEnd(20 + (index % 17))));
      await appendAll(log, rounds[round]);
      const { position, entries } = await log.fetch(positions[round]);
      expect(entries?.map(String)).toEqual(rounds[round]);
      positions.push(position);
    }
    expect(await log.fetch(positions[0])).toEqual({ position: positions.at(-1), entries: undefined });
    for (const [round, position] of positions.entries()) {
      expect([undefined, rounds.slice(round).flat().join()]).toContain((await textsAfter(log, position))?.join());
    }
  });

  test('a restart gives a gap, even once the new log has grown past the old position', async () => {
    const log = await open();
    await log.restart();
    await appendAll(log, ['a']);
    const old = await endOf(log);
    await log.restart();
    await appendAll(log, ['b', 'c']);
    const { position, entries } = await log.fetch(old);
    expect(entries).toBeUndefined();
    await appendAll(log, ['d']);
    expect(await textsAfter(log, position)).toEqual(['d']);
  });
});

describe('ChangeLog on Redis', () => {
  test('concurrent writers are seen in one order by everyone', async () => {
    const logs = [await openRedisLog(), await openRedisLog()];
    const start = await endOf(logs[0]);
    const texts = Array.from({ length: 100 }, (_, index) => `${index}`);
    await Promise.all(texts.map((text, index) => appendAll(logs[index % 2], [text])));
    const [first, second] = await Promise.all(logs.map((log) => textsAfter(log, start)));
    expect(first).toEqual(second);
    expect(first.toSorted()).toEqual(texts.toSorted());
  });

  test('calls fail while Redis is dead, and a restored snapshot is a gap', async () => {
    const log = await openRedisLog();
    const saved = await endOf(log);
    const client = new Redis(server.url);
    await client.save().finally(() => client.disconnect());
    await appendAll(log, ['lost']);
    await server.kill();
    await expect(appendAll(log, ['refused'])).rejects.toThrow('Redis is unavailable');
    await expect(log.fetch(saved)).rejects.toThrow('Redis is unavailable');
    await server.restart();
    await expect.poll(() => endOf(log)).toBeDefined();
    expect(await textsAfter(log, saved)).toBeUndefined();
  });
});
