// Test projects: cluster
import { Redis } from 'ioredis';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { startRedis } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { fail, hold, releaseAll } from '../../host/testing/hold.ts';
import { connectRedis } from '../redis/redis.ts';
import { createEmbeddedLeases } from './embedded.ts';
import { type Leases, runWithLease } from './leases.ts';
import { createRedisLeases } from './redis.ts';

const LONG_MS = 600_000;
let server: Awaited<ReturnType<typeof startRedis>>;
let redis: Awaited<ReturnType<typeof connectRedis>>;
beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis({ url: server.url, namespace: 'test' });
});
afterEach(() => {
  releaseAll();
  vi.useRealTimers();
});
afterAll(() => {
  redis.close();
  return server.stop();
});

describe.each(ALL_DEPLOYMENTS)('Leases, %s', (kind) => {
  let leases: Leases;
  let name: string;
  beforeEach(() => {
    leases = kind === 'cluster' ? createRedisLeases(redis) : createEmbeddedLeases();
    name = freshIds().name;
  });
  const take = (holder, ttlMs = LONG_MS) => leases.take(name, holder, ttlMs);

  test('of many who ask at once one gets it, and other names stay free', async () => {
    const taken = await Promise.all(['a', 'b', 'c', 'd'].map((holder) => take(holder)));
    expect(taken.filter(Boolean)).toHaveLength(1);
    expect(await leases.take(`${name}-other`, 'e', LONG_MS)).toBe(true);
  });

  test('only its holder can release it', async () => {
    await take('a');
    await leases.release(name, 'b');
    expect(await take('b')).toBe(false);
    await leases.release(name, 'a');
    await leases.release(name, 'a');
    expect(await take('b')).toBe(true);
  });

  test('its holder sets its time anew, and once that is over has no say', async () => {
    await take('a');
    expect(await take('a', 20)).toBe(true);
    await expect.poll(() => take('b')).toBe(true);
    expect(await take('a')).toBe(false);
    await leases.release(name, 'a');
    expect(await take('c')).toBe(false);
  });

  test('runWithLease skips a job while another runs, and renews the lease for as long as that takes', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    const takes = vi.spyOn(leases, 'take');
    const jobs = { slow: async () => {}, other: vi.fn() };
    const slow = hold(jobs, 'slow');
    const running = runWithLease(leases, name, jobs.slow);
    await slow.reached;
    const [first] = takes.mock.calls;
    vi.advanceTimersByTime(first[2] / 2);
    expect(takes.mock.calls).toEqual([first, first]);

    await runWithLease(leases, name, jobs.other);
    expect(jobs.other).not.toHaveBeenCalled();
    slow.release();
    await running;
    expect(vi.getTimerCount()).toBe(0);
    await runWithLease(leases, name, jobs.other);
    expect(jobs.other).toHaveBeenCalledOnce();
  });

  test('runWithLease passes on the failure of a job and frees the lease, and minds no failure to free it', async () => {
    await expect(runWithLease(leases, name, () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
    fail(leases, 'release');
    const job = vi.fn();
    await runWithLease(leases, name, job);
    expect(job).toHaveBeenCalledOnce();
  });
});

test('a lease that Redis restores from a snapshot is free', async () => {
  const leases = createRedisLeases(redis);
  await leases.take('restored', 'a', LONG_MS);
  const client = new Redis(server.url);
  await client.save().finally(() => client.disconnect());
  await server.restart();
  await expect.poll(() => leases.take('restored', 'b', LONG_MS)).toBe(true);
});
