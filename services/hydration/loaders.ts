// Every entity that reads load: its codec, its caches and its invalidation.

import type { PostRef } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { CacheName } from '../model/cache-names.ts';
import type { ChangeFollower, LoggedChange } from '../model/events.ts';
import { higherKey, type Key, keyBytes, keyFrom, keyHex, MIN_KEY, packKeys, unpackKeys } from '../model/key.ts';
import { type Slice, unpackSlice } from '../model/slice.ts';
import { DAY_MS, HOUR_MS } from '../model/time.ts';
import type { Account } from '../model/visibility.ts';
import { toWire, type Wire } from '../model/wire.ts';
import { shareLoads } from '../platform/batcher.ts';
import { BulkLoads } from '../platform/bulk-loads.ts';
import { asBuffer } from '../platform/bytes.ts';
import type { BatchLoad, LoadingCache } from '../platform/cache/loading-cache.ts';
import { storeKeyOf } from '../platform/cache/shared-cache.ts';
import { inChunks } from '../platform/collections.ts';
import type { Platform } from '../platform/platform.ts';
import { AuthorSet, openAccount, packAccount, packViewer, ViewerContext } from './accounts.ts';
import { defineLoader, type Loader, type LoaderDefinition } from './define-loader.ts';
import { encodeCounts, PostView } from './post-view.ts';
import { type InteractionClient, MAX_KEYS_PER_CALL, type ServiceClients } from './service-clients.ts';

/** For the two largest caches: their shares of the memory, and what they charge for a value beyond its bytes. */
export const POSTS = { share: 0.48, overheadBytes: 550 } as const;
export const VIEWERS = { share: 0.33, overheadBytes: 500 } as const;
/** A cached list of reposters grows by this many before it is loaded, and its size is charged, again. */
const REPOSTERS_PER_RELOAD = 64;

export interface Absent {
  absent: true;
}
const ABSENT: Absent = { absent: true };

interface Entities {
  /** A large post is a summary here, so that filtering and ranking never load its content. */
  posts: PostView | Absent;
  /** Never summaries. Only `PageBuilder` loads these, for the items that fit in a page. */
  completePosts: PostView | Absent;
  /** By public id. */
  keys: { key: Key } | Absent;
  /** The newest keys of an author's outbox. */
  heads: Slice;
  viewers: ViewerContext;
  accounts: Account;
  /** By `getListKey`. */
  lists: AuthorSet | Absent;
  /** By post, each reposter's latest repost, undone ones included. Undefined if there are too many to hold. */
  reposters: { byUser: Map<string, Key> | undefined };
}

export type Loaders = { [Name in keyof Entities]: Loader<Entities[Name]> } & {
  interaction: InteractionClient;
  /** By post key, an encoded Counts. */
  loadCounts: BatchLoad<Wire>;
};
export type CachedLoaders = Loaders & { [Name in keyof Entities]: LoadingCache<Entities[Name]> };

export interface CacheSettings {
  cacheMb: number;
  /** With 0, viewers and accounts are not kept in the shared cache. */
  graphCacheHours: number;
}

