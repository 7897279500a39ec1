// Test projects: cluster
import { randomBytes } from 'node:crypto';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { Client } from 'cassandra-driver';
import { Redis } from 'ioredis';
import { expect, inject, onTestFinished, test } from 'vitest';
import { dropNamespace } from './drop-namespace.ts';

const stack = inject('stack');

test('drops one namespace and spares another that starts alike', async () => {
  const dropped = `drop_${randomBytes(4).toString('hex')}`;
  const spared = `${dropped}_2`;
  const cassandra = new Client({ contactPoints: [stack.FEEDMESH_CASSANDRA], localDataCenter: 'datacenter1' });
  const redis = new Redis(stack.FEEDMESH_REDIS);
  const nats = await connect({ servers: stack.FEEDMESH_NATS });
  onTestFinished(async () => {
    await Promise.all([dropNamespace(stack, spared), cassandra.shutdown(), redis.quit(), nats.close()]);
  });
  const { streams } = await jetstreamManager(nats);
  const binaryKey = (namespace: string) => Buffer.from(`${namespace}:\xff`, 'latin1');
  for (const namespace of [dropped, spared]) {
    await cassandra.execute(
      `CREATE KEYSPACE ${namespace} WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
    );
    await redis.set(binaryKey(namespace), 'value');
    await streams.add({ name: `${namespace}_jobs` });
    await streams.add({ name: `${namespace}_dead` });
  }

  await dropNamespace(stack, dropped);
  await dropNamespace(stack, dropped);

  const ours = (names: string[]) => names.filter((name) => name.startsWith(dropped)).sort();
  const { rows } = await cassandra.execute('SELECT keyspace_name FROM system_schema.keyspaces');
  expect(ours(rows.map((row) => row.keyspace_name))).toEqual([spared]);
  expect(await redis.keysBuffer(`${dropped}*`)).toEqual([binaryKey(spared)]);
  expect(ours(await streams.names().next())).toEqual([`${spared}_dead`, `${spared}_jobs`]);
});
