import { BrokenCircuitError, ConsecutiveBreaker, circuitBreaker, handleWhen } from 'cockatiel';
import type { Background } from './background.ts';
import { isCallersFault } from './errors.ts';

/** A call that is only late still warms the other side's caches, so it counts as a failure only this long after its budget. */
export const GIVE_UP_MS = 1000;
const FAILURES_TO_OPEN = 5;
const RETRY_AFTER_MS = 2000;
/** With this many calls past their budget, more would only add to the other side's load. */
const MAX_LATE_CALLS = 16;

/** The work's result, or undefined once the time is up. The work goes on. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.max(0, ms), undefined);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A time budget and a circuit breaker around calls that their caller can do without. */
export class Guard {
  private readonly breaker = circuitBreaker(
    handleWhen((error) => !isCallersFault(error)),
    { halfOpenAfter: RETRY_AFTER_MS, breaker: new ConsecutiveBreaker(FAILURES_TO_OPEN) },
  );
  private lateCalls = 0;

  constructor(
    private readonly name: string,
    private readonly background: Background,
  ) {}

  /** Undefined if the call failed, was late or was not made. Rejects only if the request itself was wrong. */
  async call<T extends object>(budgetMs: number, task: () => Promise<T>): Promise<T | undefined> {
    if (this.lateCalls >= MAX_LATE_CALLS) return undefined;
    const attempt = this.breaker
      .execute(() => this.attempt(budgetMs, task()))
      .catch((error: unknown) => {
        if (isCallersFault(error)) throw error;
        if (!(error instanceof BrokenCircuitError)) this.background.warn(this.name, error);
        return undefined;
      });
    return within(budgetMs, attempt);
  }

  private async attempt<T extends object>(budgetMs: number, call: Promise<T>): Promise<T> {
    const prompt = await within(budgetMs, call);
    if (prompt) return prompt;
    this.lateCalls++;
    const late = await within(
      GIVE_UP_MS,
      call.finally(() => this.lateCalls--),
    );
    if (!late) throw new Error(`no answer within ${budgetMs + GIVE_UP_MS} ms`);
    return late;
  }
}
