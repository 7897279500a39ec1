import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { Client } from 'cassandra-driver';
import { Redis } from 'ioredis';
import type { StackEnv } from './stack/index.ts';

/** Removes all that Feedmesh keeps under a namespace. Whatever is already gone is no error. */
export async function dropNamespace(stack: StackEnv, namespace: string): Promise<void> {
  // It goes into CQL and a key pattern, where other characters could match more than was meant.
  if (!/^\w+$/.test(namespace)) throw new Error(`'${namespace}' is not a namespace: use letters, digits and _`);
  await Promise.all([
    dropKeyspace(stack.FEEDMESH_CASSANDRA, namespace),
    dropKeys(stack.FEEDMESH_REDIS, `${namespace}:*`),
    dropStreams(stack.FEEDMESH_NATS, [`${namespace}_jobs`, `${namespace}_dead`]),
  ]);
}

async function dropKeyspace(contactPoints: string, keyspace: string): Promise<void> {
  const client = new Client({
    contactPoints: contactPoints.split(','),
    localDataCenter: 'datacenter1',
    isMetadataSyncEnabled: false,
    socketOptions: { readTimeout: 60_000 },
  });
  try {
    await client.execute(`DROP KEYSPACE IF EXISTS "${keyspace}"`);
  } finally {
    await client.shutdown();
  }
}

async function dropKeys(url: string, pattern: string): Promise<void> {
  const redis = new Redis(url, { retryStrategy: null });
  // The command that fails reports it.
  redis.on('error', () => {});
  try {
    // As buffers, because keys may hold bytes that are not UTF-8.
    for await (const keys of redis.scanBufferStream({ match: pattern, count: 5000 })) {
      if (keys.length > 0) await redis.unlink(keys);
    }
  } finally {
    redis.disconnect();
  }
}

async function dropStreams(url: string, streams: string[]): Promise<void> {
  const connection = await connect({ servers: url.split(',') });
  try {
    const manager = await jetstreamManager(connection);
    const existing: string[] = [];
    for await (const name of manager.streams.names()) if (streams.includes(name)) existing.push(name);
    await Promise.all(existing.map((name) => manager.streams.delete(name)));
  } finally {
    await connection.close();
  }
}
