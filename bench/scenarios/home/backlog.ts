import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { sourcesOf } from '../../data/graph.ts';
import { WRITES } from '../../load/arrivals.ts';
import type { Client } from '../../load/client.ts';
import { range, runAll } from '../../load/drive.ts';
import { COLD_CONCURRENCY, checkDelivery, waitForDelivery, walkHome } from '../../load/feed-calls.ts';
import { checkItems } from '../../load/feed-checks.ts';
import type { GrpcClient } from '../../load/grpc.ts';
import { alternate } from '../../measure/compare.ts';
import { measure, perSecond } from '../../measure/cpu.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { costRow, cpuRows, ratioRow } from '../../report/rows.ts';
import { formatNumber, type Row, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { medianRate } from './contest.ts';
import { HomeRounds } from './rounds.ts';
import { loadLikes, warmHome } from './set-up.ts';
import { HomeTraffic } from './traffic.ts';

const TARGET_RATIO = 0.7;
const SIDES = ['paused', 'usual'] as const;
const PUBLISH_CONCURRENCY = 64;
const WALK_PAGE_SIZE = 100;
const MAX_WALK = 100_000;
const { pauseDelivery, resumeDelivery } = AdminService.method;

/** `home` with delivery paused and many posts waiting for it, alternating with a twin that delivers. Feeds must stay whole. */
export async function runBacklog(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const { sizes } = bench;
  const sides = {
    paused: await startSide(bench, false),
    usual: await startSide(await bench.createTwin(cleanups), true),
  };
  const { grpc, traffic } = sides.paused;
  const resume = async (): Promise<void> => {
    await grpc.call(resumeDelivery, {});
    await waitForDelivery(grpc);
  };
  cleanups.add(resume);
  await grpc.call(pauseDelivery, {});
  progress(`Publishing ${sizes.backlogPosts} posts while delivery is paused`);
  await traffic.arrivals.publishNext();
  const oldest = traffic.posts.at(-1) as (typeof traffic.posts)[0];
  await runAll(range(sizes.backlogPosts - 1), PUBLISH_CONCURRENCY, () => traffic.arrivals.publishNext());
  progress(`Measuring ${sizes.homeRounds} rounds of each`);
  await alternate(SIDES, 1, (side) => sides[side].rounds.saturate());
  const rounds = await alternate(SIDES, sizes.homeRounds, (side) => sides[side].rounds.saturate());
  const times = await alternate(SIDES, 1, (side) => sides[side].rounds.atRate(Math.ceil(medianRate(rounds[side]) / 2)));
  const createRow = (label: string, getFigure: (side: (typeof SIDES)[number]) => number): Row => ({
    label,
    figures: Object.fromEntries(SIDES.map((side) => [side, getFigure(side)])),
  });
  await checkDelivery(grpc, oldest.author.id, oldest.id, Delivery.QUEUED);
  await checkWhole(bench, grpc, traffic);

  progress('Resuming delivery');
  const draining = await measure({}, () => resume().then(() => 0));
  await traffic.checkWritesArrived();
  await checkWhole(bench, grpc, traffic);

  return [
    {
      title: [
        `${formatNumber(bench.dataset.readers.length)} readers, ${formatNumber(sizes.backlogPosts)} undelivered posts, ${WRITES}`,
        `${sizes.fewReaders} feeds were whole, before and after delivery`,
        `median (range) of ${sizes.homeRounds} rounds of ${sizes.homeRoundMs / 1000} s`,
      ].join('; '),
      rows: [
        ratioRow('pages/s, paused against usual', rounds, perSecond, TARGET_RATIO),
        costRow(rounds),
        ...cpuRows('page', rounds),
        createRow('p99 ms at half the saturated rate', (side) => percentile(times[side].flat(), 99)),
        createRow('bytes per reply', (side) => sides[side].traffic.mix.replyBytes / sides[side].traffic.mix.pages),
        createRow('writes shed, and sent again', (side) => sides[side].traffic.arrivals.retrier.refusals),
        { label: 'seconds to deliver the backlog', figures: { paused: draining.wallSeconds } },
      ],
    },
  ];
}

async function startSide(
  bench: Bench,
  isDelivering: boolean,
): Promise<{ grpc: GrpcClient; traffic: HomeTraffic; rounds: HomeRounds }> {
  const likers = await loadLikes(bench);
  const { grpc, processes } = await bench.cluster();
  await warmHome(bench, grpc);
  const traffic = new HomeTraffic(bench, 'backlog', likers, grpc);
  await traffic.arrivals.publishFirstPosts();
  const drain = isDelivering ? (): Promise<void> => waitForDelivery(grpc) : undefined;
  return { grpc, traffic, rounds: new HomeRounds(bench.sizes, { traffic, processes, drain }) };
}

/** Walks feeds to their end. They may also hold what other scenarios have published. */
async function checkWhole({ dataset, sizes }: Bench, client: Client, traffic: HomeTraffic): Promise<void> {
  const byAuthor = Map.groupBy([...dataset.posts, ...traffic.posts], ({ author }) => author);
  await runAll(dataset.readers.slice(0, sizes.fewReaders), COLD_CONCURRENCY, async (reader) => {
    const items = await walkHome(client, reader.id, WALK_PAGE_SIZE, MAX_WALK);
    checkItems(reader, items);
    const shown = new Set(items.map(({ post }) => post?.id));
    const expected = sourcesOf(reader).flatMap((author) => byAuthor.get(author) ?? []);
    const missing = expected.find(({ id }) => !shown.has(id));
    if (missing) throw new Error(`the feed of ${reader.id} lacks post ${missing.id}`);
  });
}
