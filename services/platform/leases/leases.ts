import { randomUUID } from 'node:crypto';

const LEASE_MS = 15_000;

/** Names that one process at a time holds. A lease may be lost with its store, so its work must be safe to repeat. */
export interface Leases {
  /** Takes the lease if it is free, or prolongs it if it is this holder's. False if another has it. */
  take(name: string, holder: string, ttlMs: number): Promise<boolean>;
  /** Does nothing to another's lease. */
  release(name: string, holder: string): Promise<void>;
}

/**
 * Runs the job and returns true, unless another process is running it. The job should check again that it is still due.
 * The lease only saves work, so the job also runs while the store of leases is unavailable.
 */
export async function runWithLease(leases: Leases, name: string, job: () => Promise<unknown>): Promise<boolean> {
  const holder = randomUUID();
  if (!(await leases.take(name, holder, LEASE_MS).catch(() => true))) return false;
  const renewal = setInterval(() => leases.take(name, holder, LEASE_MS).catch(() => {}), LEASE_MS / 3);
  try {
    await job();
    return true;
  } finally {
    clearInterval(renewal);
    // It expires anyway.
    await leases.release(name, holder).catch(() => {});
  }
}
