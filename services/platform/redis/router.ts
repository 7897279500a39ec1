import { Cluster, type Redis as Single } from 'ioredis';
import type { Client } from './client.ts';
import { Connection } from './connection.ts';
import { splitNodeAddress } from './node-address.ts';
import { slotOf } from './shards.ts';

const MAX_REDIRECTIONS = 4;

/** Runs `send` on the connection to the server that has `key`. */
export type Router = <Reply>(
  key: string,
  send: (connection: Connection, isAsking: boolean) => Promise<Reply>,
) => Promise<Reply>;

/**
 * Follows MOVED and ASK here instead of in ioredis, which would resend a script with the server id of the previous
 * server. Must be called before `client` connects.
 */
export function createRouter(client: Client): Router {
  if (!(client instanceof Cluster)) {
    const connection = new Connection(client);
    return (_key, send) => send(connection, false);
  }
  const connections = new Map<string, Connection>();
  const getAddress = ({ options }: Single): string => `${options.host}:${options.port}`;
  client.on('+node', (node: Single) => connections.set(getAddress(node), new Connection(node)));
  client.on('-node', (node: Single) => {
    if (connections.get(getAddress(node))?.node === node) connections.delete(getAddress(node));
  });
  return async (key, send) => {
    let address = client.slots[slotOf(key)]?.[0] ?? '';
    let isAsking = false;
    for (let redirectionCount = 0; ; redirectionCount++) {
      const connection = connections.get(address);
      if (!connection) throw new Error(`no connection to the Redis Cluster node for slot ${slotOf(key)}`);
      try {
        return await send(connection, isAsking);
      } catch (error) {
        const [, kind, target] = /^(MOVED|ASK) \d+ (\S+)/.exec((error as Error).message) ?? [];
        if (!target || redirectionCount === MAX_REDIRECTIONS) throw error;
        [address, isAsking] = [target, kind === 'ASK'];
        // The target may be a new node that is not in the slot map. ioredis has no public method that adds one.
        Reflect.get(client, 'connectionPool').findOrCreate(splitNodeAddress(target));
        if (!isAsking) client.refreshSlotsCache();
      }
    }
  };
}

/**
 * Whether Redis Cluster rejected a multi-key command, without running it, because its slot is migrating and neither
 * node has all of its keys.
 */
export function isSlotMigrating(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof Error && cause.message.startsWith('TRYAGAIN');
}
