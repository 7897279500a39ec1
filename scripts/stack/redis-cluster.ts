import { askRedis } from './ask-redis.ts';
import { formGroup, retryUntil, urlsOf } from './group.ts';
import type { PrivateServer } from './private-server.ts';
import { redis, redisWith } from './redis.ts';
import { FAILURE_TIMEOUT_MS, primariesAmong, type RedisGroup, waitUntilInSync } from './redis-group.ts';
import type { Server } from './server.ts';

const SHARDS = 3;
const SLOTS = 16_384;

const clusterNode: Server = {
  ...redis,
  portCount: 2,
  prepare(directory, ports) {
    const settings = {
      'cluster-enabled': 'yes',
      // The default, 10,000 above the client port, may be taken or out of range.
      'cluster-port': String(ports[1]),
      'cluster-node-timeout': String(FAILURE_TIMEOUT_MS),
      // With so short a timeout, a replica would soon think itself too far behind to take over.
      'cluster-replica-validity-factor': '0',
    };
    return redisWith({ settings }).prepare(directory, ports);
  },
};

/** Three primaries and then their replicas, in the same order. A node that is restarted with `wipe` does not rejoin. */
export function startRedisCluster(): Promise<RedisGroup> {
  return formGroup(async (add) => {
    const shards = await Promise.all(
      Array.from({ length: SHARDS }, () => Promise.all([add(clusterNode), add(clusterNode)])),
    );
    const nodes = [...shards.map(([primary]) => primary), ...shards.map(([, replica]) => replica)];
    const firstSlot = (shard: number): number => Math.floor((shard * SLOTS) / SHARDS);
    for (const [shard, [{ url }]] of shards.entries()) {
      await askRedis(url, 'cluster', 'addslotsrange', firstSlot(shard), firstSlot(shard + 1) - 1);
    }
    for (const [index, { url }] of nodes.entries()) await askRedis(url, 'cluster', 'set-config-epoch', index + 1);
    // Every pair is introduced, which is faster than gossip.
    for (const [index, { url }] of nodes.entries()) {
      for (const { ports } of nodes.slice(0, index)) await askRedis(url, 'cluster', 'meet', '127.0.0.1', ...ports);
    }
    await Promise.all(shards.map(([primary, replica]) => attach(replica, primary)));
    for (const node of nodes) await retryUntil(`${node.url} sees the whole cluster`, () => seesWholeCluster(node));
    return {
      env: { FEEDMESH_REDIS: urlsOf(nodes), FEEDMESH_REDIS_MODE: 'cluster' },
      nodes,
      primaries: () => primariesAmong(nodes),
    };
  });
}

async function attach(replica: PrivateServer, primary: PrivateServer): Promise<void> {
  const id = await askRedis(primary.url, 'cluster', 'myid');
  await retryUntil(`${replica.url} knows its primary`, () => askRedis(replica.url, 'cluster', 'replicate', id));
  await waitUntilInSync(replica);
}

async function seesWholeCluster({ url }: PrivateServer): Promise<boolean> {
  const replicas = (await askRedis(url, 'cluster', 'nodes')).match(/\bslave\b/g);
  return replicas?.length === SHARDS && (await askRedis(url, 'cluster', 'info')).includes('cluster_state:ok');
}
