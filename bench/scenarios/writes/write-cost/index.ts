import { setTimeout as sleep } from 'node:timers/promises';
import { dropNamespace } from '../../../../scripts/launch.ts';
import { connectCassandra } from '../../../../services/platform/cassandra-client.ts';
import { PEAK } from '../../../load/arrivals.ts';
import { waitForDelivery } from '../../../load/feed-calls.ts';
import { startCassandraProxy } from '../../../measure/cassandra-proxy.ts';
import { sum } from '../../../measure/statistics.ts';
import { progress } from '../../../report/progress.ts';
import type { Row, Table } from '../../../report/table.ts';
import type { Bench } from '../../../setup/bench.ts';
import type { Cleanups } from '../../../setup/cleanups.ts';
import { type Settings, startCluster } from '../../../setup/deployment.ts';
import { DATA_CENTER } from '../../../setup/stores.ts';
import { openSite } from '../site.ts';
import { measureRoundTrips } from './round-trips.ts';
import { WriteTraffic } from './traffic.ts';

const FOLLOWERS_PER_AUTHOR = 40;

/** Cassandra's work for one operation, background work included. */
interface Cost {
  requestCount: number;
  partitionWritesByTable: Map<string, number>;
}

/**
 * Counts Cassandra's work from outside the server. The server has a namespace of its own, so that no background work
 * of another scenario is counted.
 */
export async function runWriteCost(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const { env } = bench.stores;
  const namespace = `bench_cost${bench.runId}`;
  cleanups.add(() => dropNamespace(env, namespace));
  const db = await connectCassandra({ contactPoints: env.FEEDMESH_CASSANDRA, dataCenter: DATA_CENTER });
  cleanups.add(() => db.close());
  const proxy = await startCassandraProxy(Number(env.FEEDMESH_CASSANDRA.split(':').at(-1)), cleanups);
  const stores = { ...bench.stores, namespace, env: { ...env, FEEDMESH_CASSANDRA: proxy.contactPoint } };
  const cluster = (settings: Settings = {}): ReturnType<Bench['cluster']> =>
    startCluster(
      stores,
      { pullThreshold: bench.sizes.pullThreshold, runtime: bench.runtime, nodeArgs: [], settings },
      cleanups,
    );
  const site = await openSite({ ...bench, cluster }, 'write-cost');
  const { grpc, sizes } = site;

  async function readWriteCounts(): Promise<Map<string, number>> {
    const rows = await db.run<{ table_name: string; count: unknown }>(
      'SELECT table_name, count FROM system_views.local_write_latency WHERE keyspace_name = ?',
      [namespace],
    );
    return new Map(rows.map((row) => [row.table_name, Number(row.count)]));
  }

  /** `run` returns its number of operations. */
  async function measureCost(run: () => Promise<number>): Promise<Cost> {
    const writesBefore = await readWriteCounts();
    const requestsBefore = proxy.requestCount;
    const operationCount = await run();
    const requestCount = (proxy.requestCount - requestsBefore) / operationCount;
    const partitionWritesByTable = new Map<string, number>();
    for (const [table, count] of await readWriteCounts()) {
      partitionWritesByTable.set(table, (count - (writesBefore.get(table) ?? 0)) / operationCount);
    }
    return { requestCount, partitionWritesByTable };
  }

  async function runAndDrain(writes: Promise<number>): Promise<number> {
    const operationCount = await writes;
    await waitForDelivery(grpc);
    return operationCount;
  }

  progress('Building inboxes');
  const population = { ...sizes.costPopulation, followersPerAuthor: FOLLOWERS_PER_AUTHOR };
  const traffic = new WriteTraffic(site, bench.random('write-cost'), population);
  await traffic.setUp();
  await site.settle();
  progress('Counting while idle, then amid posts, then amid likes');
  const idle = await measureCost(() => sleep(sizes.idleMs, sizes.idleMs / 1000));
  await runAndDrain(traffic.runPosts(sizes.postWarmUpMs));
  const post = await measureCost(() => runAndDrain(traffic.runPosts(sizes.postPhaseMs)));
  // Loads the posts into the caches, as the reads that precede likes would.
  await traffic.checkWrites();
  const like = await measureCost(() => runAndDrain(traffic.runLikes(sizes.likePhaseMs)));
  await traffic.checkWrites();
  progress('Counting round trips');
  const roundTrips = await measureRoundTrips(site, traffic, proxy);

  const postLabel = `a post to ${FOLLOWERS_PER_AUTHOR} followers`;
  return [
    {
      title: `Cassandra's work at ${PEAK.posts} posts/s and at ${PEAK.likes} likes/s, background work included`,
      rows: [
        createBudgetRow('requests a second while idle', idle.requestCount, 6),
        createBudgetRow(`${postLabel}: requests`, post.requestCount, 7),
        createBudgetRow(`${postLabel}: partition writes`, sum([...post.partitionWritesByTable.values()]), 10),
        createBudgetRow('a like: requests', like.requestCount, 2),
        createBudgetRow('a like: partition writes', sum([...like.partitionWritesByTable.values()]), 6),
      ],
    },
    roundTrips,
    {
      title: 'partition writes by table',
      rows: createTableRows({ 'an idle second': idle, 'a post': post, 'a like': like }),
    },
  ];
}

function createBudgetRow(label: string, count: number, budget: number): Row {
  return { label, figures: { count }, target: { column: 'count', bound: 'at most', value: budget } };
}

/** One row for each table that was written. */
function createTableRows(costs: Record<string, Cost>): Row[] {
  const tables = new Set(Object.values(costs).flatMap((cost) => [...cost.partitionWritesByTable.keys()]));
  return [...tables]
    .map((table) => ({
      label: table,
      figures: Object.fromEntries(
        Object.entries(costs).map(([column, cost]) => [column, cost.partitionWritesByTable.get(table) ?? 0]),
      ),
    }))
    .filter(({ figures }) => sum(Object.values(figures)) > 0);
}
