import { digestOf } from '../../../platform/bytes.ts';

/** Seeded choices. */
export function createDice(seed: number) {
  let rolls = 0;
  const fraction = () => digestOf(`${seed} ${rolls++}`).readUInt32BE() / 2 ** 32;
  /** Undefined if there is nothing to pick. */
  const pick = (options) => options[Math.floor(fraction() * options.length)];
  const chance = (probability: number) => fraction() < probability;
  return {
    pick,
    chance,
    /** Usually one of the options that fit, so that most calls do something. The rest try repeats and refusals. */
    prefer: (options, fits) => (chance(0.85) && pick(options.filter(fits))) || pick(options),
  };
}
