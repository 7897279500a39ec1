import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import type { Account } from '../data/graph.ts';
import { createNaiveFeed } from '../data/naive-feed.ts';
import { pick, sample } from '../data/random.ts';
import type { Client } from '../load/client.ts';
import { runAll } from '../load/drive.ts';
import { COLD_CONCURRENCY, walkHome } from '../load/feed-calls.ts';
import { checkFeed } from '../load/feed-checks.ts';
import { progress } from '../report/progress.ts';
import { formatNumber, type Row, type Table } from '../report/table.ts';
import type { Bench } from '../setup/bench.ts';
import { earlyReaderCount, type ImportCost } from '../setup/load-dataset.ts';

const MAX_SECONDS = 180;
const MAX_MEGABYTES = 500;
const PAGE_SIZES = [20, 37, 100];

/** What the import costs, and whether the feeds after it are right. */
export async function runImport(bench: Bench): Promise<Table[]> {
  const { dataset, sizes } = bench;
  const costs = await bench.load();
  if (!costs) throw new Error('the namespace was loaded by an earlier run');
  const { grpc } = await bench.cluster();

  // Half were warm during the live posts. The rest are any accounts, so cold, short and empty feeds are walked too.
  const random = bench.random('walks');
  const warm = dataset.readers.slice(0, earlyReaderCount(sizes));
  const walkers = [...new Set([...warm, ...sample(random, dataset.graph.accounts, sizes.walks)])].slice(0, sizes.walks);
  progress(`Walking ${walkers.length} home timelines`);
  const naiveFeed = createNaiveFeed(dataset.posts);
  const walks = walkers.map((reader) => ({ reader, pageSize: pick(random, PAGE_SIZES) }));
  let compared = 0;
  await runAll(walks, COLD_CONCURRENCY, async ({ reader, pageSize }) => {
    const feed = naiveFeed(reader);
    checkFeed(reader, await walkHome(grpc, reader.id, pageSize, feed.length), feed);
    compared += feed.length;
  });
  await runAll([...walkers, ...dataset.pulled], COLD_CONCURRENCY, (account) => checkCounts(grpc, account));

  const row = (label: string, figureOf: (cost: ImportCost) => number, most?: number): Row => ({
    label,
    figures: { follows: figureOf(costs.follows), posts: figureOf(costs.posts) },
    target: most === undefined ? undefined : { column: 'follows', bound: 'at most', value: most },
  });
  return [
    {
      title: `${formatNumber(walkers.length)} timelines (${formatNumber(compared)} items) then equalled the naive feed`,
      rows: [
        row('rows', (cost) => cost.rows),
        row('seconds', (cost) => cost.seconds, MAX_SECONDS),
        row('peak MB: server, since its start', (cost) => cost.serverMegabytes),
        row('peak MB: command', (cost) => cost.commandMegabytes),
        row('peak MB: both', (cost) => cost.serverMegabytes + cost.commandMegabytes, MAX_MEGABYTES),
      ],
    },
  ];
}

async function checkCounts(client: Client, account: Account): Promise<void> {
  const { followers, following } = await client.call(GraphService.method.getFollowCounts, { userId: account.id });
  if (followers === account.followers.length && following === account.following.length) return;
  const expected = `${account.followers.length} and ${account.following.length}`;
  throw new Error(`${account.id} has ${followers} followers and ${following} follows instead of ${expected}`);
}
