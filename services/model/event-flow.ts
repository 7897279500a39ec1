import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import pLimit from 'p-limit';
import { type EventBatch, EventBatchSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { createBatcher, runIsolatingFailures } from '../platform/batcher.ts';
import { chunks } from '../platform/collections.ts';
import { unavailable } from '../platform/errors.ts';
import type { LoggedBatch } from '../platform/event-log/event-log.ts';
import type { LogEvents } from '../platform/journal/writer.ts';
import { runWithLease } from '../platform/leases/leases.ts';
import type { Platform } from '../platform/platform.ts';
import type { Call } from '../platform/rpc/routes.ts';
import { type ChangeFollower, encodeChange } from './events.ts';
import { ByteBudget } from './reply-size.ts';

const RECORD_FIELDS = ['events', 'engagements', 'followerSegments', 'reactionSegments'] as const;
const WRITES_PER_APPEND = 128;
/** Only the records of a single write make a batch larger. */
const MAX_BATCH_BYTES = 256 * 1024;
const BATCHES_PER_STEP = 32;
const RECORDS_PER_RETRY = 1000;
const MIN_OUTAGE_GROUPS = 20;
const OFFSET_SCOPE = 'cursors';
const CHECK_INTERVAL_MS = 50;
/** After a run, a consumer waits this many times its duration, so that its batches grow with the load. */
const IDLE_FACTOR = 4;
/** That wait is at most MAX_IDLE_MS, and at most MAX_IDLE_DELAYS times the consumer's `delayMs`. */
const MAX_IDLE_MS = 3000;
const MAX_IDLE_DELAYS = 3;
const RETRY_DELAY_MS = 1000;
/** For a process that died between an append and its entry in the change log. */
const POLL_INTERVAL_MS = 30_000;

type RecordField = (typeof RECORD_FIELDS)[number];

/** Group commit to the event log: one append for all the writes of `minIntervalMs`. */
export function createEventLogger({ events, log, background }: Platform, minIntervalMs: number): LogEvents {
  async function appendBatches(batches: EventBatch[]): Promise<never[]> {
    const parts = batches.map((batch) => toBinary(EventBatchSchema, batch));
    while (parts.length > 0) {
      const fitting = new ByteBudget(MAX_BATCH_BYTES).takePrefix(parts, ({ length }) => length);
      await events.append(Buffer.concat(parts.splice(0, fitting.length)));
    }
    const counts = Object.fromEntries(
      RECORD_FIELDS.map((field) => [field, countMostFrequent(batches.flatMap<object>((batch) => batch[field]))]),
    );
    // Not awaited: readers of the log also poll.
    log
      .append(encodeChange({ case: 'eventsLogged', value: { counts } }))
      .catch((error: unknown) => background.warn('announcing events', error));
    return [];
  }
  const append = createBatcher(appendBatches, { maxSize: WRITES_PER_APPEND, concurrency: 1, restMs: minIntervalMs });
  return async (records) => {
    const batch = create(EventBatchSchema, records);
    if (RECORD_FIELDS.some((field) => batch[field].length > 0)) await append(batch);
  };
}

/** The highest number of records for one target. Records without a target count as one target's. */
function countMostFrequent(records: { targetId?: string }[]): number {
  return Map.groupBy(records, ({ targetId }) => targetId)
    .values()
    .reduce((most, { length }) => Math.max(most, length), 0);
}

export interface ConsumerContext {
  platform: Platform;
  follower: ChangeFollower;
  logEvents: LogEvents;
}

export interface NumberedBatch<Field extends RecordField> {
  number: number;
  records: EventBatch[Field];
}

interface Consumer<Field extends RecordField> {
  /** Names its offset and its lease. */
  name: string;
  /** The records that it consumes. */
  field: Field;
  /** How long records gather before they are handled. */
  delayMs: number;
  /** This many pending records for one target end the delay. */
  maxPendingCount?: number;
  /**
   * Gets consecutive batches, and must be safe to repeat, also in two processes at once. If it rejects, it gets them
   * again. Records that it returns go to the end of the log instead, so that they hold up no others.
   */
  handle(batches: NumberedBatch<Field>[]): Promise<EventBatch[Field] | undefined>;
}

/** Resolves once the consumer has handled every record that is in the log at the call. */
export type CatchUp = (call: Call) => Promise<void>;

/** Follows the event log in order from a durable offset, in one process at a time. No writer waits for it. */
export function consumeEvents<Field extends RecordField>(
  { platform, follower, logEvents }: ConsumerContext,
  { name, field, delayMs, maxPendingCount = Infinity, handle }: Consumer<Field>,
): CatchUp {
  const { events, switches, leases, background } = platform;
  const serialize = pLimit(1);
  let dueAtMs = Infinity;
  let polledAtMs = -Infinity;
  let idleUntilMs = 0;
  let pendingCount = 0;
  function schedule(afterMs: number): void {
    dueAtMs = Math.min(dueAtMs, performance.now() + afterMs);
  }

  function decode({ number, bytes }: LoggedBatch): NumberedBatch<Field> {
    try {
      return { number, records: fromBinary(EventBatchSchema, bytes)[field] };
    } catch (error) {
      background.warn(`decoding batch ${number} of the event log`, error);
      return { number, records: [] };
    }
  }

  /** Returns false if some records were appended again. */
  async function consumeToEnd(call: Call): Promise<boolean> {
    let offset = await switches.get(OFFSET_SCOPE, name);
    let isComplete = true;
    for (let end = Infinity; offset < end;) {
      if (call.abandoned || background.signal.aborted) throw unavailable('this process');
      const batches = await events.readAfter(offset, BATCHES_PER_STEP);
      if (batches.length === 0) break;
      // Batches that are appended meanwhile do not extend the run.
      if (end === Infinity) end = batches.length === BATCHES_PER_STEP ? await events.end() : 0;
      const decoded = batches.map(decode);
      const failedRecords = decoded.some(({ records }) => records.length > 0) ? await handle(decoded) : undefined;
      if (failedRecords?.length) {
        await Promise.all(
          chunks<object>(failedRecords, RECORDS_PER_RETRY).map((chunk) => logEvents({ [field]: chunk })),
        );
        isComplete = false;
      }
      offset = (batches.at(-1) as LoggedBatch).number;
      await switches.raise(OFFSET_SCOPE, name, offset);
    }
    return isComplete;
  }

  follower.listen({
    apply(change) {
      const count = change.case === 'eventsLogged' ? change.value.counts[field] : undefined;
      if (!count) return;
      pendingCount += count;
      schedule(pendingCount >= maxPendingCount ? 0 : delayMs);
    },
    reset: () => schedule(delayMs),
  });
  background.repeat(`consuming events for ${name}`, CHECK_INTERVAL_MS, async () => {
    if (follower.hasFailed) schedule(Math.max(delayMs, RETRY_DELAY_MS));
    if (performance.now() - polledAtMs > POLL_INTERVAL_MS) schedule(delayMs);
    if (performance.now() < Math.max(dueAtMs, pendingCount >= maxPendingCount ? 0 : idleUntilMs)) return;
    [dueAtMs, polledAtMs, pendingCount] = [Infinity, performance.now(), 0];
    try {
      // The lease's holder may have read the log before these records, so look again.
      if (!(await runWithLease(leases, name, () => serialize(consumeToEnd, { abandoned: false }))))
        schedule(Math.max(delayMs, RETRY_DELAY_MS));
      const nowMs = performance.now();
      idleUntilMs = nowMs + Math.min(IDLE_FACTOR * (nowMs - polledAtMs), MAX_IDLE_DELAYS * delayMs, MAX_IDLE_MS);
    } catch (error) {
      schedule(RETRY_DELAY_MS);
      throw error;
    }
  });
  return async (call) => {
    while (!(await serialize(consumeToEnd, call))) await background.pause(RETRY_DELAY_MS);
  };
}

/**
 * Runs `handle` on all groups together, or else on each alone. Returns the records of the groups that failed. Rejects if
 * many groups all fail: a store is then down, and appending them again would only grow the log.
 */
export async function handleIsolatingFailures<Item>(
  { background }: Platform,
  groups: Item[][],
  handle: (records: Item[]) => Promise<void>,
): Promise<Item[]> {
  const results = await Promise.allSettled(runIsolatingFailures(groups, (some) => handle(some.flat()).then(() => [])));
  const [first] = results;
  const isOutage = groups.length >= MIN_OUTAGE_GROUPS && results.every(({ status }) => status === 'rejected');
  if (isOutage && first?.status === 'rejected') throw first.reason;
  return results.flatMap((result, index) => {
    if (result.status === 'fulfilled') return [];
    background.warn('handling events', result.reason);
    return groups[index] as Item[];
  });
}
