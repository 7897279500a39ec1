import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { connectCassandra } from '../../platform/cassandra-client.ts';
import type { DeploymentKind } from './deployment.ts';

/** Embedded: the SQLite file and its WAL. Cluster: every live Cassandra cell, and every Redis string of the namespace. */
export async function readStoredBytes(kind: DeploymentKind, settings): Promise<Buffer> {
  const { dataDir, cassandra: contactPoints, dataCenter, namespace } = settings;
  if (kind === 'embedded')
    return Buffer.concat(
      await Promise.all(['db', 'db-wal'].map((suffix) => readFile(join(dataDir, `feedmesh.${suffix}`)))),
    );
  const db = await connectCassandra({ contactPoints, dataCenter, keyspace: namespace }, 60_000);
  const redis = new Redis(settings.redis);
  try {
    const tables = await db.run('SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?', [namespace]);
    const rows = await Promise.all(tables.map(({ table_name }) => db.run(`SELECT * FROM ${table_name}`)));
    const cachedValues = await redis.mgetBuffer(await redis.keysBuffer(`${namespace}:*`));
    return Buffer.concat(collectBuffers([rows, cachedValues]));
  } finally {
    redis.disconnect();
    await db.close();
  }
}

function collectBuffers(value): Buffer[] {
  if (Buffer.isBuffer(value) || typeof value === 'string') return [Buffer.from(value)];
  return value && typeof value === 'object' ? Object.values(value).flatMap(collectBuffers) : [];
}
