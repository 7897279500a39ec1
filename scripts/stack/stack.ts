import { join } from 'node:path';
import { cacheDirectory } from '../paths.ts';
import { cassandra, cassandraWith, QUICK_COMPILER } from './cassandra.ts';
import { Daemon } from './daemon.ts';
import { nats } from './nats.ts';
import { redis } from './redis.ts';
import type { Server } from './server.ts';

/** The variables that point Feedmesh at the servers. */
export type StackEnv = Record<'FEEDMESH_CASSANDRA' | 'FEEDMESH_REDIS' | 'FEEDMESH_NATS', string>;

const daemonOf = (server: Server): Daemon => new Daemon(server, join(cacheDirectory, 'stack', server.name));

const daemons: Record<keyof StackEnv, Daemon> = {
  FEEDMESH_CASSANDRA: daemonOf(cassandra),
  FEEDMESH_REDIS: daemonOf(redis),
  FEEDMESH_NATS: daemonOf(nats),
};

/**
 * Tests make hundreds of tables, and each would otherwise wait for the schema's files to be flushed. Those that kill
 * Cassandra have their own, so this one need not wait for its commit log either.
 */
const cassandraForTests = daemonOf(
  cassandraWith({
    isDurable: false,
    jvmArgs: ['-Dcassandra.unsafesystem=true', '-Dcassandra.test.flush_local_schema_changes=false', QUICK_COMPILER],
  }),
);

/** Like `ensureStack`, with a `release` that stops the servers which this call started, and no others. */
export async function borrowStack({ forTests = false } = {}): Promise<{ env: StackEnv; release(): Promise<void> }> {
  const env: Record<string, string> = {};
  const started: Daemon[] = [];
  const release = async (): Promise<void> => {
    await Promise.all(started.map((daemon) => daemon.stop()));
  };

  // Every server gets its try, so that one run names all that is missing.
  const failures: string[] = [];
  for (const [variable, daemon] of Object.entries(
    forTests ? { ...daemons, FEEDMESH_CASSANDRA: cassandraForTests } : daemons,
  )) {
    try {
      const outcome = await daemon.ensure();
      env[variable] = outcome.address;
      if (outcome.started) started.push(daemon);
    } catch (error) {
      failures.push((error as Error).message);
    }
  }
  if (failures.length > 0) {
    await release();
    throw new Error(failures.join('\n'));
  }
  return { env: env as StackEnv, release };
}

/** Starts whichever of this checkout's servers are not running, and leaves them running. */
export async function ensureStack(): Promise<StackEnv> {
  return (await borrowStack()).env;
}

export async function stopStack({ wipe = false } = {}): Promise<void> {
  await Promise.all(Object.values(daemons).map((daemon) => daemon.stop({ wipe })));
}
