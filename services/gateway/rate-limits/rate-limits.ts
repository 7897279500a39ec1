export interface Tally {
  /** This action included. */
  count: number;
  /** Until the window ends. */
  leftMs: number;
}

/** Counts actions by name, in windows that begin with a name's first action. Counts may be lost with their store. */
export interface RateLimits {
  /** Never rejects: what cannot be counted with other processes is counted in this one. */
  count(name: string, windowMs: number): Promise<Tally>;
}
