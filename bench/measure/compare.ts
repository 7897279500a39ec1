export const DESIGNS = ['feedmesh', 'textbook'] as const;
export type Design = (typeof DESIGNS)[number];
export type ByDesign<T> = Record<Design, T>;

/** Runs both sides in every round, taking turns to go first, so that drift in the machine favours neither. */
export async function alternate<Side extends string, T>(
  sides: readonly [Side, Side],
  rounds: number,
  run: (side: Side) => Promise<T>,
): Promise<Record<Side, T[]>> {
  const results = Object.fromEntries(sides.map((side) => [side, [] as T[]])) as Record<Side, T[]>;
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 === 0 ? sides : sides.toReversed()) results[side].push(await run(side));
  }
  return results;
}

export function forBoth<T>(make: (design: Design) => T): ByDesign<T> {
  return { feedmesh: make('feedmesh'), textbook: make('textbook') };
}
