import { randomInt } from 'node:crypto';

/** The most by which the clocks of two processes may differ. */
export const MAX_CLOCK_SKEW_MS = 10_000;

/**
 * A version in microseconds that is above `replaced`, whatever this process's clock says.
 * The random part keeps two writers who replace the same version from tying.
 */
export function stampAbove(replaced: number, nowMs: number = Date.now()): number {
  return Math.max(nowMs * 1000, replaced + 1) + randomInt(1000);
}
