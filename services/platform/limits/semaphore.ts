interface Waiter {
  weight: number;
  grant(): void;
}

/**
 * A weighted semaphore with a FIFO queue. A request is granted while the acquired weight is below `capacity`, so the
 * total exceeds `capacity` by at most one request, and no weight is too large. Callers must bound the queue's length.
 */
export class Semaphore {
  private acquiredWeight = 0;
  /** Created on first use, because the gateway creates semaphores for most requests and few have to wait. */
  private waiters: Set<Waiter> | undefined;

  constructor(private readonly capacity: number) {}

  /** Acquires `weight` and returns true, or returns false if that would require waiting. */
  tryAcquire(weight: number): boolean {
    if (this.acquiredWeight >= this.capacity) return false;
    this.acquiredWeight += weight;
    return true;
  }

  /** Resolves to true once `weight` is acquired, or to false, with nothing acquired, after `timeoutMs`. */
  async acquire(weight: number, timeoutMs?: number): Promise<boolean> {
    if (this.tryAcquire(weight)) return true;
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const expire = (): void => {
      this.waiters?.delete(waiter);
      resolve(false);
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs).unref();
    const waiter: Waiter = {
      weight,
      grant() {
        clearTimeout(timer);
        resolve(true);
      },
    };
    this.waiters ??= new Set();
    this.waiters.add(waiter);
    return promise;
  }

  /** Replaces an acquired estimate by the actual weight, without waiting. */
  resize(estimatedWeight: number, actualWeight: number): void {
    this.release(estimatedWeight - actualWeight);
  }

  release(weight: number): void {
    this.acquiredWeight -= weight;
    if (!this.waiters) return;
    for (const waiter of this.waiters) {
      if (!this.tryAcquire(waiter.weight)) return;
      this.waiters.delete(waiter);
      waiter.grant();
    }
  }
}
