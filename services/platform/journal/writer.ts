import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import type { EventBatchSchema, RecordedWrite } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { asBuffer } from '../bytes.ts';
import type { JobType } from '../jobs/jobs.ts';
import type { Platform } from '../platform.ts';
import type { Journal } from './journal.ts';
import { GRACE_MS, type JournalEntry, newEntryId, timeOfEntry } from './journal.ts';

export type EventRecords = MessageInitShape<typeof EventBatchSchema>;
/** Resolves once the records are in the event log. */
export type LogEvents = (records: EventRecords) => Promise<void>;

/** What is left to do once a write's rows are stored. */
export interface Effects {
  staleCacheKeys: string[];
  changes: Uint8Array[];
  /** Encodes the first job of the write's deferred work. It is queued without waiting for `complete`. */
  encodeJob?(entryId: Buffer): Uint8Array;
  /** Runs after the reply, and returns the write's records for the event log. It is repeated after a crash. */
  complete?(): Promise<EventRecords>;
  /** Replaces `complete` while the change log is unavailable, with records whose consumers read no cache. */
  getOutageRecords?(): EventRecords;
}

/** One kind of write. */
export interface WritePlan<Schema extends DescMessage, Outcome extends Effects> {
  topic: string;
  schema: Schema;
  /** Required if an outcome has `encodeJob`. */
  jobType?: JobType;
  /** Stores the rows. Must be safe to repeat, late, and beside another run of itself. */
  store(intent: MessageShape<Schema>, isReplay: boolean): Promise<Outcome>;
}

/** What a process gives each of its writers. */
export interface WriteContext {
  platform: Platform;
  logEvents: LogEvents;
  /** By topic. Each writer adds itself, and the relay replays these topics. */
  writers: Map<string, JournaledWriter<DescMessage, Effects>>;
}

export type JournaledWrite = Pick<RecordedWrite, 'entryId' | 'intent'>;

/** The first step of a write. From then on the relay of the topic's owner runs it, unless `runRecorded` does so first. */
export async function recordWrite<Schema extends DescMessage>(
  journal: Journal,
  { topic, schema }: { topic: string; schema: Schema },
  intent: MessageInitShape<Schema>,
): Promise<JournaledWrite> {
  const write = { entryId: newEntryId(), intent: asBuffer(toBinary(schema, create(schema, intent))) };
  await journal.record(topic, write.entryId, write.intent);
  return write;
}

/**
 * The one order of every write. Before the reply: journal, rows, cache invalidation, change log. After it, in parallel:
 * its job is queued, and its records go to the event log, which ends with marking the entry announced.
 */
export class JournaledWriter<Schema extends DescMessage, Outcome extends Effects> {
  /** The ids of the entries that this process is completing, in hexadecimal. */
  private readonly completingIds = new Set<string>();

  constructor(
    readonly context: WriteContext,
    readonly plan: WritePlan<Schema, Outcome>,
  ) {
    context.writers.set(plan.topic, this);
  }

  async write(intent: MessageShape<Schema>): Promise<Outcome> {
    return this.runRecorded(await recordWrite(this.context.platform.journal, this.plan, intent), intent);
  }

  /** Every step after `recordWrite`. */
  async runRecorded(
    { entryId, intent: encoded }: JournaledWrite,
    intent: MessageShape<Schema> = fromBinary(this.plan.schema, encoded),
  ): Promise<Outcome> {
    const { journal, background } = this.context.platform;
    const id = asBuffer(entryId);
    const outcome = await this.plan.store(intent, false);
    // The relay may have finished a slow write's entry before the rows were there.
    const isSlow = (): boolean => Date.now() - timeOfEntry(id) >= GRACE_MS / 2;
    try {
      await this.invalidate(outcome);
      if (isSlow()) await this.complete(id, outcome);
      else background.run('completing a write', () => this.complete(id, outcome));
    } catch (error) {
      background.warn('announcing a write', error);
      background.run('completing a write', () => this.context.logEvents(outcome.getOutageRecords?.() ?? {}));
      // The write is committed, and the relay will announce it.
      if (isSlow()) await journal.record(this.plan.topic, newEntryId(), asBuffer(encoded));
    }
    return outcome;
  }

  /** Repeats every step of an unannounced write. */
  async replay({ id, intent }: JournalEntry): Promise<void> {
    if (!intent) return;
    const outcome = await this.plan.store(fromBinary(this.plan.schema, intent), true);
    await this.invalidate(outcome);
    await this.complete(id, outcome);
  }

  isCompleting({ id }: JournalEntry): boolean {
    return this.completingIds.has(id.toString('hex'));
  }

  private async invalidate({ staleCacheKeys, changes }: Effects): Promise<void> {
    const { cache, log } = this.context.platform;
    await cache.delete(staleCacheKeys);
    await Promise.all(changes.map((change) => log.append(change)));
  }

  private async complete(id: Buffer, effects: Effects): Promise<void> {
    const { journal, bus, background } = this.context.platform;
    const { topic, jobType } = this.plan;
    const job = effects.encodeJob && asBuffer(effects.encodeJob(id));
    // If this fails, the relay queues the job from the journal.
    if (job && jobType) background.run('queueing a job', () => bus.publish(jobType.queues[0], job));
    this.completingIds.add(id.toString('hex'));
    try {
      await this.context.logEvents((await effects.complete?.()) ?? {});
      await journal.markAnnounced(topic, id, job);
    } finally {
      this.completingIds.delete(id.toString('hex'));
    }
  }
}
