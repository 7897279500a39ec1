import { Delivery } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { checkDelivery, publish, readHome, waitForDelivery } from '../../load/feed-calls.ts';
import { alternate } from '../../measure/compare.ts';
import { perSecond } from '../../measure/cpu.ts';
import { progress } from '../../report/progress.ts';
import { cpuRows, ratioRow } from '../../report/rows.ts';
import { formatNumber, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { openAdapters } from './adapters.ts';
import { type Audience, storeFollows } from './audiences.ts';
import { burst, describeBursts, latencyRows, timeAtRate } from './bursts.ts';
import { openSite, type Site } from './site.ts';

const SIDES = ['celebrity', 'anyone'] as const;
const FEW_FOLLOWERS = 3;
/** As fast, within the noise of a round. */
const TARGET_RATIO = 0.9;
const FIXED_RATE = 100;

/** One author far above the pull threshold, beside one whom hardly anyone follows. */
export async function runCelebrity(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const site = await openSite(bench, 'celebrity');
  const { grpc, sizes, newId, idsOf } = site;
  const audiences = {
    celebrity: { authorId: newId('star'), followerIds: idsOf('fan', sizes.celebrityFollowers) },
    anyone: { authorId: newId('author'), followerIds: idsOf('friend', FEW_FOLLOWERS) },
  };
  progress(`Storing ${sizes.celebrityFollowers} follows`);
  await storeFollows(site, await openAdapters(bench.stores, cleanups), Object.values(audiences));
  const writeAs = (side: keyof typeof audiences) => () => publish(grpc, audiences[side].authorId, newId('post'));

  progress(`Measuring ${sizes.rounds} rounds of each`);
  for (const side of SIDES) await checkSeenAtOnce(site, audiences[side]);
  await checkPulled(site, audiences.celebrity);
  await burst(site, writeAs('anyone'));
  const bursts = await alternate(SIDES, sizes.rounds, (side) => burst(site, writeAs(side)));
  const latencies = await alternate(SIDES, sizes.rounds, (side) =>
    timeAtRate(site, FIXED_RATE, sizes.roundMs, writeAs(side)),
  );
  for (const side of SIDES) await checkSeenAtOnce(site, audiences[side]);

  return [
    {
      title: `${formatNumber(sizes.celebrityFollowers)} followers beside ${FEW_FOLLOWERS}; ${describeBursts(site)}`,
      rows: [
        ratioRow('posts/s, as acknowledged', bursts, (round) => round.acknowledgedPerSecond, TARGET_RATIO),
        ratioRow('posts/s, until delivered', bursts, perSecond, TARGET_RATIO),
        ...latencyRows(FIXED_RATE, latencies),
        ...cpuRows('post', bursts),
      ],
    },
  ];
}

/** The first time these followers have no inbox, and the second time they have one. */
async function checkSeenAtOnce({ grpc, newId }: Site, { authorId, followerIds }: Audience): Promise<void> {
  for (const userId of [0, followerIds.length >> 1, -1].map((index) => followerIds.at(index) as string)) {
    const postId = newId('post');
    await publish(grpc, authorId, postId);
    const { items } = await readHome(grpc, userId);
    if (items[0]?.post?.id !== postId) throw new Error(`${userId} did not see ${postId} at once`);
  }
}

async function checkPulled({ grpc, newId }: Site, { authorId, followerIds }: Audience): Promise<void> {
  const postId = newId('post');
  await publish(grpc, authorId, postId);
  await waitForDelivery(grpc);
  await checkDelivery(grpc, followerIds[0] as string, postId, Delivery.PULLED);
}
