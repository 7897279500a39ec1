import { createRemoteJWKSet, errors, type JWTVerifyGetKey, type RemoteJWKSet } from 'jose';
import type { Background } from '../platform/background.ts';
import { unavailable } from '../platform/errors.ts';

/** Age at which the key set is fetched again. */
const MAX_AGE_MS = 600_000;
/** Age up to which the key set is still used while fetches fail. */
const MAX_STALE_AGE_MS = 6 * 3_600_000;
/** Minimum time from the end of one fetch to the start of the next. It doubles with each consecutive failure. */
const MIN_FETCH_INTERVAL_MS = 1000;
const MAX_BACKOFF_MS = 30_000;
const MAX_WAITING_REQUESTS = 10_000;

/**
 * The cached key set of a JWKS URL. Failures are BACKEND_UNAVAILABLE, never INVALID_TOKEN, because apps sign a user
 * out on a 401.
 */
export class JwksCache {
  private readonly keySet: RemoteJWKSet;
  private lastSuccessMs = -Infinity;
  private lastAttemptMs = -Infinity;
  private failureCount = 0;
  private waitingCount = 0;
  /** The fetch that has not started yet. */
  private queuedFetch: Promise<boolean> | undefined;
  /** The latest fetch that is queued or in flight. Resolves to whether it succeeded. */
  private pendingFetch: Promise<boolean> | undefined;

  constructor(
    url: string,
    private readonly background: Background,
  ) {
    // With these options jose fetches only on `reload`, once it has a key set.
    this.keySet = createRemoteJWKSet(new URL(url), { cacheMaxAge: Infinity, cooldownDuration: Infinity });
  }

  readonly findKey: JWTVerifyGetKey = async (header, jws) => {
    const ageMs = Date.now() - this.lastSuccessMs;
    if (ageMs >= MAX_STALE_AGE_MS) {
      if (!(await this.waitForFetch(this.pendingFetch))) throw createUnavailableError();
    } else if (ageMs >= MAX_AGE_MS) {
      const isOutage = this.failureCount > 0 && Date.now() - this.lastAttemptMs < 2 * MAX_BACKOFF_MS;
      const fetching = this.waitForFetch(this.pendingFetch);
      // During a known outage, requests do not wait for a retry that may time out.
      if (!isOutage) await fetching;
    }
    return this.keySet(header, jws).catch((error: unknown) => {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      this.background.warn('importing a key of the JWKS', error);
      throw createUnavailableError(error);
    });
  };

  /** Resolves after a fetch that started after this call, so the key set has every key published before the call. */
  async refreshKeys(): Promise<void> {
    if (!(await this.waitForFetch(this.queuedFetch))) throw createUnavailableError();
  }

  /** Waits for `sharedFetch`, or else for a new fetch. Returns false if it failed, or at once during backoff. */
  private async waitForFetch(sharedFetch: Promise<boolean> | undefined): Promise<boolean> {
    if (this.getFetchDelayMs() > MIN_FETCH_INTERVAL_MS || this.waitingCount >= MAX_WAITING_REQUESTS) return false;
    this.waitingCount++;
    const succeeded = await (sharedFetch ?? this.queueFetch());
    this.waitingCount--;
    return succeeded;
  }

  private getFetchDelayMs(): number {
    const intervalMs = Math.min(MAX_BACKOFF_MS, MIN_FETCH_INTERVAL_MS * 2 ** Math.max(0, this.failureCount - 1));
    // The absolute value keeps a clock that was set back from extending the delay.
    return intervalMs - Math.abs(Date.now() - this.lastAttemptMs);
  }

  private queueFetch(): Promise<boolean> {
    const fetching = this.fetchAfter(this.pendingFetch).finally(() => {
      if (this.pendingFetch === fetching) this.pendingFetch = undefined;
    });
    this.queuedFetch = fetching;
    this.pendingFetch = fetching;
    return fetching;
  }

  private async fetchAfter(previousFetch: Promise<boolean> | undefined): Promise<boolean> {
    const hasPreviousFailed = (await previousFetch) === false;
    const delayMs = this.getFetchDelayMs();
    if (!hasPreviousFailed && delayMs > 0) await this.background.pause(delayMs);
    this.queuedFetch = undefined;
    if (hasPreviousFailed) return false;
    try {
      await this.keySet.reload();
      this.lastSuccessMs = Date.now();
      this.failureCount = 0;
    } catch (error) {
      this.failureCount++;
      this.background.warn('fetching the JWKS', error);
    }
    this.lastAttemptMs = Date.now();
    return this.failureCount === 0;
  }
}

function createUnavailableError(cause?: unknown): Error {
  return unavailable('the JWKS, which holds the keys for tokens,', cause);
}
