import { setTimeout as sleep } from 'node:timers/promises';
import { pick } from '../../../data/random.ts';
import { publish, waitForDelivery, warmReaders } from '../../../load/feed-calls.ts';
import { measure, type Usage } from '../../../measure/cpu.ts';
import { progress } from '../../../report/progress.ts';
import { cpuRows, spreadRow } from '../../../report/rows.ts';
import { formatNumber, type Row, type Table } from '../../../report/table.ts';
import type { Bench } from '../../../setup/bench.ts';
import type { Cleanups } from '../../../setup/cleanups.ts';
import { type Adapters, openAdapters } from '../adapters.ts';
import { type Audience, storeFollows } from '../audiences.ts';
import { activate, checkDelivered, lacking, listDueReaders } from '../readers.ts';
import type { Site } from '../site.ts';

const TARGET_MS = { big: 1000, small: 200 };
const FEW_FOLLOWERS = 3;
/** A job writes 1,000 neighbours in one step, so these stand for the rest, in whatever order the jobs run. */
const WATCH_EVERY = 250;
const POLL_MS = 3;
const POLL_LIMIT_MS = 60_000;

interface Round extends Usage {
  lastInboxMs: number;
  amidInboxesMs: number;
}

/** Posts, one at a time, to the largest audience that is pushed. All have full inboxes. */
export async function timeBigPosts(bench: Bench, site: Site, cleanups: Cleanups): Promise<Table> {
  const { grpc, sizes, newId, idsOf } = site;
  const adapters = await openAdapters(bench.stores, cleanups);
  const big = { authorId: newId('star'), followerIds: idsOf('fan', sizes.pushedFollowers) };
  const small = { authorId: newId('author'), followerIds: idsOf('friend', FEW_FOLLOWERS) };
  progress(`Preparing ${sizes.pushedFollowers} followers`);
  await storeFollows(site, adapters, [big, small]);
  await activate(site, adapters, big.followerIds);
  await warmReaders(grpc, small.followerIds);

  const ends = [0, -1].map((index) => big.followerIds.at(index) as string);
  const watched = [...ends, ...big.followerIds.filter((_, index) => index % WATCH_EVERY === 0)];
  const random = bench.random('watched inboxes');
  /** Polls one inbox at a time, so that looking does not slow Redis. */
  async function untilInAll(userIds: string[], timeMs: number): Promise<void> {
    for (let left = userIds; left.length > 0; left = await lacking(adapters, left, [timeMs])) {
      await untilInAny(adapters, [pick(random, left)], timeMs);
    }
  }
  async function timeSmallPost({ authorId, followerIds }: Audience): Promise<number> {
    const start = performance.now();
    await untilInAll(followerIds, await publish(grpc, authorId, newId('post')));
    return performance.now() - start;
  }

  const times: number[] = [];
  async function runRound(): Promise<Round> {
    await site.settle();
    const round = { lastInboxMs: 0, amidInboxesMs: 0 };
    const blockCount = (await site.countBlocks()) + listDueReaders(big.followerIds, times.length + 1).length;
    const usage = await measure(site.processes, async () => {
      const start = performance.now();
      const timeMs = await publish(grpc, big.authorId, newId('post'));
      times.unshift(timeMs);
      [round.lastInboxMs, round.amidInboxesMs] = await Promise.all([
        untilInAll(watched, timeMs).then(() => performance.now() - start),
        untilInAny(adapters, ends, timeMs).then(() => timeSmallPost(small)),
      ]);
      await waitForDelivery(grpc);
      await site.waitForBlocks(blockCount);
      return big.followerIds.length;
    });
    return { ...usage, ...round };
  }

  progress(`Timing ${sizes.bigPosts} posts`);
  const rounds = { feedmesh: [] as Round[] };
  while (rounds.feedmesh.length < sizes.bigPosts) rounds.feedmesh.push(await runRound());
  await checkDelivered(adapters, big.followerIds, times);

  const row = (label: string, figureOf: (round: Round) => number, value: number): Row => ({
    ...spreadRow(label, rounds, figureOf),
    target: { column: 'feedmesh', bound: 'at most', value },
  });
  const smallPost = `ms for a ${FEW_FOLLOWERS}-follower post, sent amid the writes to`;
  return {
    title: `a post to ${formatNumber(sizes.pushedFollowers)} full inboxes; median (range) of ${sizes.bigPosts} posts`,
    rows: [
      row('ms from the call to the last inbox', (round) => round.lastInboxMs, TARGET_MS.big),
      row(`${smallPost} inboxes`, (round) => round.amidInboxesMs, TARGET_MS.small),
      spreadRow('ms until the persistent timelines are done too', rounds, (round) => round.wallSeconds * 1000),
      ...cpuRows('delivery', rounds),
    ],
  };
}

async function untilInAny(adapters: Adapters, userIds: string[], timeMs: number): Promise<void> {
  const end = performance.now() + POLL_LIMIT_MS;
  while ((await lacking(adapters, userIds, [timeMs])).length === userIds.length) {
    if (performance.now() > end) throw new Error(`a post did not reach the inbox of ${userIds[0]}`);
    await sleep(POLL_MS);
  }
}
