import { randomUUID } from 'node:crypto';
import type { Background } from '../background.ts';
import type { CacheStore } from '../cache/cache-store.ts';
import type { ChangeLog } from '../change-log/change-log.ts';
import { unavailable } from '../errors.ts';
import { within } from '../guard.ts';
import type { Journal } from '../journal/journal.ts';
import type { Switches } from '../switches/switches.ts';
import { HEARTBEAT_INTERVAL_MS, recordTopology, sendHeartbeat } from './failovers.ts';
import type { Redis } from './redis.ts';

const CHECK_INTERVAL_MS = 100;
/** By then every other process has found Redis back too, and announces its writes itself. */
const OTHERS_RECONNECT_MS = 1500;
/** After this long, refilling the caches is the lesser cost. */
const GIVE_UP_MS = 60_000;
const START_WAIT_MS = 2000;

interface RecoveryOptions {
  redis: Redis;
  cache: CacheStore;
  log: ChangeLog;
  journal: Journal;
  switches: Switches;
  topics: readonly string[];
  background: Background;
}

/**
 * A Redis that comes back with its data has missed the invalidations of every write meanwhile, and has the identity
 * that it had before. So this process writes to it at once, but reads from it only when the relays have caught up.
 * A process that starts cannot know of an outage, and checks too.
 */
export async function withRecovery(options: RecoveryOptions): Promise<{ cache: CacheStore; log: ChangeLog }> {
  const { redis, cache, log, switches, background } = options;
  const { health } = redis;
  let settled = { outages: -1, serverIds: health.serverIds };
  let recordedIds: readonly string[] = [];

  /** The new log makes every process drop what it had built from these shards. */
  async function voidShards(places: number[]): Promise<void> {
    if (places.length > 0) await redis.voidShards(places).then(() => log.restart());
  }

  /** Separate from the first invalidation, which must not wait for Cassandra. */
  async function recordServerIds(serverIds: readonly string[]): Promise<void> {
    if (recordedIds.join() === serverIds.join()) return;
    await recordFailover(recordedIds, serverIds);
    await sendOwnHeartbeat(serverIds);
    recordedIds = serverIds;
  }

  async function recordFailover(previousIds: readonly string[], serverIds: readonly string[]): Promise<void> {
    await recordTopology(switches, previousIds, serverIds);
    const changedShards = findChangedShards(previousIds, serverIds);
    // The new log makes every process load the failover. Values built before that are then invalidated.
    if (changedShards.length > 0) await log.restart().then(() => voidShards(changedShards));
  }

  const processId = randomUUID();
  const sendOwnHeartbeat = (serverIds: readonly string[]): Promise<void> =>
    sendHeartbeat(switches, processId, serverIds, (staleIds) => recordFailover(staleIds, serverIds));
  background.repeat('recording the Redis primaries in use', HEARTBEAT_INTERVAL_MS, async () => {
    if (recordedIds.length > 0) await sendOwnHeartbeat(recordedIds);
  });

  async function recover(): Promise<void> {
    const { outages, serverIds, isUp } = health;
    if (!isUp || outages === settled.outages) return;
    // This process may have gone on invalidating on a primary that had been replaced, while others filled the new one.
    await voidShards(findChangedShards(settled.serverIds, serverIds));
    settled = { ...settled, serverIds };
    await recordServerIds(serverIds);
    if (outages > 0) await background.pause(OTHERS_RECONNECT_MS);
    if (!(await waitForAnnouncements(options))) {
      background.warn(
        'waiting for the relays',
        new Error('they have not caught up, so all that Redis holds is voided'),
      );
      await voidShards([...serverIds.keys()]);
    }
    settled = { outages, serverIds };
  }
  let firstAttempt: Promise<void> | undefined;
  background.repeat('recovering from an outage of Redis', CHECK_INTERVAL_MS, () => {
    const attempt = recover();
    firstAttempt ??= attempt.catch(() => {});
    return attempt;
  });
  await within(START_WAIT_MS, firstAttempt as Promise<void>);

  const ifTrusted = <T>(read: () => Promise<T>): Promise<T> =>
    health.outages === settled.outages ? read() : Promise.reject(unavailable('Redis'));
  return {
    cache: {
      ...cache,
      lookUp: (...args) => ifTrusted(() => cache.lookUp(...args)),
      peek: (keys) => ifTrusted(() => cache.peek(keys)),
    },
    log: { ...log, fetch: (after) => ifTrusted(() => log.fetch(after)) },
  };
}

function findChangedShards(previousIds: readonly string[], serverIds: readonly string[]): number[] {
  return [...serverIds.keys()].filter((index) => previousIds.length > 0 && previousIds[index] !== serverIds[index]);
}

/** Returns whether the writes that are unannounced now were announced in time. */
async function waitForAnnouncements({ journal, topics, background }: RecoveryOptions): Promise<boolean> {
  const giveUpAt = performance.now() + GIVE_UP_MS;
  /** The newest unannounced entry that is not past `upTo`. */
  async function findLastUnannounced(upTo?: Buffer): Promise<Buffer | undefined> {
    let last: Buffer | undefined;
    for await (const entries of journal.unfinished(topics)) {
      background.signal.throwIfAborted();
      for (const { id, intent } of entries)
        if (intent && !(upTo && id.compare(upTo) > 0) && !(last && id.compare(last) < 0)) last = id;
    }
    return last;
  }
  let waitMs = CHECK_INTERVAL_MS / 4;
  for (let last = await findLastUnannounced(); last; last = await findLastUnannounced(last)) {
    if (performance.now() > giveUpAt) return false;
    waitMs = Math.min(1.5 * waitMs, OTHERS_RECONNECT_MS);
    await background.pause(waitMs);
  }
  return true;
}
