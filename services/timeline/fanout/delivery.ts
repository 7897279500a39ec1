import { type Key, timeOf } from '../../model/key.ts';
import { getCeilingMs, isLatePush } from '../coverage.ts';
import { EXPIRY_MS } from '../store/timeline-store.ts';
import type { FanoutTotals } from './totals.ts';
import type { FanoutOptions } from './workers.ts';

/** Inboxes that are due a block wait for this many others, or for CHECKPOINT_INTERVAL_MS, and share requests. */
const CHECKPOINT_BATCH_SIZE = 100;
const CHECKPOINT_INTERVAL_MS = 250;
/** An inbox that does not fit is reported as due again by a later push. */
const MAX_DUE_INBOXES = 50_000;

/** Returns the function that delivers a key to one page of followers, in both tiers. */
export function startDelivery(
  { platform, store, inboxes }: FanoutOptions,
  totals: FanoutTotals,
): (userIds: string[], key: Key) => Promise<void> {
  const { background, tracer } = platform;
  const dueIds = new Set<string>();
  let checkpointing: Promise<void> | undefined;

  function trace<T>(name: string, userIds: string[], write: () => Promise<T>): Promise<T> {
    return tracer ? tracer.step(name, { 'feedmesh.readers': userIds.length }, write) : write();
  }

  /** Delivery does not wait for this: a lost block only leaves a gap, which reads fill from outboxes. */
  async function writeDueBlocks(): Promise<void> {
    while (dueIds.size > 0) {
      const userIds = dueIds.values().take(CHECKPOINT_BATCH_SIZE).toArray();
      for (const userId of userIds) dueIds.delete(userId);
      const blocks = await inboxes.takeBlocks(userIds, getCeilingMs());
      await store.addBlocks(blocks);
      totals.writes.block += blocks.length;
    }
  }

  function startCheckpoint(): Promise<void> {
    checkpointing ??= writeDueBlocks().finally(() => {
      checkpointing = undefined;
    });
    return checkpointing;
  }
  background.repeat('writing timeline blocks', CHECKPOINT_INTERVAL_MS, startCheckpoint);

  /** A user without a `readers` row has no block, and their first build reads `key` from its outbox. */
  async function writeLateRows(userIds: string[], key: Key): Promise<void> {
    const activeTimes = await store.getActiveTimes(userIds);
    const readerIds = userIds.filter((_, index) => activeTimes[index] !== undefined);
    await store.addLateRows(readerIds, key);
    totals.writes.late += readerIds.length;
  }

  return async (userIds, key) => {
    const newDueIds = await trace('write inboxes', userIds, () => inboxes.push(userIds, key));
    totals.writes.inbox += userIds.length;
    if (isLatePush(key) && timeOf(key) + EXPIRY_MS > Date.now())
      await trace('write late rows', userIds, () => writeLateRows(userIds, key));
    for (const userId of newDueIds) if (dueIds.size < MAX_DUE_INBOXES) dueIds.add(userId);
    if (dueIds.size >= CHECKPOINT_BATCH_SIZE && !checkpointing)
      background.run('writing timeline blocks', startCheckpoint);
  };
}
