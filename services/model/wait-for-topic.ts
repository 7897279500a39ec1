import { unpooled } from '../platform/bytes.ts';
import { chunks } from '../platform/collections.ts';
import { unavailable } from '../platform/errors.ts';
import type { Platform } from '../platform/platform.ts';
import type { Call } from '../platform/rpc/routes.ts';

const FIRST_WAIT_MS = 2;
const LONGEST_WAIT_MS = 100;
const CHECKS_AT_ONCE = 100;

/** Waits for the journal entries of these topics that are unfinished now. Later writes do not prolong the wait. */
export async function waitForTopic({ journal, background }: Platform, call: Call, ...topics: string[]): Promise<void> {
  const unfinished: { topic: string; id: Buffer }[] = [];
  for await (const entries of journal.unfinished(topics))
    for (const { topic, id } of entries) unfinished.push({ topic, id: unpooled(id) });
  for (let waiting of chunks(unfinished, CHECKS_AT_ONCE)) {
    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(waitMs * 1.5, LONGEST_WAIT_MS)) {
      if (call.abandoned || background.signal.aborted) throw unavailable('this process');
      const finished = await Promise.all(waiting.map(({ topic, id }) => journal.isFinished(topic, id)));
      waiting = waiting.filter((_, index) => !finished[index]);
      if (waiting.length === 0) break;
      await background.pause(waitMs);
    }
  }
}
