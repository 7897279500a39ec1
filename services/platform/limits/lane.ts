import pLimit, { type LimitFunction } from 'p-limit';
import { overloaded } from '../errors.ts';

const WAITING_A_PLACE = 8;
/** The share of the concurrency slots that the tasks of one key may hold. */
const MAX_SHARE_PER_KEY = 1 / 8;

/** Runs a few tasks at a time. A short queue evens out bursts, and past it a task is refused. */
export class Lane {
  private readonly limit: LimitFunction;
  private readonly limitsByKey = new Map<string, { limit: LimitFunction; taskCount: number }>();

  /** `name` is the work, in the plural. */
  constructor(
    private readonly name: string,
    concurrency: number,
  ) {
    this.limit = pLimit(concurrency);
  }

  /** A task must not wait for another of the same lane. */
  run<T>(task: () => Promise<T>): Promise<T> {
    const { activeCount, pendingCount, concurrency } = this.limit;
    if (activeCount + pendingCount < (1 + WAITING_A_PLACE) * concurrency) return this.limit(task);
    return Promise.reject(overloaded(`too many ${this.name} are in progress`));
  }

  /** Like `run`, but tasks of `key` beyond its share wait in a queue of their own, where they delay no other key. */
  async runForKey<T>(key: string, task: () => Promise<T>): Promise<T> {
    const { concurrency } = this.limit;
    const keyLimit = this.limitsByKey.get(key) ?? {
      limit: pLimit(Math.ceil(concurrency * MAX_SHARE_PER_KEY)),
      taskCount: 0,
    };
    if (keyLimit.taskCount >= (1 + WAITING_A_PLACE) * concurrency)
      throw overloaded(`too many ${this.name} are in progress for one user`);
    this.limitsByKey.set(key, keyLimit);
    keyLimit.taskCount++;
    try {
      return await keyLimit.limit(() => this.run(task));
    } finally {
      if (--keyLimit.taskCount === 0) this.limitsByKey.delete(key);
    }
  }
}
