export type JobHandler = (job: Uint8Array) => Promise<void>;

export interface DeadLetter {
  queue: string;
  job: Uint8Array;
}

/**
 * Work queues. A job runs at least once unless the bus loses its data, and may run twice, late or out of order.
 * One that fails is retried with backoff, and after its last attempt becomes a dead letter.
 */
export interface Bus {
  /** `queue` is a constant of the program, never user text. Rejects when the bus is full or away. */
  publish(queue: string, job: Uint8Array): Promise<void>;
  /** All processes that consume a queue share its jobs. A handler may take as long as it needs. */
  consume(queue: string, concurrency: number, handler: JobHandler): void;
  /** How many of the queue's jobs are waiting or running. */
  backlog(queue: string): Promise<number>;
  /** The first of those. */
  oldest(queue: string): Promise<Uint8Array | undefined>;
  /** Discards the jobs and the consumer of a queue that no process uses any more. */
  purge(queue: string): Promise<void>;
  /** The oldest dead letters kept. */
  deadLetters(limit: number): Promise<DeadLetter[]>;
  countDeadLetters(): Promise<number>;
  /** Puts the oldest back in their queues, and returns how many. */
  replayDeadLetters(limit: number): Promise<number>;
  close(): Promise<void>;
}

export interface RetryPolicy {
  maxAttempts: number;
  firstDelayMs: number;
}

export const DEFAULT_RETRIES: RetryPolicy = { maxAttempts: 10, firstDelayMs: 100 };
export const MAX_DEAD_LETTERS = 100_000;

/** How long to wait after this many failed attempts, or undefined if there is to be no other. */
export function retryDelayMs(policy: RetryPolicy, attempts: number): number | undefined {
  return attempts < policy.maxAttempts ? policy.firstDelayMs * 2 ** (attempts - 1) : undefined;
}
