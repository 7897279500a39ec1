import type { ChangeFollower, LoggedChange } from '../model/events.ts';
import { type BatchLoad, LoadingCache, type LoadingCacheOptions } from '../platform/cache/loading-cache.ts';
import { SharedCache, storeKeyOf } from '../platform/cache/shared-cache.ts';
import type { Platform } from '../platform/platform.ts';

/** Reading the shared cache refreshes nothing, so one batch in this many also checks its keys' time to live. */
const BATCHES_PER_REFRESH = 200;

export interface Loader<Value> {
  getMany(keys: readonly string[]): Promise<Value[]>;
  /** A value that was returned at one version is valid while that lasts. */
  readonly version: number;
}

export interface LoaderDefinition<Value, Loaded> extends Omit<LoadingCacheOptions<Value>, 'load' | 'peekShared'> {
  /** Prefixes its keys in the shared cache. The service that owns the data deletes the keys that a write makes stale. */
  name?: string;
  /** The time to live in the shared cache. Default: 0, which skips that cache. Otherwise `load` must return Buffers. */
  ttlMs?: number;
  /** Returns the form of `key` in the shared cache. Default: `key` itself. */
  encodeKey?(key: string): string;
  /** Another shared cache, whose value for the same key is passed to `decode` if both are present. */
  companionName?: string;
  /** Asks the service that owns the data. */
  load: BatchLoad<Loaded>;
  decode(loaded: Loaded, key: string, companion: Buffer | undefined): Value;
  /** True of a value in the shared cache that was invalidated without deleting its key. */
  isStale?(value: Value): boolean;
  /** Returns the keys that `change` makes stale, or `all`. */
  invalidatedBy(change: LoggedChange): readonly string[] | 'all' | false;
}

/**
 * Declares a cached entity. `cached` reads the process cache, then the shared cache, then the owner, and is valid only
 * after `follower.sync` has resolved. `direct` asks the owner every time.
 */
export function defineLoader<Value extends object, Loaded>(
  { cache: store, background }: Platform,
  follower: ChangeFollower,
  definition: LoaderDefinition<Value, Loaded>,
): { cached: LoadingCache<Value>; direct: Loader<Value> } {
  const { name = '', ttlMs = 0, encodeKey = String, companionName, load, decode, isStale } = definition;
  const decodeAll = (keys: readonly string[], loaded: unknown[]): Value[] =>
    keys.map((key, index) => decode(loaded[index] as Loaded, key, undefined));
  const loadDirectly = async (keys: readonly string[]): Promise<Value[]> => decodeAll(keys, await load([...keys]));
  const sharedCache = new SharedCache(store, background, { name, ttlMs, encodeKey, load: load as BatchLoad<Buffer> });
  let batchCount = 0;

  async function peekShared(keys: string[]): Promise<(Value | undefined)[]> {
    if (++batchCount % BATCHES_PER_REFRESH === 0) background.run(`refreshing ${name}`, () => sharedCache.getMany(keys));
    const encodedKeys = keys.map((key) => encodeKey(key));
    const storeKeys = encodedKeys.map((key) => storeKeyOf(name, key));
    if (companionName) for (const key of encodedKeys) storeKeys.push(storeKeyOf(companionName, key));
    const found = await store.peek(storeKeys).catch(() => []);
    return keys.map((key, index) => {
      const value = found[index] && decode(found[index] as Loaded, key, found[keys.length + index]);
      return value && isStale?.(value) ? undefined : value;
    });
  }

  async function loadShared(keys: string[]): Promise<Value[]> {
    const values = decodeAll(keys, await sharedCache.getMany(keys));
    if (!isStale || !values.some(isStale)) return values;
    background.run(`deleting stale values of ${name}`, () =>
      store.delete(keys.map((key) => sharedCache.storeKey(key))),
    );
    return loadDirectly(keys);
  }

  const tiers = ttlMs > 0 ? { peekShared, load: loadShared } : { load: loadDirectly };
  const cached = new LoadingCache<Value>({ ...definition, ...tiers });
  follower.listen({
    apply(change) {
      const staleKeys = definition.invalidatedBy(change);
      if (staleKeys === 'all') cached.clear();
      else for (const key of staleKeys || []) cached.drop(key);
    },
    reset: () => cached.clear(),
  });
  return { cached, direct: { getMany: loadDirectly, version: 0 } };
}

export async function loadOne<Value>(loader: Loader<Value>, key: string): Promise<Value> {
  return (await loader.getMany([key]))[0] as Value;
}
