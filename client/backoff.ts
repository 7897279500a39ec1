import { Code } from '@connectrpc/connect';
import { ErrorReason } from '../gen/feedmesh/v1/error_pb.ts';
import type { FeedmeshError } from './errors.ts';

export interface RetryOptions {
  /** How often a call is tried, the first time included. 1 turns retries off. Default 5. */
  attempts: number;
  /** The first pause is between half of this and all of it, and each next one twice that. Default 200. */
  firstDelayMs: number;
  /** The longest pause. A call that is told to wait longer fails instead. Default 5,000. */
  maxDelayMs: number;
}

export const DEFAULT_RETRY: RetryOptions = { attempts: 5, firstDelayMs: 200, maxDelayMs: 5_000 };

const PASSING_REASONS = [ErrorReason.OVERLOADED, ErrorReason.SLOW_READER, ErrorReason.RATE_LIMITED];

/** Whether the same request may succeed later. */
export function mayPass({ code, reason }: FeedmeshError): boolean {
  return code === Code.Unavailable || code === Code.DeadlineExceeded || PASSING_REASONS.includes(reason);
}

/** The jitter comes on top of Retry-After, so that callers who were refused together do not return together. */
export function delayAfter(error: FeedmeshError, failures: number, retry: RetryOptions): number {
  const ceilingMs = Math.min(retry.firstDelayMs * 2 ** (failures - 1), retry.maxDelayMs);
  return (error.retryAfterMs ?? 0) + (ceilingMs * (1 + Math.random())) / 2;
}

/** Timers fire at once when they are given more than this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves early when the signal is aborted. */
export function pause(durationMs: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, Math.min(durationMs, LONGEST_TIMER_MS));
    signal?.addEventListener('abort', end);
    if (signal?.aborted) end();
  });
}
