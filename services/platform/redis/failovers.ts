// During a failover some processes still write to the old primary, so values on either primary may lack writes until
// every process has invalidated the shard. Durable data that was derived from Redis in that interval must be ignored.
import { digestOf } from '../bytes.ts';
import type { Switches } from '../switches/switches.ts';

/** By the digest of all shards' server ids, the time at which a process first saw them. */
const TOPOLOGIES = 'redis_topologies';
/** By the time at which a process left a topology, the time at which the first process may have left it. */
const FAILOVERS = 'redis_failovers';
/** By a process's id and the server ids that it uses, the time of its last heartbeat. */
const HEARTBEATS = 'redis_heartbeats';
export const HEARTBEAT_INTERVAL_MS = 15_000;
/** A process is dead after this long without a heartbeat, and has not written since. It covers clock skew too. */
const HEARTBEAT_TIMEOUT_MS = 45_000;
/** Covers clock skew, and the delay between recording a failover and invalidating the shards. */
const MARGIN_MS = 60_000;
/** Above the lifetime of a timeline block. */
const RETENTION_MS = 32 * 86_400_000;

export interface Interval {
  startMs: number;
  endMs: number;
}

const getTopologyName = (serverIds: readonly string[]): string => digestOf(serverIds.join()).toString('hex');

/** Records that this process now uses `serverIds`. `previousIds` is empty if it has used no others. */
export async function recordTopology(
  switches: Switches,
  previousIds: readonly string[],
  serverIds: readonly string[],
): Promise<void> {
  const [name, previousName] = [getTopologyName(serverIds), getTopologyName(previousIds)];
  const nowMs = Date.now();
  const firstSeenTimes = await switches.list(TOPOLOGIES);
  if (!firstSeenTimes.has(name)) await switches.set(TOPOLOGIES, name, nowMs);
  if (previousIds.length > 0) {
    const previousMs = firstSeenTimes.get(previousName) ?? 0;
    const laterTimes = [...firstSeenTimes].filter(([other, timeMs]) => other === name || timeMs > previousMs);
    await switches.set(FAILOVERS, String(nowMs), Math.min(nowMs, ...laterTimes.map(([, timeMs]) => timeMs)));
  }

  for (const [other, timeMs] of firstSeenTimes)
    if (other !== name && nowMs - timeMs > RETENTION_MS) await switches.set(TOPOLOGIES, other, 0);
  for (const endMs of (await switches.list(FAILOVERS)).keys())
    if (nowMs - Number(endMs) > RETENTION_MS) await switches.set(FAILOVERS, endMs, 0);
}

/**
 * Records that this process uses `serverIds`. A process that died on another primary could not invalidate the shard as
 * it left, so `invalidate` is called with its server ids, unless it was dead before any process used `serverIds`.
 */
export async function sendHeartbeat(
  switches: Switches,
  processId: string,
  serverIds: readonly string[],
  invalidate: (staleIds: string[]) => Promise<void>,
): Promise<void> {
  const ownName = [processId, ...serverIds].join();
  await switches.set(HEARTBEATS, ownName, Date.now());
  for (const [name, timeMs] of await switches.list(HEARTBEATS)) {
    const [otherId, ...staleIds] = name.split(',');
    if (name === ownName || (otherId !== processId && Date.now() - timeMs < HEARTBEAT_TIMEOUT_MS)) continue;
    if (otherId !== processId && staleIds.join() !== serverIds.join()) {
      const firstSeenTimes = await switches.list(TOPOLOGIES);
      const [firstSeenMs = 0, otherFirstSeenMs = 0] = [serverIds, staleIds].map((ids) =>
        firstSeenTimes.get(getTopologyName(ids)),
      );
      // This process is the one on a replaced primary, so the row is left to the others.
      if (otherFirstSeenMs > firstSeenMs) continue;
      if (timeMs + HEARTBEAT_TIMEOUT_MS > firstSeenMs) await invalidate(staleIds);
    }
    await switches.set(HEARTBEATS, name, 0);
  }
}

/** Returns the intervals in which processes may have used different primaries. */
export async function listFailovers(switches: Switches): Promise<Interval[]> {
  const failovers = [...(await switches.list(FAILOVERS))];
  return failovers.map(([endMs, startMs]) => ({ startMs: startMs - MARGIN_MS, endMs: Number(endMs) + MARGIN_MS }));
}
