import { setImmediate as nextTurn } from 'node:timers/promises';
import { HOUR_MS, MINUTE_MS, startOf } from '../../model/time.ts';
import { stepsOf } from '../../platform/sections.ts';
import type { HeatSets, HeatWeights, Tally } from '../store/heat-sets.ts';
import { type Credit, KEPT_MS, type RankingStore } from '../store/ranking-store.ts';

/** Writers' clocks may be ahead of this one. */
const LOOK_AHEAD_MS = MINUTE_MS;

/** Posts' heat: credits in the store, and their sums for this hour and the last in the sets. */
export class Heat {
  /** This process has stored credits since it last summed the live board. */
  hasNews = false;

  constructor(
    private readonly store: RankingStore,
    private readonly sets: HeatSets,
    private readonly weights: HeatWeights,
    private readonly stopping: AbortSignal,
  ) {}

  async credit(credits: readonly Credit[]): Promise<void> {
    const since = (timeMs: number): Credit[] => credits.filter(({ minute }) => minute * MINUTE_MS >= timeMs);
    await this.store.putCredits(since(Date.now() - KEPT_MS.credits));
    await this.sets.apply(since(startOf(HOUR_MS, Date.now() - LOOK_AHEAD_MS) - HOUR_MS));
    this.hasNews ||= credits.length > 0;
  }

  /** This hour's heat, and the last hour's fading evenly to nothing, so that no score jumps when an hour begins. */
  async liveAt(timeMs: number): Promise<Tally> {
    this.hasNews = false;
    const hourMs = startOf(HOUR_MS, timeMs);
    const tally = await this.ofRecentHour(hourMs);
    const share = 1 - (timeMs - hourMs) / HOUR_MS;
    for (const [post, heat] of await this.ofRecentHour(hourMs - HOUR_MS))
      tally.set(post, (tally.get(post) ?? 0) + heat * share);
    return tally;
  }

  /** Summed from the store, which is exact whatever Redis has lost. */
  async between(fromMs: number, toMs: number, alsoDo?: (credits: Credit[]) => Promise<void>): Promise<Tally> {
    const tally: Tally = new Map();
    for (let timeMs = fromMs; timeMs < Math.min(toMs, Date.now() + LOOK_AHEAD_MS); timeMs += MINUTE_MS) {
      for await (const credits of stepsOf(this.store.scanCredits(timeMs / MINUTE_MS))) {
        this.stopping.throwIfAborted();
        for (const { post, kind, isOn } of credits)
          if (isOn && this.weights[kind] > 0) tally.set(post, (tally.get(post) ?? 0) + this.weights[kind]);
        await alsoDo?.(credits);
        // The embedded store answers at once, so a long sum would otherwise keep requests waiting.
        if (credits.length > 0) await nextTurn();
      }
    }
    return tally;
  }

  private async ofRecentHour(hourMs: number): Promise<Tally> {
    const kept = await this.sets.read(hourMs);
    if (kept) return kept;
    let summed: Tally = new Map();
    await this.sets.refill(hourMs, async () => {
      summed = await this.between(hourMs, hourMs + HOUR_MS, (credits) => this.sets.apply(credits));
    });
    return summed;
  }
}
