import { isDeepStrictEqual } from 'node:util';
import { chunks } from '../../../../services/platform/collections.ts';
import { MAX_SLACK } from '../../../../services/timeline/store/inboxes.ts';
import { idsOf } from '../../../data/graph.ts';
import { range, runAll } from '../../../load/drive.ts';
import { alternate, DESIGNS, forBoth } from '../../../measure/compare.ts';
import { measure, perCpuSecond, perSecond } from '../../../measure/cpu.ts';
import { type MeasuredInboxes, openFeedmeshInboxes, textbookInboxes } from '../../../measure/inboxes.ts';
import { sum } from '../../../measure/statistics.ts';
import { progress } from '../../../report/progress.ts';
import { cpuRows, ratioRow, spreadRow } from '../../../report/rows.ts';
import { formatNumber, type Table } from '../../../report/table.ts';
import type { Bench } from '../../../setup/bench.ts';
import type { Cleanups } from '../../../setup/cleanups.ts';
import { INBOX_CAP } from '../../../sizes.ts';
import { openTextbookStore } from '../../../textbook/launch.ts';
import type { Site } from '../site.ts';

const TARGET_RATIO = 4;
const CHUNK = 1000;
const CONCURRENCY = 16;
/** Feedmesh trims an inbox once in this many pushes, so whole cycles pay the true average. */
const PUSHES_A_CYCLE = MAX_SLACK + 1;

/** The inbox write alone, into full inboxes: the product's adapter beside pipelined ZADD and trim. */
export async function compareInboxWrites(bench: Bench, { sizes, settle }: Site, cleanups: Cleanups): Promise<Table> {
  const { stores } = bench;
  const lists = drawFollowerLists(bench, sizes.fullInboxes);
  const userIds = [...new Set(lists.flat())];
  const inboxes = {
    feedmesh: await openFeedmeshInboxes(stores, `${stores.namespace}:full`, cleanups),
    textbook: textbookInboxes(await openTextbookStore(stores, cleanups)),
  };
  cleanups.add(() => stores.redis.del(userIds.map(inboxes.feedmesh.keyOf)));
  const writers = forBoth((design) => new InboxWriter(inboxes[design], lists));

  progress(`Filling ${userIds.length} inboxes of each design`);
  for (const design of DESIGNS) {
    await writers[design].fill();
    await writers[design].pushToEveryList(PUSHES_A_CYCLE);
  }
  progress(`Measuring ${sizes.rounds} rounds of each`);
  const rounds = await alternate(DESIGNS, sizes.rounds, async (design) => {
    await settle();
    const processes = { client: process.pid, redis: stores.pids.redis };
    return measure(processes, () => writers[design].pushToEveryList(PUSHES_A_CYCLE));
  });
  for (const design of DESIGNS) await writers[design].checkWritesLanded();

  const listLength = sum(lists.map(({ length }) => length)) / lists.length;
  return {
    title: [
      `${formatNumber(userIds.length)} full inboxes`,
      `${lists.length} follower lists of ${formatNumber(listLength)} on average`,
      `posts in time order; median (range) of ${sizes.rounds} rounds`,
    ].join(', '),
    rows: [
      ratioRow(
        'writes per CPU-second: client + redis',
        rounds,
        (usage) => perCpuSecond(usage, ['client', 'redis']),
        TARGET_RATIO,
      ),
      spreadRow('writes/s', rounds, perSecond),
      ...cpuRows('write', rounds),
    ],
  };
}

/** Whole lists, of pushed authors as they come in the dataset's posts, so that calls have their real sizes. */
function drawFollowerLists({ dataset }: Bench, inboxes: number): string[][] {
  const lists: string[][] = [];
  const reached = new Set<string>();
  for (const author of new Set(dataset.posts.map((post) => post.author))) {
    if (reached.size >= inboxes) break;
    if (dataset.pulled.has(author)) continue;
    lists.push(idsOf(author.followers));
    for (const { id } of author.followers) reached.add(id);
  }
  return lists;
}

/** The lists take turns, one post a millisecond, so what an inbox should hold follows from the count of passes. */
class InboxWriter {
  private readonly startMs = Date.now();
  private readonly history = range(INBOX_CAP).map((age) => this.startMs - 1 - age);
  private passes = 0;

  constructor(
    private readonly inboxes: MeasuredInboxes,
    private readonly lists: string[][],
  ) {}

  fill(): Promise<void> {
    return this.inboxes.fill([...new Set(this.lists.flat())], this.history);
  }

  /** Returns the number of inbox writes. */
  async pushToEveryList(passes: number): Promise<number> {
    const calls = range(passes).flatMap((pass) =>
      this.lists.flatMap((list, index) =>
        chunks(list, CHUNK).map((userIds) => ({ userIds, timeMs: this.timeOf(this.passes + pass, index) })),
      ),
    );
    await runAll(calls, CONCURRENCY, ({ userIds, timeMs }) => this.inboxes.push(userIds, timeMs));
    this.passes += passes;
    return sum(calls.map(({ userIds }) => userIds.length));
  }

  async checkWritesLanded(): Promise<void> {
    const memberships = this.lists.flatMap((list, index) => list.map((userId) => ({ userId, index })));
    await runAll(
      Map.groupBy(memberships, ({ userId }) => userId),
      CONCURRENCY,
      async ([userId, joined]) => {
        const pushed = range(this.passes).flatMap((pass) => joined.map(({ index }) => this.timeOf(pass, index)));
        const expected = [...pushed.reverse(), ...this.history].slice(0, INBOX_CAP);
        const held = await this.inboxes.times(userId);
        if (held.length > INBOX_CAP + MAX_SLACK) throw new Error(`${this.inboxes.keyOf(userId)} was not trimmed`);
        if (!isDeepStrictEqual(held.slice(0, INBOX_CAP), expected)) {
          throw new Error(`${this.inboxes.keyOf(userId)} does not hold what was pushed`);
        }
      },
    );
  }

  private timeOf(pass: number, listIndex: number): number {
    return this.startMs + pass * this.lists.length + listIndex;
  }
}
