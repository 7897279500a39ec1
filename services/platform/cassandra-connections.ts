import driver from 'cassandra-driver';
import type { CassandraOptions } from './cassandra.ts';
import { getConnectionOptions } from './cassandra-client.ts';
import { SetupError } from './errors.ts';

const LIST_CONNECTIONS = 'SELECT address, keyspace_name, client_options FROM system_views.clients';

/**
 * Returns the addresses from which Feedmesh servers are connected to `options.keyspace`. `system_views.clients` is local
 * to a node, so each node is queried. A server connects to every node of its data center, so a node that does not answer
 * is skipped if another one does.
 */
export async function listServerAddresses(options: CassandraOptions & { keyspace: string }): Promise<string[]> {
  const client = new driver.Client({ ...getConnectionOptions(options), isMetadataSyncEnabled: false });
  try {
    await client.connect();
    const hosts = client.hosts.values().filter(({ datacenter }) => datacenter === options.dataCenter);
    const results = await Promise.allSettled(
      hosts.map(async (host) => Array.fromAsync(await client.execute(LIST_CONNECTIONS, [], { host }))),
    );
    if (results.every((result) => result.status === 'rejected'))
      throw new SetupError(
        'cannot check for servers of an older storage format: no node answered a query of system_views.clients, ' +
          `which requires the SELECT permission: ${results[0]?.reason}`,
      );
    const addresses = results
      .flatMap((result) => (result.status === 'fulfilled' ? result.value : []))
      .filter((row) => row.keyspace_name === options.keyspace && isServer(row.client_options ?? {}))
      .map((row) => String(row.address));
    return [...new Set(addresses)].sort();
  } finally {
    await client.shutdown();
  }
}

/** A server uses the Node.js driver and sends no application name. Other tools, such as cqlsh, are ignored. */
function isServer({ APPLICATION_NAME, DRIVER_NAME = '' }: Record<string, string>): boolean {
  return !APPLICATION_NAME && DRIVER_NAME.includes('Node.js');
}
