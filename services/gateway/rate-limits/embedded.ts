import { LRUCache } from 'lru-cache';
import type { RateLimits } from './rate-limits.ts';

export function createEmbeddedRateLimits(): RateLimits {
  // Whoever is pushed out has been quiet for the longest, so is not the one to limit.
  const windows = new LRUCache<string, { count: number; endsAt: number }>({
    maxSize: 200_000,
    sizeCalculation: () => 1,
  });
  return {
    async count(name, windowMs) {
      const now = performance.now();
      let window = windows.get(name);
      if (!window || window.endsAt <= now) {
        window = { count: 0, endsAt: now + windowMs };
        windows.set(name, window);
      }
      return { count: ++window.count, leftMs: Math.min(window.endsAt - now, windowMs) };
    },
  };
}
