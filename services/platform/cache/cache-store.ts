/** How long a filler may take before another gets its turn. */
export const LEASE_MS = 2000;

export interface CacheLookup {
  value: Buffer | undefined;
  /** The caller now holds the key's lease and should fill it. */
  leased: boolean;
}

/** Bytes shared by all processes. A key can only be filled under a lease, so a slow fill cannot undo a delete. */
export interface CacheStore {
  /** Leases under `token` (8 ASCII characters) each key that is absent, or within `refreshMs` of expiry, and not leased yet. */
  lookUp(keys: string[], token: string, refreshMs: number): Promise<CacheLookup[]>;
  /** Stores each value whose key is still leased under `token`. */
  fill(keys: string[], values: Buffer[], token: string, ttlMs: number): Promise<void>;
  /** The values that are there, with no leasing. */
  peek(keys: string[]): Promise<(Buffer | undefined)[]>;
  /** For values that are lists of little-endian doubles: adds to each, place by place. False where there is no value. */
  add(keys: string[], terms: Buffer[]): Promise<boolean[]>;
  /** Removes values and leases. */
  delete(keys: string[]): Promise<void>;
}
