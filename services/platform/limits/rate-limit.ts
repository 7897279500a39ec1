import type { Background } from '../background.ts';

/** Lets through `perSecond` units a second, and one second's worth at once after a rest. */
export class RateLimit {
  /** When all that was taken so far is paid for. */
  private paidAt = -Infinity;

  constructor(
    private readonly perSecond: number,
    private readonly background: Background,
  ) {}

  async take(units: number): Promise<void> {
    const now = performance.now();
    this.paidAt = Math.max(this.paidAt, now - 1000) + (1000 * units) / this.perSecond;
    if (this.paidAt > now) await this.background.pause(this.paidAt - now);
  }
}
