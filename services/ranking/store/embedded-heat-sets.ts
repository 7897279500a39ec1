import type { HeatSets } from './heat-sets.ts';

/** Keeps nothing: the credits are in a local file, which is cheap to sum once a minute. */
export function createEmbeddedHeatSets(): HeatSets {
  return {
    apply: async () => {},
    read: async () => undefined,
    refill: (_, applyAll) => applyAll(),
  };
}
