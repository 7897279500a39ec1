import { create, toBinary } from '@bufbuild/protobuf';
import type { Registry } from 'prom-client';
import { BoardRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import type { CatchUp } from '../../model/event-flow.ts';
import { Topic } from '../../model/events.ts';
import { packKeys } from '../../model/key.ts';
import { boardPollMs } from '../../model/ranking.ts';
import { DAY_MS, HOUR_MS, startOf } from '../../model/time.ts';
import { waitForTopic } from '../../model/wait-for-topic.ts';
import { asBuffer } from '../../platform/bytes.ts';
import { scheduleTask } from '../../platform/jobs/schedule-task.ts';
import type { Platform } from '../../platform/platform.ts';
import { expose } from '../../platform/telemetry/metrics.ts';
import type { Tally } from '../store/heat-sets.ts';
import { KEPT_MS, type RankingStore } from '../store/ranking-store.ts';
import type { Heat } from './heat.ts';
import { hottest } from './hottest.ts';
import { PERIOD_MS, type Shelf, type SnapshotPeriod, snapshotMark } from './shelf.ts';

/** An hour is closed once it is over by every clock. */
const CLOSE_DELAY_MS = 15_000;
/** Older hours and days may have lost credits, and get no snapshot rather than a wrong one. */
const CATCH_UP_MS = KEPT_MS.credits - 2 * DAY_MS;

const MAX_POLL_INTERVAL_MS = 5000;

interface JobOptions {
  platform: Platform;
  store: RankingStore;
  hydrator: Hydrator;
  heat: Heat;
  shelf: Shelf;
  metrics: Registry;
  catchUp: CatchUp;
  refreshMs: number;
}

/** Every replica looks for work that is due. A lease lets one do it, and what it stores tells the others that it is done. */
export function startBoardJobs({
  platform,
  store,
  hydrator,
  heat,
  shelf,
  metrics,
  catchUp,
  refreshMs,
}: JobOptions): void {
  const { background, switches } = platform;
  const made = new Map<BoardPeriod, number>();
  expose(metrics, { name: 'feedmesh_boards_made_total', help: 'Boards that this process made.', type: 'counter' }, () =>
    [...made].map(([period, count]) => [{ period: BoardPeriod[period].toLowerCase() }, count]),
  );
  let liveMs = Date.now();
  const help = 'The age of the live board that this process serves.';
  expose(metrics, { name: 'feedmesh_board_age_seconds', help, type: 'gauge' }, () => (Date.now() - liveMs) / 1000);

  async function make(period: BoardPeriod, timeMs: number, tally: Tally): Promise<void> {
    const keys = await hottest(await hydrator.sync(), tally);
    const record = create(BoardRecordSchema, {
      keys: packKeys(keys),
      heats: keys.map((key) => tally.get(key) as number),
    });
    await store.putBoard(period, timeMs, asBuffer(toBinary(BoardRecordSchema, record)));
    made.set(period, (made.get(period) ?? 0) + 1);
  }

  async function refreshBoards(): Promise<void> {
    liveMs = (await shelf.refresh()).live?.timeMs ?? liveMs;
  }

  async function isLiveBoardDue(): Promise<boolean> {
    const { live } = await shelf.newest();
    // An empty board is not left standing for its whole minute once there is something to show.
    return Date.now() - (live?.timeMs ?? 0) >= (live?.keys.length === 0 && heat.hasNews ? 1 : refreshMs);
  }

  async function makeLiveBoard(): Promise<void> {
    // Another replica may have made it.
    await refreshBoards();
    if (!(await isLiveBoardDue())) return;
    const now = Date.now();
    await make(BoardPeriod.LIVE, now, await heat.liveAt(now));
    await refreshBoards();
  }

  async function makeSnapshot(period: SnapshotPeriod, endMs: number): Promise<void> {
    const timeMs = endMs - PERIOD_MS[period];
    if (endMs % PERIOD_MS[period] !== 0 || (await store.board(period, timeMs))) return;
    await make(period, timeMs, await heat.between(timeMs, endMs));
  }

  const closableUntil = (): number => startOf(HOUR_MS, Date.now() - CLOSE_DELAY_MS);

  async function makeSnapshots(): Promise<void> {
    const untilMs = closableUntil();
    const closedMs = await snapshotMark.get(switches);
    if (closedMs === 0) return snapshotMark.set(switches, untilMs);
    if (closedMs >= untilMs) return;
    // A snapshot never changes, so it waits for any backlog.
    await waitForTopic(platform, { abandoned: false }, Topic.reactions);
    await catchUp({ abandoned: false });
    for (let endMs = Math.max(closedMs, untilMs - CATCH_UP_MS) + HOUR_MS; endMs <= untilMs; endMs += HOUR_MS) {
      await makeSnapshot(BoardPeriod.HOUR, endMs);
      await makeSnapshot(BoardPeriod.DAY, endMs);
      await snapshotMark.set(switches, endMs);
    }
  }

  const intervalMs = boardPollMs(refreshMs);
  background.repeat('looking for new boards', Math.min(MAX_POLL_INTERVAL_MS, refreshMs / 2), refreshBoards);
  scheduleTask(platform, { name: 'live_board', intervalMs, isDue: isLiveBoardDue, handle: makeLiveBoard });
  scheduleTask(platform, {
    name: 'board_snapshots',
    intervalMs,
    isDue: async () => (await shelf.newest()).closedUntilMs < closableUntil(),
    handle: () => makeSnapshots().then(refreshBoards),
  });
}
