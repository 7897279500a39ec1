import { LRUCache } from 'lru-cache';
import { unpooled } from '../bytes.ts';
import { type CacheStore, LEASE_MS } from './cache-store.ts';

const MAX_BYTES = 32 * 2 ** 20;

interface Slot {
  value?: Buffer;
  lease?: string;
}

export function createEmbeddedCacheStore(): CacheStore & { clear(): void } {
  const slots = new LRUCache<string, Slot>({
    maxSize: MAX_BYTES,
    sizeCalculation: (slot, key) => 200 + key.length + (slot.value?.length ?? 0),
    ttl: LEASE_MS,
  });
  return {
    lookUp: async (keys, token, refreshMs) =>
      keys.map((key) => {
        const slot = slots.get(key);
        if (!slot) slots.set(key, { lease: token });
        else if (!slot.lease && slots.getRemainingTTL(key) < refreshMs) slot.lease = token;
        else return { value: slot.value, leased: false };
        return { value: slot?.value, leased: true };
      }),
    async fill(keys, values, token, ttlMs) {
      for (const [index, key] of keys.entries()) {
        if (slots.get(key)?.lease === token)
          slots.set(key, { value: unpooled(values[index] as Buffer) }, { ttl: ttlMs });
      }
    },
    peek: async (keys) => keys.map((key) => slots.get(key)?.value),
    add: async (keys, terms) =>
      keys.map((key, index) => {
        const slot = slots.get(key);
        if (!slot?.value) return false;
        // A copy, as readers keep the old value.
        const sums = unpooled(slot.value);
        for (let at = 0; at < sums.length; at += 8) {
          sums.writeDoubleLE(sums.readDoubleLE(at) + (terms[index] as Buffer).readDoubleLE(at), at);
        }
        slot.value = sums;
        return true;
      }),
    async delete(keys) {
      for (const key of keys) slots.delete(key);
    },
    clear: () => slots.clear(),
  };
}
