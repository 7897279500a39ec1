import { askRedis } from './ask-redis.ts';
import { retryUntil, type ServerGroup } from './group.ts';
import type { PrivateServer } from './private-server.ts';
import { redis } from './redis.ts';

/** Silence for this long starts a failover. Much less, and a busy machine would start some of its own. */
export const FAILURE_TIMEOUT_MS = 1500;

export interface RedisGroup extends ServerGroup {
  /** The nodes that answer and call themselves primaries. A frozen node delays this by five seconds. */
  primaries(): Promise<PrivateServer[]>;
}

export async function primariesAmong(nodes: PrivateServer[]): Promise<PrivateServer[]> {
  const roles = await Promise.all(nodes.map(({ url }) => askRedis<string[]>(url, 'role').catch(() => [])));
  return nodes.filter((_, index) => roles[index]?.[0] === 'master');
}

export function waitUntilInSync(replica: PrivateServer): Promise<void> {
  return retryUntil(`${replica.url} has copied its primary`, async () =>
    (await askRedis(replica.url, 'info', 'replication')).includes('master_link_status:up'),
  );
}

/**
 * Lets the primary's replica catch up and then keeps all further writes from it, so that a failover loses them.
 * Freezing the replica would not do: it would find them in its socket afterwards. Returns the replica's URL.
 */
export async function cutOffReplica(primary: PrivateServer): Promise<string> {
  type PrimaryRole = [role: string, offset: number, replicas: [[host: string, port: string]]];
  const [, offset, [[, port]]] = await askRedis<PrimaryRole>(primary.url, 'role');
  const url = redis.address(Number(port));
  await retryUntil(`${url} has caught up`, async () => Number((await askRedis<unknown[]>(url, 'role'))[4]) >= offset);
  await askRedis(url, 'config', 'set', 'masteruser', 'nobody', 'masterauth', 'none');
  await askRedis(url, 'client', 'kill', 'type', 'master');
  return url;
}
