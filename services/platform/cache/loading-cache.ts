import { mayBeCausedByOneItem } from '../batcher.ts';

/** Loads one value for each key, in order. Absence must be a value too, so that it is cached. */
export type BatchLoad<Value> = (keys: string[]) => Promise<Value[]>;

/** An eviction frees memory down to this share, which amortizes the iteration over the Map's deleted entries. */
const RETAINED_SHARE = 0.98;
/** A cache that holds more than this share of its limit counts as full. */
const FULL_SHARE = 0.9;
/**
 * A full cache admits one in this many values from the shared cache. A value that is read often still gets in soon,
 * and the others are collected while they are young, which costs far less than evicting them.
 */
const ADMISSION_INTERVAL = 16;

const HINT_COUNT = 2 ** 19;

interface Entry<Value> {
  key: string;
  value: Value;
  byteCount: number;
  wasRead: boolean;
}

/** The values of a batch by key. Each is undefined until `done` resolves. */
interface Batch<Value> {
  values: Map<string, Value | undefined>;
  done: Promise<void>;
}

export interface LoadingCacheOptions<Value> {
  maxBytes: number;
  getBytes(value: Value, key: string): number;
  /** The last three characters of a key are random bytes. It costs 4 MB, and speeds up the lookup of many keys. */
  hasRandomKeys?: boolean;
  /** True of a value from the shared cache that a full cache must keep too. */
  isAlwaysAdmitted?(value: Value): boolean;
  /** Returns the values that the shared cache has, which `load` is then not asked for. It must not reject. */
  peekShared?: BatchLoad<Value | undefined>;
  load: BatchLoad<Value>;
}

/** A bounded read-through cache in this process, with second-chance eviction. Concurrent misses share one load. */
export class LoadingCache<Value extends object> {
  /** Increases with each `drop` and `clear`. A value that was returned at one version is valid while that lasts. */
  version = 0;
  hits = 0;
  misses = 0;
  private readonly entries = new Map<string, Entry<Value>>();
  private readonly loadsInFlight = new Map<string, Batch<Value>>();
  private pendingPeek: Batch<Value> | undefined;
  private byteCount = 0;
  /** A direct-mapped index of the entries that were read last. */
  private readonly hints: (Entry<Value> | undefined)[] | undefined;

  constructor(private readonly options: LoadingCacheOptions<Value>) {
    this.hints = options.hasRandomKeys ? new Array(HINT_COUNT).fill(undefined) : undefined;
  }

  async getMany(keys: readonly string[]): Promise<Value[]> {
    let values = this.hints ? this.peekByHints(this.hints, keys) : keys.map((key) => this.peek(key));
    const findMissingKeys = (): string[] => keys.filter((_, index) => values[index] === undefined);
    const missingKeys = values.includes(undefined) ? findMissingKeys() : [];
    this.hits += keys.length - missingKeys.length;
    this.misses += missingKeys.length;
    if (missingKeys.length > 0 && this.options.peekShared) {
      const batch = this.addToPendingPeek(missingKeys);
      await batch.done;
      values = values.map((value, index) => value ?? batch.values.get(keys[index] as string));
    }
    if (!values.includes(undefined)) return values as Value[];
    // Not part of the shared batch, so that a caller whose values are cached never waits for their owner.
    const loaded = (await this.load(findMissingKeys())).values();
    return values.map((value) => value ?? (loaded.next().value as Value));
  }

  /** Returns the value if this process has it. */
  peek(key: string): Value | undefined {
    const entry = this.entries.get(key);
    if (entry) entry.wasRead = true;
    return entry?.value;
  }

  /** Sets each key of `values` to what the shared cache has, in a request that is sent in this tick. */
  async peekShared(values: Map<string, Value | undefined>): Promise<void> {
    const { version, options } = this;
    const keys = [...values.keys()];
    const found = keys.length > 0 && options.peekShared ? await options.peekShared(keys) : [];
    for (const [index, key] of keys.entries()) {
      const value = found[index];
      values.set(key, value);
      // A drop meanwhile may have been for this key.
      if (!value || version !== this.version) continue;
      const hasRoom = this.byteCount < options.maxBytes * FULL_SHARE;
      if (hasRoom || Math.random() * ADMISSION_INTERVAL < 1 || options.isAlwaysAdmitted?.(value)) this.set(key, value);
    }
  }

