import { chunks } from '../collections.ts';
import { getOldestEntryTime } from '../jobs/jobs.ts';
import { GRACE_MS, type JournalEntry, timeOfEntry } from './journal.ts';
import type { WriteContext } from './writer.ts';

const WATCH_INTERVAL_MS = 500;
/** A job that its busy queues have passed is queued again at this age, then at 4 times that, and so on. */
const FIRST_RESEND_MS = 120_000;
/** Jobs are queued in the order of their entries, to within this time. */
const QUEUE_ORDER_MARGIN_MS = 60_000;
/** Older entries that keep failing are left to the sweep. */
const MAX_WATCHED_MS = 30_000;
const CONCURRENT_REPLAYS = 128;

/**
 * Repeats what this process's kinds of writes left undone, with one scan for all their topics. A cheap watch of the
 * newest entries announces writes quickly. A slower sweep of the whole journal finds the rest, and jobs that the bus lost.
 */
export function startRelay({ platform, writers }: WriteContext, sweepIntervalMs: number): void {
  const { journal, bus, background } = platform;
  const topics = [...writers.keys()];
  if (topics.length === 0) return;

  async function repeatEntry(entry: JournalEntry): Promise<void> {
    const writer = writers.get(entry.topic);
    const queue = writer?.plan.jobType?.queues[0];
    await (entry.intent ? writer?.replay(entry) : queue && bus.publish(queue, entry.job as Buffer));
  }

  /** Gives a topic up when a whole chunk of it fails, as a store or a service is then down. Returns whether all went well. */
  async function repeatEntries(
    found: AsyncIterable<JournalEntry[]>,
    isJobLost: (entry: JournalEntry) => boolean,
  ): Promise<boolean> {
    const isDue = (entry: JournalEntry): boolean =>
      Date.now() - timeOfEntry(entry.id) >= GRACE_MS &&
      (entry.intent ? !writers.get(entry.topic)?.isCompleting(entry) : isJobLost(entry));
    let succeeded = true;
    const failingTopics = new Set<string>();
    for await (const entries of found) {
      for (const [topic, due] of Map.groupBy(entries.filter(isDue), (entry) => entry.topic)) {
        for (const chunk of chunks(due, CONCURRENT_REPLAYS)) {
          if (background.signal.aborted) return false;
          if (failingTopics.has(topic)) break;
          const results = await Promise.allSettled(chunk.map(repeatEntry));
          const failures = results.filter((result) => result.status === 'rejected');
          for (const { reason } of failures) background.warn(`replaying the ${topic} journal`, reason);
          if (failures.length === CONCURRENT_REPLAYS) failingTopics.add(topic);
          succeeded &&= failures.length === 0;
        }
      }
    }
    return succeeded;
  }

  let watchedToMs = Date.now() - 2 * GRACE_MS;
  background.repeat('watching the journal', WATCH_INTERVAL_MS, async () => {
    const toMs = Date.now() - GRACE_MS;
    if (toMs <= watchedToMs) return;
    watchedToMs = Math.max(watchedToMs, toMs - MAX_WATCHED_MS);
    if (await repeatEntries(journal.unfinishedBetween(topics, watchedToMs, toMs), () => false)) watchedToMs = toMs;
  });

  let lastSweepMs = Date.now();
  background.repeat('sweeping the journal', sweepIntervalMs, async () => {
    const [previousMs, nowMs] = [lastSweepMs, Date.now()];
    lastSweepMs = nowMs;
    const oldestTimes = await Promise.all(
      // While the bus is unavailable, every job counts as waiting.
      [...writers.values()].map(({ plan }) => plan.jobType && getOldestEntryTime(bus, plan.jobType).catch(() => 0)),
    );
    await repeatEntries(journal.unfinished(topics), ({ topic, id }) => {
      const [timeMs, oldestMs] = [timeOfEntry(id), oldestTimes[topics.indexOf(topic)]];
      if (oldestMs === undefined) return nowMs - timeMs >= GRACE_MS;
      const isWaiting = timeMs >= oldestMs - QUEUE_ORDER_MARGIN_MS;
      return !isWaiting && countResendsDue(nowMs - timeMs) > countResendsDue(previousMs - timeMs);
    });
  });
}

function countResendsDue(ageMs: number): number {
  return ageMs < FIRST_RESEND_MS ? 0 : 1 + Math.floor(Math.log2(ageMs / FIRST_RESEND_MS) / 2);
}
