import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../bench/load/drive.ts';
import { askRedis, cutOffReplica, type RedisGroup } from '../../scripts/stack/index.ts';
import type { RolesSite, Site } from '../sites/sites.ts';
import { type Fault, OUTAGE_MS } from './fault.ts';

const FLUSHES = 3;
const FILLER = { bytes: 64 * 1024, count: 100, pauseMs: 40 };
const HEADROOM_BYTES = 16 * FILLER.bytes;

export const redisFlushed: Fault<RolesSite> = {
  name: 'redis.flushed',
  async inject({ redis }, trial) {
    const sizes: number[] = [];
    while (sizes.length < FLUSHES) {
      await trial.answers(80);
      sizes.push(await askRedis<number>(redis.url, 'dbsize'));
      await askRedis(redis.url, 'flushall');
    }
    trial.expect(!sizes.includes(0), 'each flush removed keys');
    return `FLUSHALL ${FLUSHES} times, of ${sizes.join(', ')} keys`;
  },
};

/** Eviction at random spares no key, not even the change log, which LRU would always keep. */
export const redisEvicting: Fault<RolesSite> = {
  name: 'redis.evicting',
  async inject({ redis: { url } }, trial) {
    const limit = (await statistic(url, 'used_memory')) + HEADROOM_BYTES;
    await askRedis(url, 'config', 'resetstat');
    await askRedis(url, 'config', 'set', 'maxmemory-policy', 'allkeys-random', 'maxmemory', limit);
    for (let index = 0; index < FILLER.count; index++) {
      await askRedis(url, 'setrange', `filler:${index}`, FILLER.bytes, 'x');
      await sleep(FILLER.pauseMs);
    }
    await askRedis(url, 'config', 'set', 'maxmemory', 0);
    const fillers = await askRedis<string[]>(url, 'keys', 'filler:*');
    if (fillers.length > 0) await askRedis(url, 'del', ...fillers);
    const evicted = (await statistic(url, 'evicted_keys')) - (FILLER.count - fillers.length);
    trial.expect(evicted > 0, "Feedmesh's keys were evicted");
    return `a neighbour filled maxmemory under allkeys-random, which evicted ${evicted} of Feedmesh's keys`;
  },
};

export const redisFrozen: Fault<RolesSite> = {
  name: 'redis.frozen',
  async inject({ redis }) {
    redis.freeze();
    await sleep(OUTAGE_MS);
    redis.thaw();
    return `SIGSTOP for ${OUTAGE_MS / 1000} s`;
  },
};

export const redisKilled: Fault<RolesSite> = {
  name: 'redis.killed',
  async inject({ redis }) {
    await redis.kill();
    await sleep(OUTAGE_MS);
    await redis.restart({ wipe: true });
    return `kill -9, and started empty after ${OUTAGE_MS / 1000} s`;
  },
};

export const redisRestored: Fault<RolesSite> = {
  name: 'redis.old-snapshot',
  async inject({ redis }, trial) {
    await askRedis(redis.url, 'save');
    await trial.answers(300);
    const lost = await statistic(redis.url, 'rdb_changes_since_last_save');
    await redis.restart();
    const loaded = await statistic(redis.url, 'rdb_last_load_keys_loaded');
    trial.expect(loaded > 0 && lost > 0, 'Redis came back with old data');
    return `kill -9, and started from a snapshot of ${loaded} keys that lacks the last ${lost} changes`;
  },
};

/** The worst of the three: the primary with the change log dies, and its replica lacks its last writes. */
export const redisFailover: Fault<Site & { redis: RedisGroup }> = {
  name: 'redis.cluster-failover',
  async inject({ redis }, trial) {
    const primaries = await redis.primaries();
    const logs = await Promise.all(primaries.map(({ url }) => askRedis<string[]>(url, 'keys', '*:log:*')));
    const primary = primaries[logs.findIndex((keys) => keys.length > 0)];
    if (!primary) throw new Error('no primary has the change log');
    const replicaUrl = await cutOffReplica(primary);
    await trial.answers(100);
    const lost =
      (await statistic(primary.url, 'master_repl_offset')) - (await statistic(replicaUrl, 'slave_repl_offset'));
    await primary.kill();
    trial.startRecovery();
    trial.expect(lost > 0, 'the replica was behind');
    await waitUntil(
      'the replica to take over',
      async () => (await askRedis<string[]>(replicaUrl, 'role'))[0] === 'master',
    );
    return `kill -9 of the change log's primary, for good; its replica took over ${lost} bytes behind`;
  },
};

async function statistic(url: string, name: string): Promise<number> {
  return Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(await askRedis(url, 'info'))?.[1]);
}
