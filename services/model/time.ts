export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** When the UTC hour or day that has this moment began. */
export function startOf(lengthMs: number, timeMs: number): number {
  return Math.floor(timeMs / lengthMs) * lengthMs;
}
