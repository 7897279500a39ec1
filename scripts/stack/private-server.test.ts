// Test projects: cluster
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { askRedis, startNats, startRedis } from './index.ts';

async function streamsOn(url: string, add?: string): Promise<string[]> {
  const connection = await connect({ servers: url });
  const { streams } = await jetstreamManager(connection);
  if (add) await streams.add({ name: add });
  const names = await streams.names().next();
  await connection.close();
  return names;
}

test('Redis comes back from its last snapshot, or empty when wiped', async () => {
  const { url, kill, restart, stop } = await startRedis();
  onTestFinished(stop);
  await askRedis(url, 'set', 'key', 'saved');
  await askRedis(url, 'save');
  await askRedis(url, 'set', 'key', 'lost');

  await kill();
  await expect(askRedis(url, 'ping')).rejects.toThrow();
  await restart();
  expect(await askRedis(url, 'get', 'key')).toBe('saved');
  await restart({ wipe: true });
  expect(await askRedis(url, 'get', 'key')).toBeNull();
});

test('NATS comes back with its streams, or empty when wiped', async () => {
  const { url, restart, stop } = await startNats();
  onTestFinished(stop);
  await streamsOn(url, 'jobs');

  await restart();
  expect(await streamsOn(url)).toEqual(['jobs']);
  await restart({ wipe: true });
  expect(await streamsOn(url)).toEqual([]);
});

test('a frozen server keeps its connections, and answers once it is thawed', async () => {
  const { url, freeze, thaw, stop } = await startRedis();
  onTestFinished(stop);
  const redis = new Redis(url, { retryStrategy: null });
  onTestFinished(() => redis.disconnect());
  await redis.ping();

  freeze();
  const waiting = redis.ping();
  const impatient = new Redis(url, { retryStrategy: null, commandTimeout: 200 }).on('error', () => {});
  await expect(impatient.ping().finally(() => impatient.disconnect())).rejects.toThrow('timed out');
  thaw();
  expect(await waiting).toBe('PONG');
});
