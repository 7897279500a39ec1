import { coalesceLoads } from '../platform/batcher.ts';
import type { Reservations } from './reservations/reservations.ts';

/** The limit on one collection: a user's follows, blocks, mutes or lists, or a list's members. */
export interface Quota {
  /** Names the collection among all users' collections. */
  collection: string;
  limit: number;
  /** At least the number of `loadNames`, and cheaper to read. */
  countUpperBound(): Promise<number>;
  loadNames(): Promise<string[]>;
  createLimitError(): Error;
}

/**
 * Runs `add`, which must call `assertWithinQuota` before it writes `name` to the collection. The reservation is made
 * before the collection is read and released after the write, so concurrent calls count each other, on any replica.
 */
export type AddWithinQuota = <Result>(
  quota: Quota,
  name: string,
  add: (assertWithinQuota: () => Promise<void>) => Promise<Result>,
) => Promise<Result>;

/** Concurrent additions to one collection share their reads of it. */
export function createQuotaEnforcer(reservations: Reservations): AddWithinQuota {
  const countRows = coalesceLoads<number>();
  const loadNames = coalesceLoads<string[]>();
  return async (quota, name, add) => {
    const reservation = await reservations.reserve(quota.collection, name);
    // Started now, so that it runs beside the caller's own reads.
    const upperBound = countRows(quota.collection, quota.countUpperBound);
    upperBound.catch(() => {});
    let isAdmitted = false;
    async function assertWithinQuota(): Promise<void> {
      if ((await upperBound) + reservation.earlierCount >= quota.limit) {
        const names = new Set(await reservation.listEarlierNames());
        // An earlier call with the same name may be rejected, so only a stored name exempts this one.
        names.delete(name);
        for (const storedName of await loadNames(quota.collection, quota.loadNames)) names.add(storedName);
        if (names.size >= quota.limit && !names.has(name)) throw quota.createLimitError();
      }
      isAdmitted = true;
    }
    try {
      const result = await add(assertWithinQuota);
      await reservation.release();
      return result;
    } catch (error) {
      // The journal may still complete a write that failed, so its reservation stays until it expires.
      if (!isAdmitted) await reservation.release();
      throw error;
    }
  };
}
