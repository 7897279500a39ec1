import {
  create,
  type DescMessage,
  fromBinary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import type { GenMessage } from '@bufbuild/protobuf/codegenv2';
import type { Bus } from '../bus/bus.ts';
import { GRACE_MS, timeOfEntry } from '../journal/journal.ts';
import type { Platform } from '../platform.ts';

/** The fields of every job. `cursor` is empty in the first page's. */
type JobSchema = GenMessage<Message & { entryId: Uint8Array; cursor: Uint8Array }>;

/** What the producers and the workers of one kind of job agree on. */
export interface JobType<Schema extends DescMessage = JobSchema> {
  /** Work enters at the first. */
  queues: readonly [string, ...string[]];
  schema: Schema;
  /** The topic of the journal entry that the last page finishes. Work without one is lost if the bus loses its data. */
  topic?: string;
}

/** The fields that differ in the next page's job, and its queue if that is another. */
export type NextPage<Schema extends DescMessage> = Partial<MessageShape<Schema>> & { queue?: string };

interface JobDefinition<Schema extends JobSchema> extends JobType<Schema> {
  /** Default: the first of `queues`. */
  queue?: string;
  concurrency: number;
  /** Does one page of the work, and must be safe to repeat. Returns nothing after the last page. */
  handle(job: MessageShape<Schema>): Promise<NextPage<Schema> | undefined>;
}

export function encodeJob<Schema extends DescMessage>(
  { schema }: JobType<Schema>,
  job: MessageInitShape<Schema>,
): Uint8Array {
  return toBinary(schema, create(schema, job));
}

/** Runs the jobs of one queue, unordered and with retries. It queues each next page, so a crash repeats one page. */
export function defineJob<Schema extends JobSchema>(platform: Platform, definition: JobDefinition<Schema>): void {
  const { bus, journal, background, tracer } = platform;
  const { schema, queues, queue = queues[0], concurrency, handle } = definition;

  async function runPage(job: MessageShape<Schema>): Promise<void> {
    const entryId = Buffer.from(job.entryId);
    // Storage format 1 queued some jobs without a journal entry.
    const topic = entryId.length > 0 ? definition.topic : undefined;
    // Only the relay makes duplicates, and not of a recent entry.
    if (topic && Date.now() - timeOfEntry(entryId) >= GRACE_MS && (await journal.isFinished(topic, entryId))) return;
    const nextPage = await handle(job);
    if (nextPage) return bus.publish(nextPage.queue ?? queue, toBinary(schema, { ...job, ...nextPage }));
    // If this is lost, the relay queues the job again.
    if (topic)
      background.run('finishing a job', () => platform.waitForBatch().then(() => journal.finishJob(topic, entryId)));
  }

  bus.consume(queue, concurrency, async (bytes) => {
    const job = fromBinary(schema, bytes);
    await (tracer && 'traceparent' in job
      ? tracer.job(queue, String(job.traceparent), () => runPage(job))
      : runPage(job));
  });
}

/** The time in ms of the oldest journal entry at the head of these queues, or undefined if they are all empty. */
export async function getOldestEntryTime(bus: Bus, { queues, schema }: JobType): Promise<number | undefined> {
  const heads = (await Promise.all(queues.map((queue) => bus.oldest(queue)))).filter((job) => job !== undefined);
  if (heads.length === 0) return undefined;
  const entryIds = heads.map((job) => Buffer.from(fromBinary(schema, job).entryId));
  return Math.min(...entryIds.map((id) => (id.length > 0 ? timeOfEntry(id) : 0)));
}
