import { CacheName } from '../model/cache-names.ts';
import { type Key, MIN_KEY } from '../model/key.ts';
import { flagsIn, packOwnReactions } from '../model/own-reactions.ts';
import { getReaction, REACTIONS } from '../model/reaction-kinds.ts';
import { DAY_MS } from '../model/time.ts';
import { SharedCache, storeKeyOf } from '../platform/cache/shared-cache.ts';
import type { Edge, EdgeStore } from '../platform/edges/edge-store.ts';
import { currentVersions, isLive } from '../platform/edges/versions.ts';
import type { Platform } from '../platform/platform.ts';
import { kindOf, postOf, reactionPair, Source, type UserKind } from './reaction-edges.ts';

const TTL_MS = DAY_MS;
/** Every read carries the cached value, so it is kept under 3 KB. */
const CACHED_ROWS = 150;
const FLAGGED_KINDS = REACTIONS.filter(({ viewerFlag }) => viewerFlag).map(({ kind }) => kind as UserKind);

export function ownReactionsKey(userId: string): string {
  return storeKeyOf(CacheName.ownReactions, userId);
}

/** Answers "did I like it" exactly: from the shared cache for recent posts, and from the rows for the rest. */
export class OwnReactionReader {
  private readonly cache: SharedCache;

  constructor(
    { cache, background }: Platform,
    private readonly reactions: EdgeStore,
  ) {
    this.cache = new SharedCache(cache, background, {
      name: CacheName.ownReactions,
      ttlMs: TTL_MS,
      load: (userIds) => Promise.all(userIds.map((userId) => this.loadRecent(userId))),
    });
  }

  /** A byte of viewer flags for each post. */
  async read(userId: string, posts: readonly Key[]): Promise<Uint8Array> {
    const own = ((await this.cache.getMany([userId]))[0] as Buffer).toString('latin1');
    const known = posts.map((post) => flagsIn(own, post));
    const older = posts.filter((_, index) => known[index] === undefined);
    const stored = flagsOf(
      await this.reactions.versions(
        older.flatMap((post) => FLAGGED_KINDS.map((kind) => reactionPair(userId, post, kind))),
      ),
    );
    return Uint8Array.from(posts, (post, index) => known[index] ?? stored.get(post) ?? 0);
  }

  private async loadRecent(userId: string): Promise<Buffer> {
    const rows = await this.reactions.lastOutgoing(Source.reactions + userId, CACHED_ROWS);
    // The limit may have cut the last post's rows short.
    const wholeAbove = rows.length < CACHED_ROWS ? MIN_KEY : postOf(rows.at(-1) as Edge);
    return packOwnReactions(flagsOf(rows.filter((row) => postOf(row) > wholeAbove)), wholeAbove);
  }
}

function flagsOf(versions: Edge[]): Map<Key, number> {
  const flags = new Map<Key, number>();
  for (const edge of currentVersions(versions).values()) {
    if (isLive(edge))
      flags.set(postOf(edge), (flags.get(postOf(edge)) ?? 0) | (getReaction(kindOf(edge)).viewerFlag?.bit ?? 0));
  }
  return flags;
}
