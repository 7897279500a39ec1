import { alternate } from '../../../measure/compare.ts';
import { perSecond } from '../../../measure/cpu.ts';
import { percentile } from '../../../measure/statistics.ts';
import { progress } from '../../../report/progress.ts';
import { cpuRows, ratioRow, spreadRow } from '../../../report/rows.ts';
import { formatNumber, type Table } from '../../../report/table.ts';
import type { Bench } from '../../../setup/bench.ts';
import { burst, describeBursts, latencyRows, timeAtRate } from '../bursts.ts';
import { openSite } from '../site.ts';
import { runViralPost } from './viral-post.ts';
import { createLikeWorkload } from './workload.ts';

const SIDES = ['one post', 'spread'] as const;
const TARGET_PER_SECOND = 3000;
const TARGET_RATIO = 0.8;
const FIXED_RATE = 300;

/** Each like is by a new user. They come as fast as they go, on one post and spread over many, and then a post goes viral. */
export async function runLike(bench: Bench): Promise<Table[]> {
  const site = await openSite(bench, 'like');
  const { sizes } = site;
  progress(`Publishing ${sizes.spreadPosts} posts`);
  const workloads = {
    'one post': await createLikeWorkload(site, 1),
    spread: await createLikeWorkload(site, sizes.spreadPosts),
  };
  progress(`Measuring ${sizes.rounds} rounds of each`);
  // Otherwise the first round alone would pay for loading the posts.
  await burst(site, workloads.spread.write);
  const rounds = await alternate(SIDES, sizes.rounds, (side) => burst(site, workloads[side].write));
  const latencies = await timeAtRate(site, FIXED_RATE, sizes.fixedRateMs, workloads.spread.write);
  for (const side of SIDES) await workloads[side].checkWrites();

  const saturated: Table = {
    title: `on one post and over ${formatNumber(sizes.spreadPosts)}; ${describeBursts(site)}`,
    rows: [
      {
        ...spreadRow('likes/s, until counted and notified', rounds, perSecond),
        target: { column: 'spread', bound: 'at least', value: TARGET_PER_SECOND },
      },
      // The last counting takes longer for many posts, which would flatter the ratio.
      ratioRow('likes/s, as acknowledged', rounds, (round) => round.acknowledgedPerSecond, TARGET_RATIO),
      ...latencyRows(FIXED_RATE, { spread: [latencies] }),
      ...cpuRows('like', rounds),
    ],
  };
  const hotRates = rounds['one post'].map((round) => round.acknowledgedPerSecond);
  return [saturated, await runViralPost(bench, site, percentile(hotRates, 50))];
}
