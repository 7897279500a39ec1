import { fromBinary } from '@bufbuild/protobuf';
import { EngagementIntentSchema, EventBatchSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { scheduleTask } from '../platform/jobs/schedule-task.ts';
import type { EventRecords, LogEvents } from '../platform/journal/writer.ts';
import type { Platform } from '../platform/platform.ts';

const DECODERS_BY_TOPIC: Record<string, (intent: Buffer) => EventRecords> = {
  events: (intent) => fromBinary(EventBatchSchema, intent),
  engagements: (intent) => ({ engagements: fromBinary(EngagementIntentSchema, intent).engagements }),
};
/** The journal has all that their jobs still had to do. */
const RETIRED_QUEUES = ['events', 'engagements', 'activity', 'persistent_small', 'persistent_large'];

/** Once, moves what storage format 1 left in its own journal topics to the event log, and empties its own queues. */
export function startFormat1Drain(platform: Platform, logEvents: LogEvents, retryIntervalMs: number): void {
  const { journal, bus } = platform;
  scheduleTask(platform, {
    name: 'format_1_drain',
    intervalMs: retryIntervalMs,
    async handle(checkpoint) {
      if (await checkpoint.load()) return 'done';
      for await (const entries of journal.unfinished(Object.keys(DECODERS_BY_TOPIC))) {
        const moves = entries.map(async ({ topic, id, intent }) => {
          await logEvents(DECODERS_BY_TOPIC[topic]?.(intent as Buffer) ?? {});
          await journal.markAnnounced(topic, id);
        });
        await Promise.all(moves);
      }
      await Promise.all(RETIRED_QUEUES.map((queue) => bus.purge(queue)));
      await checkpoint.save(1);
      return 'done';
    },
  });
}
