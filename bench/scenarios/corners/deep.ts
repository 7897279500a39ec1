import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { firstKeyAt, type Key, timeOf } from '../../../services/model/key.ts';
import { newest } from '../../../services/model/slice.ts';
import { chunks } from '../../../services/platform/collections.ts';
import { createBlock } from '../../../services/timeline/store/block.ts';
import { idsOf } from '../../data/graph.ts';
import { range, runAll } from '../../load/drive.ts';
import { COLD_CONCURRENCY, checkDelivery } from '../../load/feed-calls.ts';
import type { GrpcClient } from '../../load/grpc.ts';
import { checkPageShape, nextTokenOf } from '../../load/page-shape.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { ratioRow } from '../../report/rows.ts';
import type { Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { INBOX_CAP, PAGE_SIZE } from '../../sizes.ts';
import { type Adapters, openAdapters } from '../writes/adapters.ts';
import { BLOCK_PERIOD } from '../writes/readers.ts';
import { Community, repeat } from './community.ts';
import { firstPagesOf, type PageRequest, type TimedPages, timePages, timesRow } from './timed-pages.ts';

const NEAR = INBOX_CAP / PAGE_SIZE + 1;
const FAR = 50;
const AUTHORS = 200;
const POSTS_AN_AUTHOR = 6;
const READERS = 40;
const PAGES_PER_SECOND = 40;
const { getHomeTimeline } = TimelineService.method;

type Pair = { near: TimedPages; far: TimedPages };

/** Page 50 beside the first page past the inbox cap, from each tier that can hold them. */
export async function runDeep(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const { cornerShare, homeRounds } = bench.sizes;
  const { grpc } = await bench.cluster();
  const community = new Community(bench, grpc, 'deep');
  const authors = community.addAuthors(AUTHORS);
  const readers = community.addReaders(Math.ceil(READERS * cornerShare), authors);
  const time = (requests: PageRequest[]): Promise<TimedPages> => timePages(bench, requests, PAGES_PER_SECOND);
  const cases: Record<string, Pair[]> = {};
  const record = (label: string, pair: Pair): void => {
    cases[label] = [...(cases[label] ?? []), pair];
  };

  const measureTier = async (tier: string, delivery: Delivery): Promise<void> => {
    progress(`Measuring pages from ${tier}`);
    const starts = firstPagesOf(readers, community.feeds());
    // Loads the posts, which all the readers share.
    await walkTo(grpc, starts.slice(0, 1), FAR + 1);
    for (const _round of range(homeRounds)) {
      const nearPages = await walkTo(grpc, starts, NEAR);
      const near = await time(nearPages);
      const farPages = await walkTo(grpc, nearPages, FAR);
      record(`${tier}, in a walk`, { near, far: await time(farPages) });
      // A reader's kept merge lies where they last read, so a jump either way goes without it.
      if (delivery === Delivery.OUTBOX)
        record(`${tier}, no kept merge`, { near: await time(nearPages), far: await time(farPages) });
    }
    for (const { reader, feed } of starts)
      await checkDelivery(grpc, reader.id, feed[FAR * PAGE_SIZE]?.id ?? '', delivery);
  };
  await community.load(repeat(authors, POSTS_AN_AUTHOR));
  await measureTier('outboxes', Delivery.OUTBOX);
  await storeBlocks(await openAdapters(bench.stores, cleanups), idsOf(readers), idsOf(authors));
  await measureTier('persistent timeline', Delivery.TIMELINE);

  const sidesOf = (pairs: Pair[]): Record<string, TimedPages[]> => ({
    [`page ${FAR}`]: pairs.map(({ far }) => far),
    [`page ${NEAR}`]: pairs.map(({ near }) => near),
  });
  return [
    {
      title: `${readers.length} readers who follow ${AUTHORS} accounts, at ${PAGES_PER_SECOND} pages/s; median (range) of ${homeRounds} rounds`,
      rows: Object.entries(cases).map(([label, pairs]) => ({
        ...ratioRow(`p50 ms, page ${FAR} to ${NEAR}: ${label}`, sidesOf(pairs), ({ ms }) => percentile(ms, 50), 1),
        target: { column: 'ratio', bound: 'at most', value: 1 },
      })),
    },
    {
      title: 'all rounds together',
      rows: Object.entries(cases).flatMap(([label, pairs]) =>
        Object.entries(sidesOf(pairs)).map(([page, rounds]) => timesRow(`${page}: ${label}`, rounds)),
      ),
    },
  ];
}

/** Stores the authors' posts in the blocks that fan-out would have written over the days in which they were made. */
async function storeBlocks(
  { posts, inboxes, timelines }: Adapters,
  readerIds: string[],
  authorIds: string[],
): Promise<void> {
  const { keys } = await posts.readOutboxes(authorIds, newest(AUTHORS * POSTS_AN_AUTHOR));
  for (const userId of readerIds) {
    const [inbox] = await inboxes.read([{ userId, limit: 1 }]);
    if (!inbox) throw new Error(`${userId} has no inbox`);
    let ceilingMs = timeOf(keys[0] as Key) + 1;
    const blocks = chunks(keys, BLOCK_PERIOD).flatMap((blockKeys) => {
      const floorMs = timeOf(blockKeys.at(-1) as Key);
      const block = createBlock(userId, inbox.basis, { keys, floor: firstKeyAt(floorMs) }, ceilingMs);
      ceilingMs = floorMs;
      return block ?? [];
    });
    await timelines.addBlocks(blocks);
  }
}

/** Reads on from each request, and returns those for the given page. */
async function walkTo(grpc: GrpcClient, from: PageRequest[], page: number): Promise<PageRequest[]> {
  const requests = from.map((request) => ({ ...request }));
  await runAll(requests, COLD_CONCURRENCY, async (request) => {
    for (; request.page < page; request.page++) {
      const { reader, pageToken } = request;
      const reply = await grpc.send(
        grpc.encode(getHomeTimeline, { userId: reader.id, pageSize: PAGE_SIZE, pageToken }),
      );
      checkPageShape(getHomeTimeline.output, reply, PAGE_SIZE);
      request.pageToken = nextTokenOf(getHomeTimeline.output, reply);
    }
  });
  return requests;
}
