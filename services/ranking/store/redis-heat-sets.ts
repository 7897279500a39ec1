import { randomInt } from 'node:crypto';
import { KEY_BYTES, type Key, keyBytes, keyFrom } from '../../model/key.ts';
import { HOUR_MS, MINUTE_MS, startOf } from '../../model/time.ts';
import type { Redis, RedisArgument } from '../../platform/redis/redis.ts';
import type { HeatSets, HeatWeights, Tally } from './heat-sets.ts';
import type { Credit } from './ranking-store.ts';

// The layout is described in lua/heat.lua.
const SHARDS = Array.from({ length: 64 }, (_, shard) => shard);
/** A viral post's minute fills this many hashes, of some 3,000 credits each. */
const LANES = 16;
const ENTRY_BYTES = KEY_BYTES + 8;

const lua = (name: string): URL[] => ['heat', name].map((file) => new URL(`./lua/${file}.lua`, import.meta.url));
const shardOf = (post: Key): number => post.charCodeAt(KEY_BYTES - 1) % SHARDS.length;

export function createRedisHeatSets(redis: Redis, weights: HeatWeights): HeatSets {
  const apply = redis.script<number>(lua('apply'), 'allow-oom');
  const finish = redis.script<null>(lua('finish-refill'), 'allow-oom');
  const read = redis.script<Buffer | null>(lua('read'), 'no-writes');
  // Sums under other weights are of no use.
  const weighting = Object.values(weights).join('.');
  const setKey = (hourMs: number, shard: number): string =>
    redis.key('heat', `${shard}:${weighting}:${hourMs / HOUR_MS}`);

  /** Returns the set's epoch. */
  function applyTo(set: string, credits: readonly Credit[]): Promise<number> {
    // Named after the set, which puts them in its shard.
    const hashes = credits.map(({ minute, who }) => `${set}:${minute % 60}:${who.readUInt8() % LANES}`);
    const args = credits.flatMap(({ who, version, isOn, post, kind }): RedisArgument[] => [
      who,
      2 * version + Number(isOn),
      keyBytes(post),
      weights[kind],
    ]);
    return apply([set, ...hashes], [randomInt(2 ** 40), ...args]);
  }

  return {
    async apply(credits) {
      const bySet = Map.groupBy(credits, ({ minute, post }) =>
        setKey(startOf(HOUR_MS, minute * MINUTE_MS), shardOf(post)),
      );
      await Promise.all([...bySet].map(([set, own]) => applyTo(set, own)));
    },
    /** One set at a time, so that reads of feeds get their turn in between. */
    async read(hourMs) {
      const tally: Tally = new Map();
      for (const shard of SHARDS) {
        const packed = await read([setKey(hourMs, shard)], []);
        if (!packed) return undefined;
        for (let at = 0; at < packed.length; at += ENTRY_BYTES)
          tally.set(keyFrom(packed, at), packed.readDoubleLE(at + KEY_BYTES));
      }
      return tally;
    },
    async refill(hourMs, applyAll) {
      const sets = SHARDS.map((shard) => setKey(hourMs, shard));
      const epochs = await Promise.all(sets.map((set) => applyTo(set, [])));
      await applyAll();
      await Promise.all(sets.map((set, index) => finish([set], [epochs[index] as number])));
    },
  };
}
