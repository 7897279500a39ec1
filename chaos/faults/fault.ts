import type { History } from '../check/history.ts';
import type { Caller } from '../load/caller.ts';
import type { Site } from '../sites/sites.ts';

/** What a fault may use while the workload runs. */
export interface Trial {
  seed: number;
  history: History;
  /** The workload's. */
  caller: Caller;
  /** Resolves once this many more of the workload's attempts have been answered. */
  answers(count: number): Promise<void>;
  /** Starts the time to recover, which otherwise starts when `inject` resolves. */
  startRecovery(): void;
  /** Fails the row, and goes on. Also used to make sure that the fault really happened. */
  expect(isMet: boolean, expectation: string): void;
}

export interface Fault<On extends Site = Site> {
  name: string;
  /** Counts of the row that must be zero. */
  forbids?: ('failedAtFirst' | 'failedAfterRetries' | 'degraded')[];
  /** Breaks something, and mends it unless the product must do without. Returns what happened, for the report. */
  inject(site: On, trial: Trial): Promise<string>;
}

/** How long an outage lasts: several times the timeouts for Redis, and the relay's grace. */
export const OUTAGE_MS = 4000;
