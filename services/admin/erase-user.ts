import { create } from '@bufbuild/protobuf';
import { EraseIntentSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { BULK_CONCURRENCY, BulkQueue, Jobs, Topic } from '../model/events.ts';
import { checkId } from '../model/fields.ts';
import { waitForTopic } from '../model/wait-for-topic.ts';
import { defineJob, encodeJob } from '../platform/jobs/jobs.ts';
import { scheduleTask } from '../platform/jobs/schedule-task.ts';
import { type Effects, JournaledWriter, type WriteContext } from '../platform/journal/writer.ts';
import { joinSections, type Section } from '../platform/sections.ts';
import { type AllOwners, BATCH_TIMEOUT } from './parts.ts';

const SECOND_PASSES = 'erased';
/** A write that was let through just before the erasure has landed by then, or been completed by a relay. */
const SECOND_PASS_AFTER_MS = 180_000;
/** Concurrent erasures share one scan of the embedded file. */
const SCRUB_CONCURRENCY = 1000;

/** Returns what erases a user: it hides them, and leaves a journal entry that is finished once all their data is gone. */
export function startErasing(
  context: WriteContext,
  owners: AllOwners,
  sweepIntervalMs: number,
): (userId: string) => Promise<void> {
  const { platform } = context;
  const { switches, scrubDeletedRows } = platform;
  const writer = new JournaledWriter(context, {
    topic: Topic.erasures,
    schema: EraseIntentSchema,
    jobType: Jobs.erasure,
    async store({ userId }): Promise<Effects> {
      await owners.graph.storeAccountStatus({ userId, status: AccountStatus.ERASED });
      return { staleCacheKeys: [], changes: [], encodeJob: (entryId) => encodeJob(Jobs.erasure, { entryId, userId }) };
    },
  });
  const startPass = (userId: string): Promise<unknown> => writer.write(create(EraseIntentSchema, { userId }));

  defineJob(platform, {
    ...Jobs.erasure,
    concurrency: BULK_CONCURRENCY,
    async handle({ userId, cursor }) {
      const { interaction, publish, graph, timeline, notification } = owners;
      const sections = [interaction, publish, graph, timeline, ...(notification ? [notification] : [])].map(
        (owner): Section<never> =>
          async (from) => ({
            items: [],
            cursor: (await owner.eraseSome({ userId, cursor: from }, BATCH_TIMEOUT)).cursor,
          }),
      );
      const step = await joinSections(...sections)(cursor);
      if (step.cursor.length > 0) return { cursor: step.cursor };
      return scrubDeletedRows && { queue: BulkQueue.scrubs };
    },
  });
  if (scrubDeletedRows)
    defineJob(platform, {
      ...Jobs.erasure,
      queue: BulkQueue.scrubs,
      concurrency: SCRUB_CONCURRENCY,
      async handle() {
        // Unfinished entries hold profiles, list names and comments. Publish has cleared those that hold posts.
        await waitForTopic(platform, { abandoned: false }, Topic.marks, Topic.reactions);
        await scrubDeletedRows();
        return undefined;
      },
    });

  scheduleTask(platform, {
    name: 'second_erasures',
    intervalMs: sweepIntervalMs,
    async handle() {
      for (const [userId, erasedAt] of await switches.list(SECOND_PASSES)) {
        if (Date.now() - erasedAt < SECOND_PASS_AFTER_MS) continue;
        await startPass(userId);
        await switches.set(SECOND_PASSES, userId, 0);
      }
    },
  });

  return async (userId) => {
    checkId('user_id', userId);
    await switches.set(SECOND_PASSES, userId, Date.now());
    await startPass(userId);
  };
}
