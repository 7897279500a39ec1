import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { basename } from 'node:path';
import { connect } from '@nats-io/transport-node';
import { Client } from 'cassandra-driver';
import { projectRoot } from '../../scripts/paths.ts';
import type { Options } from '../options.ts';
import type { Bench } from '../setup/bench.ts';
import { DATA_CENTER, type Stores } from '../setup/stores.ts';
import { formatNumber } from './table.ts';

/** What a reader needs to know to judge or repeat the figures. */
export async function describeConditions(bench: Bench, options: Options): Promise<Record<string, string>> {
  const { dataset, sizes, stores } = bench;
  const count = (amount: number, what: string): string => `${formatNumber(amount)} ${what}`;
  const require = createRequire(import.meta.url);
  const libraries = ['@grpc/grpc-js', 'ioredis'].map((name) => `${name} ${require(`${name}/package.json`).version}`);
  return {
    hardware: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${count(totalmem() / 2 ** 30, 'GiB')}`,
    system: `${type()} ${release()}, load average ${loadavg()[0]?.toFixed(2)} at the start`,
    software: [
      `Feedmesh ${describeCommit()}${options.baseline ? ` against ${options.baseline}` : ''}`,
      ...libraries,
    ].join(', '),
    runtime: `servers on ${bench.runtime.name}, load generator on Node ${process.versions.node}`,
    stores: (await Promise.all([describeCassandra(stores), describeRedis(stores), describeNats(stores)])).join(', '),
    graph: [
      options.graph ? basename(options.graph) : 'generated',
      count(dataset.graph.accounts.length, 'accounts'),
      count(dataset.graph.follows, 'follows'),
      `${dataset.pulled.size} authors above ${count(sizes.pullThreshold, 'followers')}`,
    ].join(', '),
    run: [
      `seed ${options.seed}, scale ${options.scale}`,
      count(dataset.posts.length, 'posts'),
      ...(['quick', 'reuse', 'profile'] as const).filter((flag) => options[flag]).map((flag) => `--${flag}`),
    ].join(', '),
  };
}

function describeCommit(): string {
  try {
    const options = { cwd: projectRoot, encoding: 'utf8', stdio: 'pipe' } as const;
    return execFileSync('git', ['describe', '--always', '--dirty'], options).trim();
  } catch {
    return '(not a git checkout)';
  }
}

async function describeCassandra({ env }: Stores): Promise<string> {
  const client = new Client({ contactPoints: [env.FEEDMESH_CASSANDRA], localDataCenter: DATA_CENTER });
  try {
    const local = await client.execute('SELECT release_version FROM system.local');
    const sync = await client.execute("SELECT value FROM system_views.settings WHERE name = 'commitlog_sync'");
    return `Cassandra ${local.first().release_version} (commitlog_sync: ${sync.first().value})`;
  } finally {
    await client.shutdown();
  }
}

async function describeRedis({ redis }: Stores): Promise<string> {
  return `Redis ${/redis_version:(\S+)/.exec(await redis.info('server'))?.[1]}`;
}

async function describeNats({ env }: Stores): Promise<string> {
  const connection = await connect({ servers: env.FEEDMESH_NATS });
  const version = connection.info?.version;
  await connection.close();
  return `NATS ${version}`;
}
