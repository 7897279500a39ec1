import type { Bench } from '../../setup/bench.ts';

/** The working tree and the commit that it is compared with. A ratio is the first's figure over the second's. */
export const SIDES = ['current', 'baseline'] as const;
export type BySide<T> = Record<(typeof SIDES)[number], T>;

/** Runs `run` on one side and then on the other, so that they do not compete for the machine. */
export async function runOnEachSide<T>(benches: BySide<Bench>, run: (bench: Bench) => Promise<T>): Promise<BySide<T>> {
  return { current: await run(benches.current), baseline: await run(benches.baseline) };
}
