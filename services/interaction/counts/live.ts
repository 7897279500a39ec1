import { encodeCounts } from '../../hydration/post-view.ts';
import { CacheName } from '../../model/cache-names.ts';
import { encodeChange } from '../../model/events.ts';
import { type Key, keyHex, packKeys } from '../../model/key.ts';
import { getReaction, REACTION_KINDS } from '../../model/reaction-kinds.ts';
import { DAY_MS } from '../../model/time.ts';
import { createBatcher } from '../../platform/batcher.ts';
import { NO_BYTES } from '../../platform/bytes.ts';
import { SharedCache } from '../../platform/cache/shared-cache.ts';
import { chunks } from '../../platform/collections.ts';
import type { Edge, EdgeStore, Segment } from '../../platform/edges/edge-store.ts';
import type { Effects } from '../../platform/journal/writer.ts';
import type { Platform } from '../../platform/platform.ts';
import { kindOf, postOf, targetOf } from '../reaction-edges.ts';

const TTL_MS = 7 * DAY_MS;
/** As many as one save of counts has. For more, every process clears its cached posts, which keeps the log short. */
const MAX_NAMED_POSTS = 1000;
const ANNOUNCE_INTERVAL_MS = 100;

export interface CountDelta {
  edge: Edge;
  delta: number;
}

/** A number for each of REACTION_KINDS. */
export type Tally = number[];

/** Each post's counts in the shared cache: the saved ones, plus the changes since. Any of them may vanish. */
export class LiveCounts {
  private readonly cache: SharedCache;
  private readonly announceTogether = createBatcher<Key[], void>(
    (calls) => this.announce([...new Set(calls.flat())]).then(() => []),
    { maxSize: Infinity, concurrency: 1, restMs: ANNOUNCE_INTERVAL_MS },
  );

  constructor(
    private readonly platform: Platform,
    private readonly reactions: EdgeStore,
  ) {
    this.cache = new SharedCache(platform.cache, platform.background, {
      name: CacheName.counts,
      ttlMs: TTL_MS,
      encodeKey: keyHex,
      // A refresh that loaded before a save could replace a value that `resetMismatches` has accepted.
      refreshShare: 0,
      async load(posts) {
        const totals = await reactions.totals(
          posts.flatMap((post) => REACTION_KINDS.map((kind) => targetOf(post, kind))),
        );
        return chunks(totals, REACTION_KINDS.length).map(pack);
      },
    });
  }

  /** An encoded Counts for each post. */
  async get(posts: readonly Key[]): Promise<Uint8Array[]> {
    return (await this.cache.getMany(posts)).map((tally) => Buffer.from(encodeCounts(tally), 'latin1'));
  }

  async tallies(posts: readonly Key[]): Promise<Tally[]> {
    return (await this.cache.getMany(posts)).map((packed) =>
      REACTION_KINDS.map((_, index) => packed.readDoubleLE(8 * index)),
    );
  }

  /** Bridges the time until the next save. That save also repairs a failure here, which is only logged. */
  async add(deltas: readonly CountDelta[]): Promise<void> {
    const { platform } = this;
    const deltasByPost = new Map<Key, Tally>();
    for (const { edge, delta } of deltas) {
      const postDeltas = deltasByPost.getOrInsertComputed(postOf(edge), () => REACTION_KINDS.map(() => 0));
      (postDeltas[getReaction(kindOf(edge)).code] as number) += delta;
    }
    /** Returns the posts that are not cached. */
    const addToCached = async (posts: Key[]): Promise<Key[]> => {
      const wasCached = await platform.cache.add(
        this.storeKeys(posts),
        posts.map((post) => pack(deltasByPost.get(post) as Tally)),
      );
      return posts.filter((_, index) => !wasCached[index]);
    };
    try {
      const uncached = await addToCached([...deltasByPost.keys()]);
      if (uncached.length > 0) {
        await this.cache.getMany(uncached);
        await addToCached(uncached);
      }
      if (deltasByPost.size > 0)
        platform.background.run('announcing counts', () => this.announceTogether([...deltasByPost.keys()]));
    } catch (error) {
      platform.background.warn('updating live counts', error);
    }
  }

  /** Makes the next read start again from the saved counts. */
  async reset(posts: readonly Key[]): Promise<void> {
    await this.platform.cache.delete(this.storeKeys(posts));
    await this.announce(posts);
  }

  /** As `reset`, but keeps each value that equals the saved counts of `segments`: a reload reads a partition for each kind. */
  async resetMismatches(segments: readonly Segment[]): Promise<void> {
    const posts = segments.map(postOf);
    const [totals, cachedCounts] = await Promise.all([
      this.reactions.totals(segments.map(({ targetId }) => targetId)),
      this.platform.cache.peek(this.storeKeys(posts)),
    ]);
    const mismatches = segments.filter(
      (segment, index) => cachedCounts[index]?.readDoubleLE(8 * getReaction(kindOf(segment)).code) !== totals[index],
    );
    await this.platform.cache.delete(this.storeKeys(mismatches.map(postOf)));
    await this.announce([...new Set(posts)]);
  }

  /** What `reset` does, for a journaled write. */
  getResetEffects(posts: readonly Key[]): Effects {
    return { staleCacheKeys: this.storeKeys(posts), changes: [encodeCounted(posts)] };
  }

  private async announce(posts: readonly Key[]): Promise<void> {
    if (posts.length > 0) await this.platform.log.append(encodeCounted(posts));
  }

  private storeKeys(posts: readonly Key[]): string[] {
    return posts.map((post) => this.cache.storeKey(post));
  }
}

function encodeCounted(posts: readonly Key[]): Uint8Array {
  return encodeChange({ case: 'counted', value: posts.length > MAX_NAMED_POSTS ? NO_BYTES : packKeys(posts) });
}

function pack(tally: Tally): Buffer {
  const bytes = Buffer.allocUnsafe(8 * tally.length);
  for (const [index, count] of tally.entries()) bytes.writeDoubleLE(count, 8 * index);
  return bytes;
}
