import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Background } from '../background.ts';
import { shareLoads } from '../batcher.ts';
import { NO_BYTES } from '../bytes.ts';
import type { CacheLookup, CacheStore } from './cache-store.ts';
import type { BatchLoad } from './loading-cache.ts';

/** How long to wait for another process's fill, before loading without it. */
const FILL_WAITS_MS = [2, 4, 8, 16, 32, 64];
const MAX_VALUE_BYTES = 90_000;

export interface SharedCacheOptions {
  /** Keeps this cache's keys apart from others'. Change it when the values' format changes. */
  name: string;
  ttlMs: number;
  /** A key that is read in this last share of its life is refreshed. Default: 0.1. */
  refreshShare?: number;
  /** Returns the form of `key` in the store. Default: `key` itself. */
  encodeKey?(key: string): string;
  /** Reads the truth. An empty buffer stands for absence, and is cached too. */
  load: BatchLoad<Buffer>;
}

export function storeKeyOf(cacheName: string, key: string): string {
  return `${cacheName}:${key}`;
}

/** A read-through cache for all processes. While its store is down, it reads the truth. */
export class SharedCache {
  /** Only the look-up is shared, so that a caller whose values are cached never waits for the truth. */
  private readonly lookUp = shareLoads(async (keys: string[]): Promise<(CacheLookup & { token: string })[]> => {
    const token = randomBytes(6).toString('base64');
    const { ttlMs, refreshShare = 0.1 } = this.options;
    const lookups = await this.store.lookUp(this.storeKeys(keys), token, ttlMs * refreshShare);
    return lookups.map(({ value, leased }) => ({ value, leased, token }));
  });

  private readonly peek = shareLoads((keys: string[]) => this.store.peek(this.storeKeys(keys)));

  constructor(
    private readonly store: CacheStore,
    private readonly background: Background,
    private readonly options: SharedCacheOptions,
  ) {}

  /** What a writer must delete from the store, after changing the truth. */
  storeKey(key: string): string {
    return storeKeyOf(this.options.name, this.options.encodeKey?.(key) ?? key);
  }

  /**
   * As `getMany`, at a fraction of the cost if the store has the values. It refreshes none of those. If at most
   * `maxSkippedCount` are missing, they are returned as empty, and loaded in the background.
   */
  async peekOrLoad(keys: readonly string[], maxSkippedCount = 0): Promise<Buffer[]> {
    const found = await this.peek(keys).catch(() => []);
    const missingKeys = keys.filter((_, index) => !found[index]);
    const isSkipped = missingKeys.length > 0 && missingKeys.length <= maxSkippedCount;
    if (isSkipped) this.background.run('filling the shared cache', () => this.getMany(missingKeys));
    const loaded = (isSkipped ? [] : await this.getMany(missingKeys)).values();
    return keys.map((_, index) => found[index] ?? loaded.next().value ?? NO_BYTES);
  }

  async getMany(keys: readonly string[]): Promise<Buffer[]> {
    const values = new Map<string, Buffer>();
    let wanted = [...new Set(keys)];
    for (const waitMs of [0, ...FILL_WAITS_MS]) {
      if (wanted.length === 0) break;
      if (waitMs > 0) await sleep(waitMs);
      const storeAnswered = await this.collect(wanted, values);
      wanted = wanted.filter((key) => !values.has(key));
      if (!storeAnswered) break;
    }
    await this.loadInto(values, wanted);
    return keys.map((key) => values.get(key) as Buffer);
  }

  /** Adds the values that are cached, and those that fall to this caller to load. */
  private async collect(keys: string[], values: Map<string, Buffer>): Promise<boolean> {
    const lookups = await this.lookUp(keys).catch((error: unknown) =>
      this.background.warn('reading the shared cache', error),
    );
    if (!lookups) return false;
    const token = lookups[0]?.token;
    const absent: string[] = [];
    const expiring: string[] = [];
    for (const [index, { value, leased }] of lookups.entries()) {
      const key = keys[index] as string;
      if (value) values.set(key, value);
      if (leased) (value ? expiring : absent).push(key);
    }
    if (expiring.length > 0) {
      this.background.run('refreshing the shared cache', () => this.loadInto(new Map(), expiring, token));
    }
    await this.loadInto(values, absent, token);
    return true;
  }

  private async loadInto(values: Map<string, Buffer>, keys: string[], leaseToken?: string): Promise<void> {
    if (keys.length === 0) return;
    const loaded = await this.options.load(keys);
    for (const [index, key] of keys.entries()) values.set(key, loaded[index] as Buffer);
    if (!leaseToken) return;
    const fits = (_: unknown, index: number): boolean => (loaded[index] as Buffer).length <= MAX_VALUE_BYTES;
    this.background.run('filling the shared cache', async () => {
      await this.store.fill(this.storeKeys(keys.filter(fits)), loaded.filter(fits), leaseToken, this.options.ttlMs);
      const tooLarge = keys.filter((key, index) => !fits(key, index));
      if (tooLarge.length > 0) await this.store.delete(this.storeKeys(tooLarge));
    });
  }

  private storeKeys(keys: string[]): string[] {
    return keys.map((key) => this.storeKey(key));
  }
}
