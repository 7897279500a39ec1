import { type CallOptions, Code } from '@connectrpc/connect';
import { LONGEST_TIMER_MS } from './backoff.ts';
import { FeedmeshError, toFeedmeshError } from './errors.ts';

/** One use of the network. It ends with its caller's signal, when a wait is too long, or when it is closed. */
export class Attempt {
  private readonly ending = new AbortController();
  private readonly cancel = (): void => this.ending.abort(cancelled(this.callerSignal));
  readonly signal: AbortSignal = this.ending.signal;

  constructor(private readonly callerSignal: AbortSignal | undefined) {
    callerSignal?.addEventListener('abort', this.cancel);
    if (callerSignal?.aborted) this.cancel();
  }

  /** Does not rely on `start` to heed the signal: it may be waiting for the app's token function. */
  async within<Result>(limitMs: number, start: () => Promise<Result>): Promise<Result> {
    const { signal } = this;
    signal.throwIfAborted();
    const expire = (): void => this.ending.abort(timedOut());
    const timer = limitMs > LONGEST_TIMER_MS ? undefined : setTimeout(expire, Math.max(limitMs, 0));
    let giveUp = (): void => {};
    try {
      return await new Promise<Result>((resolve, reject) => {
        giveUp = () => reject(signal.reason);
        signal.addEventListener('abort', giveUp);
        start().then(resolve, reject);
      });
    } catch (thrown) {
      throw toFeedmeshError(thrown);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
    }
  }

  close(): void {
    this.callerSignal?.removeEventListener('abort', this.cancel);
    this.ending.abort();
  }
}

/** Gives the time left of a call's `timeoutMs`. As in Connect, 0 means no limit. */
export function startClock({ timeoutMs }: CallOptions): () => number {
  const end = timeoutMs !== undefined && timeoutMs > 0 ? performance.now() + timeoutMs : Number.POSITIVE_INFINITY;
  return () => Math.ceil(end - performance.now());
}

function cancelled(signal: AbortSignal | undefined): FeedmeshError {
  return new FeedmeshError('the call was cancelled', Code.Canceled, { cause: signal?.reason });
}

function timedOut(): FeedmeshError {
  return new FeedmeshError('Feedmesh did not answer in time', Code.DeadlineExceeded);
}
