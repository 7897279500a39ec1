import { writeFile } from 'node:fs/promises';
import { normal, type Random, weighted } from './random.ts';

/** An account's followers fall with its rank to this power. */
export const POPULARITY_EXPONENT = 0.6;
/** A log-normal number of follows, with a mean near 23. */
const MEDIAN_FOLLOWS = 11;
const FOLLOWS_SIGMA = 1.2;
const MAX_FOLLOWS = 2000;

/** Writes an edge list that is heavy-tailed in both directions. */
export async function generateGraph(file: string, accounts: number, random: Random): Promise<void> {
  const ranks = Array.from({ length: accounts }, (_, index) => index + 1);
  const drawTarget = weighted(ranks, (rank) => rank ** -POPULARITY_EXPONENT);
  const linesOf = (user: number): string => {
    const drawn = Math.ceil(MEDIAN_FOLLOWS * Math.exp(FOLLOWS_SIGMA * normal(random)));
    const follows = Math.min(drawn, MAX_FOLLOWS, accounts / 2);
    const targets = new Set<number>();
    while (targets.size < follows) {
      const target = drawTarget(random);
      if (target !== user) targets.add(target);
    }
    return [...targets].map((target) => `${user}\t${target}\n`).join('');
  };
  await writeFile(file, ranks.map(linesOf).join(''));
}
