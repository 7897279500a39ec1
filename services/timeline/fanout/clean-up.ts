import { BULK_CONCURRENCY, Jobs } from '../../model/events.ts';
import { keyFrom } from '../../model/key.ts';
import { defineJob } from '../../platform/jobs/jobs.ts';
import { retentionFloor } from '../store/timeline-store.ts';
import { type Job, visitChunk } from './audience.ts';
import type { FanoutOptions } from './workers.ts';

/** Takes deleted entries out of inboxes. Reads skip them anyway, so this only reclaims space. */
export function startCleanUp(
  options: FanoutOptions,
  waitUntilResumed: () => Promise<void>,
  isPulled: (authorId: string) => Promise<boolean>,
): void {
  defineJob(options.platform, {
    ...Jobs.entryCleanUp,
    concurrency: BULK_CONCURRENCY,
    async handle(job) {
      await waitUntilResumed();
      const { post } = job as Job;
      const key = keyFrom(post.key);
      // Old posts and those of a pulled author are in few inboxes.
      if (job.cursor.length === 0 && (key < retentionFloor() || (await isPulled(post.authorId)))) return undefined;
      const cursor = await visitChunk(options, job as Job, (userIds) => options.inboxes.remove(userIds, key));
      return cursor.length > 0 ? { cursor } : undefined;
    },
  });
}
