import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { freePort } from '../free-port.ts';
import { formGroup, retryUntil, type ServerGroup, urlsOf } from './group.ts';
import { natsWith } from './nats.ts';

const NODES = 3;

/**
 * Three nodes with JetStream, each named `node-` and its index. `env` asks for three copies, of a new keyspace too:
 * beside a single Cassandra, migrate without it.
 */
export function startNatsCluster(): Promise<ServerGroup> {
  return formGroup(async (add) => {
    const routePorts = await Promise.all(Array.from({ length: NODES }, freePort));
    const routes = routePorts.map((port) => `nats://127.0.0.1:${port}`);
    const shared = ['--cluster_name', 'feedmesh', '--routes', routes.join(',')];
    const nodes = await Promise.all(
      routes.map((route, index) => add(natsWith({ args: ['--name', `node-${index}`, '--cluster', route, ...shared] }))),
    );
    const env = { FEEDMESH_NATS: urlsOf(nodes), FEEDMESH_REPLICATION: String(NODES) };
    await retryUntil('the NATS cluster can place a stream on every node', () => placeStream(env.FEEDMESH_NATS));
    return { env, nodes };
  });
}

async function placeStream(urls: string): Promise<void> {
  const connection = await connect({ servers: urls.split(',') });
  try {
    // A request made before there is a leader is never answered.
    const { streams } = await jetstreamManager(connection, { timeout: 1000 });
    await streams.add({ name: 'probe', num_replicas: NODES });
    await streams.delete('probe');
  } finally {
    await connection.close();
  }
}
