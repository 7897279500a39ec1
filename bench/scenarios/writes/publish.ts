import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { chunks } from '../../../services/platform/collections.ts';
import { contentOf } from '../../data/content.ts';
import type { Client } from '../../load/client.ts';
import { runAll } from '../../load/drive.ts';
import { publish } from '../../load/feed-calls.ts';
import { perSecond } from '../../measure/cpu.ts';
import { cpuRows, spreadRow } from '../../report/rows.ts';
import { formatNumber, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import { type Burst, burst, describeBursts, latencyRows, timeAtRate, type Workload } from './bursts.ts';
import { openSite, type Site } from './site.ts';

const TARGET_PER_SECOND = 1000;
/** The planned load in a campaign. */
const FIXED_RATE = 100;
const LARGEST_BATCH = 100;

/** The authors have no followers, as `sustained` measures what those cost. */
export async function runPublish(bench: Bench): Promise<Table[]> {
  const site = await openSite(bench, 'publish');
  const { sizes } = site;
  const { write, checkWrites } = createPublishWorkload(site);

  await burst(site, write);
  const rounds = { feedmesh: [] as Burst[] };
  while (rounds.feedmesh.length < sizes.rounds) rounds.feedmesh.push(await burst(site, write));
  const latencies = await timeAtRate(site, FIXED_RATE, sizes.fixedRateMs, write);
  await checkWrites();

  return [
    {
      title: `${formatNumber(sizes.authors)} authors without followers; ${describeBursts(site)}`,
      rows: [
        {
          ...spreadRow('posts/s, until delivered', rounds, perSecond),
          target: { column: 'feedmesh', bound: 'at least', value: TARGET_PER_SECOND },
        },
        spreadRow('posts/s, as acknowledged', rounds, (round) => round.acknowledgedPerSecond),
        ...latencyRows(FIXED_RATE, { feedmesh: [latencies] }),
        ...cpuRows('post', rounds),
      ],
    },
  ];
}

/** Each write is a post by the next author. */
export function createPublishWorkload({ grpc, sizes, idsOf, newId }: Site): Workload {
  const authorIds = idsOf('author', sizes.authors);
  const postIds: string[] = [];
  return {
    write() {
      const postId = newId('post');
      return publish(grpc, authorIds[postIds.push(postId) % authorIds.length] as string, postId);
    },
    checkWrites: () => checkStored(grpc, postIds),
  };
}

async function checkStored(client: Client, allIds: string[]): Promise<void> {
  await runAll(chunks(allIds, LARGEST_BATCH), 4, async (postIds) => {
    const { items } = await client.call(PublishService.method.batchGetPosts, { postIds });
    const lost = postIds.find((postId, index) => items[index]?.post?.text !== contentOf(postId).text);
    if (lost) throw new Error(`post ${lost} was acknowledged, and cannot be read`);
  });
}
