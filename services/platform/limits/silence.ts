/**
 * A circuit breaker for a server that hangs. Once it has answered nothing for a while, requests fail at once, and
 * whenever none is outstanding one is let through to try.
 */
export class SilenceBreaker {
  private outstanding = 0;
  private silentSince: number | undefined;
  private isProbing = false;

  /** `probe` is for a server of many nodes. If it succeeds, the silence was that of one node, and the breaker closes. */
  constructor(
    private readonly timeoutMs: number,
    private readonly probe?: () => Promise<unknown>,
  ) {}

  async run<T>(request: () => Promise<T>): Promise<T> {
    const now = performance.now();
    this.silentSince ??= now;
    if (this.outstanding > 0 && now - this.silentSince > this.timeoutMs / 4) void this.runProbe();
    if (this.outstanding > 0 && now - this.silentSince > this.timeoutMs) throw new Error('it has stopped answering');
    this.outstanding++;
    try {
      const answer = await request();
      this.endSilence();
      return answer;
    } catch (error) {
      // A prompt refusal holds nobody up.
      if (performance.now() - now < this.timeoutMs) this.endSilence();
      throw error;
    } finally {
      this.outstanding--;
    }
  }

  private async runProbe(): Promise<void> {
    if (!this.probe || this.isProbing) return;
    this.isProbing = true;
    const isAnswered = await this.probe().then(
      () => true,
      () => false,
    );
    if (isAnswered && this.outstanding > 0) this.silentSince = performance.now();
    this.isProbing = false;
  }

  /** The request that was answered still counts as outstanding. Only others start a new silence. */
  private endSilence(): void {
    this.silentSince = this.outstanding > 1 ? performance.now() : undefined;
  }
}
