import { isDeepStrictEqual } from 'node:util';
import { runAll } from '../../../load/drive.ts';
import { publish, waitForDelivery } from '../../../load/feed-calls.ts';
import { alternate, DESIGNS, type Design, forBoth } from '../../../measure/compare.ts';
import { measure, perSecond, type Usage } from '../../../measure/cpu.ts';
import { progress } from '../../../report/progress.ts';
import { cpuRows, ratioRow, spreadRow } from '../../../report/rows.ts';
import { formatNumber, type Table } from '../../../report/table.ts';
import type { Bench } from '../../../setup/bench.ts';
import type { Cleanups } from '../../../setup/cleanups.ts';
import { openAdapters } from '../adapters.ts';
import { storeFollows } from '../audiences.ts';
import { activate, BLOCK_PERIOD, checkDelivered, listDueReaders, sampleOf } from '../readers.ts';
import { openSite } from '../site.ts';
import { openTextbookFanout } from './textbook.ts';

const FOLLOWERS = 200;
const TARGET_PER_SECOND = 21_000;
const TARGET_RATIO = 4;
const POSTS_AT_ONCE = 32;

/** In a round every author posts once, so each reader gets one post, and no two writes share a partition. */
export async function runSustained(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const site = await openSite(bench, 'sustained');
  const { grpc, sizes } = site;
  const adapters = await openAdapters(bench.stores, cleanups);
  const textbook = await openTextbookFanout(bench.stores, cleanups);
  const audiences = site.idsOf('author', sizes.sustainedAuthors).map((authorId) => ({
    authorId,
    followerIds: site.idsOf('reader', FOLLOWERS),
    times: forBoth((): number[] => []),
  }));
  const readers = audiences.length * FOLLOWERS;
  progress(`Preparing ${readers} readers`);
  await storeFollows(site, adapters, audiences);
  await runAll(audiences, 8, ({ followerIds }) => activate(site, adapters, followerIds));

  async function runRound(design: Design, posting = audiences): Promise<Usage> {
    await site.settle();
    const dueIds = posting.flatMap(({ followerIds, times }) => listDueReaders(followerIds, times.feedmesh.length + 1));
    const blockCount = (await site.countBlocks()) + dueIds.length;
    return measure(site.processes, async () => {
      await runAll(posting, POSTS_AT_ONCE, async ({ authorId, followerIds, times }) => {
        const post =
          design === 'feedmesh' ? publish(grpc, authorId, site.newId('post')) : textbook.deliver(followerIds);
        times[design].unshift(await post);
      });
      if (design === 'feedmesh') {
        await waitForDelivery(grpc);
        await site.waitForBlocks(blockCount);
      }
      return posting.length * FOLLOWERS;
    });
  }
  progress(`Measuring ${sizes.rounds} rounds of each`);
  for (const design of DESIGNS) await runRound(design, audiences.slice(0, Math.ceil(audiences.length / 3)));
  const rounds = await alternate(DESIGNS, sizes.rounds, (design) => runRound(design));

  await runAll(audiences, 4, async ({ followerIds, times }) => {
    await checkDelivered(adapters, followerIds, times.feedmesh);
    await runAll(sampleOf(followerIds), 32, async (userId) => {
      const held = await Promise.all([textbook.inboxes.times(userId), textbook.timelineOf(userId)]);
      if (!held.every((tier) => isDeepStrictEqual(tier, times.textbook))) {
        throw new Error(`the textbook did not deliver every post to ${userId}`);
      }
    });
  });

  return [
    {
      title: [
        `${audiences.length} authors post once a round to ${FOLLOWERS} of ${formatNumber(readers)} readers each`,
        `one delivery in ${BLOCK_PERIOD} writes a block, and a round ends when all are stored`,
        'the textbook runs in the load generator',
        `median (range) of ${sizes.rounds} rounds`,
      ].join('; '),
      rows: [
        {
          ...spreadRow('deliveries/s, to inbox and persistent timeline', { feedmesh: rounds.feedmesh }, perSecond),
          target: { column: 'feedmesh', bound: 'at least', value: TARGET_PER_SECOND },
        },
        ratioRow('the same beside the textbook', rounds, perSecond, TARGET_RATIO),
        ...cpuRows('delivery', rounds),
      ],
    },
  ];
}