export function createLoaders(
  { publish, graph, interaction }: ServiceClients,
  follower: ChangeFollower,
  platform: Platform,
  { cacheMb, graphCacheHours }: CacheSettings,
): { cached: CachedLoaders; direct: Loaders } {
  const define = <Value extends object, Loaded>(
    share: number,
    definition: Omit<LoaderDefinition<Value, Loaded>, 'maxBytes'>,
  ) => defineLoader(platform, follower, { ...definition, maxBytes: Math.ceil(cacheMb * 2 ** 20 * share) });
  const bulkLoads = new BulkLoads(platform);
  let generation = 0;
  // Before the loaders' listeners, or a read in progress could refill the caches with an earlier generation.
  follower.listen({
    apply: (change) => change.case === 'posted' && addRepost(loaders.reposters.cached, change.value),
    reset: async () => {
      generation = await bulkLoads.generation();
    },
  });

  const postFields = {
    ttlMs: 7 * DAY_MS,
    encodeKey: keyHex,
    decode: (record: Buffer, key: Key, counts: Buffer | undefined): PostView | Absent =>
      record.length > 0 ? new PostView(key, toWire(record), counts && encodeCounts(counts)) : ABSENT,
    getBytes: (post: PostView | Absent) => POSTS.overheadBytes + ('encodedPost' in post ? post.encodedPost.length : 0),
  };
  const loadPostRecords = (complete: boolean): BatchLoad<Buffer> =>
    splitLoad(async (keys) => (await publish.loadPosts({ keys: packKeys(keys), complete })).records.map(asBuffer));

  const loaders = {
    posts: define(POSTS.share, {
      ...postFields,
      name: CacheName.posts,
      companionName: CacheName.counts,
      hasRandomKeys: true,
      load: loadPostRecords(false),
      invalidatedBy(change) {
        if (change.case === 'counted') return change.value.length === 0 ? 'all' : unpackKeys(change.value);
        return isPostChange(change) && [keyFrom(change.value.key)];
      },
    }),
    // A separate cache, so that large posts cannot evict the many small ones. The other shares total 1 without it.
    completePosts: define(0.15, {
      ...postFields,
      name: CacheName.completePosts,
      load: loadPostRecords(true),
      invalidatedBy: (change) => isPostChange(change) && [keyFrom(change.value.key)],
    }),
    keys: define(0.03, {
      name: CacheName.keys,
      ttlMs: HOUR_MS,
      load: batchLoad(async (postIds: string[]) => (await publish.resolvePostIds({ postIds })).keys.map(asBuffer)),
      decode: (key: Buffer): Entities['keys'] => (key.length > 0 ? { key: keyFrom(key) } : ABSENT),
      getBytes: (_, postId) => 200 + postId.length,
      invalidatedBy: (change) => isPostChange(change) && [change.value.postId],
    }),
    heads: define(0.05, {
      name: CacheName.heads,
      ttlMs: HOUR_MS,
      load: splitLoad(async (authorIds) => (await publish.loadOutboxHeads({ authorIds })).slices.map(asBuffer)),
      decode: unpackSlice,
      getBytes: ({ keys }) => 250 + 40 * keys.length,
      invalidatedBy: (change) => isPostChange(change) && [change.value.authorId],
    }),
    viewers: define(VIEWERS.share, {
      name: CacheName.viewers,
      ttlMs: graphCacheHours * HOUR_MS,
      load: loadEach(async (userId) => {
        const generationBeforeRead = generation;
        return packViewer(await graph.loadFollowing({ userId }), generationBeforeRead);
      }),
      decode: (record: Buffer, userId: string) => new ViewerContext(userId, toWire(record)),
      // A bulk load deletes no keys.
      isStale: (viewer) => viewer.generation !== generation,
      getBytes: ({ record }) => VIEWERS.overheadBytes + record.length,
      invalidatedBy: (change) => (change.case === 'followsOf' || change.case === 'accountOf') && [change.value],
    }),
    accounts: define(0.06, {
      name: CacheName.accounts,
      ttlMs: graphCacheHours * HOUR_MS,
      load: batchLoad(async (userIds: string[]) => (await graph.loadAccounts({ userIds })).accounts.map(packAccount)),
      decode: (record: Buffer, userId: string) => openAccount(userId, toWire(record)),
      getBytes: ({ blocks, profile = '' }) => 200 + 80 * blocks.size + profile.length,
      // Each cached post refers to its author, so a large account that is not cached would be held many times.
      isAlwaysAdmitted: ({ blocks, profile = '' }) => blocks.size > 0 || profile.length > 200,
      invalidatedBy: (change) => change.case === 'accountOf' && [change.value],
    }),
    lists: define(0.01, {
      load: loadEach((listKey) => {
        const [userId, listId] = JSON.parse(listKey) as [string, string];
        return graph.loadList({ userId, listId });
      }),
      decode: ({ found, memberIds }): Entities['lists'] => (found ? new AuthorSet('', new Set(memberIds)) : ABSENT),
      getBytes: (list) => 500 + 80 * ('follows' in list ? list.follows.size : 0),
      invalidatedBy: (change) => change.case === 'list' && [getListKey(change.value.userId, change.value.listId)],
    }),
    reposters: define(0.04, {
      load: loadEach((key) => interaction.loadReposts({ key: keyBytes(key) })),
      decode: ({ reposts, areTooMany }) => ({ byUser: areTooMany ? undefined : indexReposts(new Map(), reposts) }),
      getBytes: ({ byUser }) => 400 + 120 * (byUser?.size ?? 0),
      invalidatedBy: () => false,
    }),
  };
  const loadCounts = batchLoad(async (keys) =>
    (await interaction.loadCounts({ keys: packKeys(keys) })).counts.map(toWire),
  );
  /** For a post that was loaded from Publish, or before the shared cache had its counts. */
  async function peekOrLoadCounts(keys: Key[]): Promise<Wire[]> {
    const found = await platform.cache
      .peek(keys.map((key) => storeKeyOf(CacheName.counts, keyHex(key))))
      .catch(() => []);
    const loaded = (await loadCounts(keys.filter((_, index) => !found[index]))).values();
    return keys.map((_, index) => (found[index] ? encodeCounts(found[index]) : (loaded.next().value as Wire)));
  }
  const selectTier = (tier: 'cached' | 'direct'): unknown => ({
    ...Object.fromEntries(Object.entries(loaders).map(([name, tiers]) => [name, tiers[tier]])),
    interaction,
    loadCounts: tier === 'cached' ? peekOrLoadCounts : loadCounts,
  });
  return { cached: selectTier('cached') as CachedLoaders, direct: selectTier('direct') as Loaders };
}

export function getListKey(userId: string, listId: string): string {
  return JSON.stringify([userId, listId]);
}

function isPostChange(
  change: LoggedChange,
): change is Extract<LoggedChange, { case: 'posted' | 'deleted' | 'edited' }> {
  return change.case === 'posted' || change.case === 'deleted' || change.case === 'edited';
}

/** A post that is reposted often is also read often, so its cached reposters are updated in place. */
function addRepost(reposters: CachedLoaders['reposters'], entry: PostRef): void {
  if (entry.repostOf.length === 0) return;
  const key = keyFrom(entry.repostOf);
  const cached = reposters.peek(key);
  if (cached?.byUser) indexReposts(cached.byUser, [entry]);
  if (!cached || (cached.byUser && cached.byUser.size % REPOSTERS_PER_RELOAD === 0)) reposters.drop(key);
}

function indexReposts(byUser: Map<string, Key>, reposts: readonly PostRef[]): Map<string, Key> {
  for (const { authorId, key } of reposts)
    byUser.set(authorId, higherKey(keyFrom(key), byUser.get(authorId) ?? MIN_KEY));
  return byUser;
}

function splitLoad<Value>(load: BatchLoad<Value>): BatchLoad<Value> {
  return (keys) => inChunks(keys, MAX_KEYS_PER_CALL, load);
}

/** The loads of one turn of the event loop share a call. */
function batchLoad<Value>(load: BatchLoad<Value>): BatchLoad<Value> {
  return shareLoads(splitLoad(load));
}

function loadEach<Value>(load: (key: string) => Promise<Value>): BatchLoad<Value> {
  return (keys) => Promise.all(keys.map((key) => load(key)));
}
