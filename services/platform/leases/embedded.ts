import { LRUCache } from 'lru-cache';
import type { Leases } from './leases.ts';

export function createEmbeddedLeases(): Leases {
  const holders = new LRUCache<string, string>({ max: 1000 });
  return {
    async take(name, holder, ttlMs) {
      if ((holders.get(name) ?? holder) !== holder) return false;
      holders.set(name, holder, { ttl: ttlMs });
      return true;
    },
    async release(name, holder) {
      if (holders.get(name) === holder) holders.delete(name);
    },
  };
}