  /** Also invalidates a load in flight, which may have read the old value: it is neither joined nor kept. */
  drop(key: string): void {
    this.version++;
    this.remove(key);
    this.loadsInFlight.delete(key);
  }

  clear(): void {
    this.version++;
    this.entries.clear();
    this.hints?.fill(undefined);
    this.loadsInFlight.clear();
    this.byteCount = 0;
  }

  /** In separate passes, so that the CPU overlaps their loads from memory. A Map waits for several at each key. */
  private peekByHints(hints: (Entry<Value> | undefined)[], keys: readonly string[]): (Value | undefined)[] {
    const hinted = keys.map((key) => hints[getHintIndex(key)]);
    const keyLengths = hinted.map((entry) => entry?.key.length);
    return keys.map((key, index) => {
      const hint = hinted[index];
      const entry = keyLengths[index] === key.length && hint?.key === key ? hint : this.entries.get(key);
      if (entry && entry !== hint) hints[getHintIndex(key)] = entry;
      if (entry && !entry.wasRead) entry.wasRead = true;
      return entry?.value;
    });
  }

  /** The batch is sent after this turn of the event loop, so its values are no older than any call that it serves. */
  private addToPendingPeek(keys: readonly string[]): Batch<Value> {
    if (!this.pendingPeek) {
      const values: Batch<Value>['values'] = new Map();
      const done = new Promise((resolve) => setImmediate(resolve)).then(() => {
        this.pendingPeek = undefined;
        return this.peekShared(values);
      });
      this.pendingPeek = { values, done };
    }
    for (const key of keys) this.pendingPeek.values.set(key, undefined);
    return this.pendingPeek;
  }

  private async load(keys: string[]): Promise<Value[]> {
    const newKeys = [...new Set(keys.filter((key) => !this.loadsInFlight.has(key)))];
    const ownBatch = newKeys.length > 0 ? this.startLoad(newKeys) : undefined;
    const batches = keys.map((key) => this.loadsInFlight.get(key) as Batch<Value>);
    try {
      await Promise.all(new Set(batches.map(({ done }) => done)));
    } catch (error) {
      // A load that this call joined also had another caller's keys, which may be what failed.
      if (batches.every((batch) => batch === ownBatch) || !mayBeCausedByOneItem(error)) throw error;
      return this.options.load(keys);
    }
    return keys.map((key, index) => batches[index]?.values.get(key) as Value);
  }

  private startLoad(keys: string[]): Batch<Value> {
    const values: Batch<Value>['values'] = new Map();
    const done = Promise.try(this.options.load, keys)
      .then((loaded) => {
        for (const [index, key] of keys.entries()) values.set(key, loaded[index]);
      })
      .finally(() => {
        for (const key of keys.filter((key) => this.loadsInFlight.get(key) === batch)) {
          this.loadsInFlight.delete(key);
          if (values.has(key)) this.set(key, values.get(key) as Value);
        }
      });
    const batch = { values, done };
    for (const key of keys) this.loadsInFlight.set(key, batch);
    return batch;
  }

  private set(key: string, value: Value): void {
    const { maxBytes, getBytes } = this.options;
    const byteCount = getBytes(value, key);
    if (byteCount > maxBytes) return;
    this.remove(key);
    if (this.byteCount + byteCount > maxBytes) this.evict(Math.min(maxBytes - byteCount, maxBytes * RETAINED_SHARE));
    this.entries.set(key, { key, value, byteCount, wasRead: false });
    this.byteCount += byteCount;
  }

  private remove(key: string): void {
    this.byteCount -= this.entries.get(key)?.byteCount ?? 0;
    this.entries.delete(key);
    if (this.hints) this.hints[getHintIndex(key)] = undefined;
  }

  private evict(targetBytes: number): void {
    for (const [key, entry] of this.entries) {
      if (this.byteCount <= targetBytes) return;
      this.remove(key);
      if (!entry.wasRead) continue;
      entry.wasRead = false;
      this.entries.set(key, entry);
      this.byteCount += entry.byteCount;
    }
  }
}

function getHintIndex(key: string): number {
  const end = key.length;
  return (
    ((key.charCodeAt(end - 3) << 16) | (key.charCodeAt(end - 2) << 8) | key.charCodeAt(end - 1)) & (HINT_COUNT - 1)
  );
}
