import type { Redis } from 'ioredis';

/** Removes the keys under a prefix, a few at a time, so that Redis goes on answering. Returns how many there were. */
export async function deleteKeys(redis: Redis, prefix: string): Promise<number> {
  let deleted = 0;
  // As buffers, because keys may hold bytes that are not UTF-8.
  for await (const keys of redis.scanBufferStream({ match: `${prefix}:*`, count: 1000 })) {
    if (keys.length > 0) deleted += await redis.unlink(keys);
  }
  return deleted;
}
