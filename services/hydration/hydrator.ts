import { CacheName } from '../model/cache-names.ts';
import type { ChangeFollower } from '../model/events.ts';
import type { Key } from '../model/key.ts';
import type { OwnReactions } from '../model/own-reactions.ts';
import { storeKeyOf } from '../platform/cache/shared-cache.ts';
import type { Platform } from '../platform/platform.ts';
import { ANONYMOUS, type ViewerContext } from './accounts.ts';
import { loadOne } from './define-loader.ts';
import { type CachedLoaders, type CacheSettings, createLoaders, type Loaders } from './loaders.ts';
import type { PostView } from './post-view.ts';
import type { ServiceClients } from './service-clients.ts';

/** One viewer's read, which reflects every write that was acknowledged before it began. */
export interface ReadContext {
  loaders: Loaders;
  viewer: ViewerContext;
  /** Undefined if the shared cache did not have them. */
  viewerReactions: OwnReactions | undefined;
  /** By post, the reposts of it that this read's timeline has. */
  reposts?: Map<Key, Promise<Key[]>>;
  /** By repost key, the reposts that were left out because their post has an earlier entry. */
  repeats?: Map<Key, { post: PostView; earlierKey: Key }>;
}

/** A process's caches of other services' data, which the change log keeps valid. */
export class Hydrator {
  /** Valid only after `sync` has returned them. */
  readonly cached: CachedLoaders;
  readonly direct: Loaders;

  constructor(
    clients: ServiceClients,
    private readonly follower: ChangeFollower,
    private readonly platform: Platform,
    settings: CacheSettings,
  ) {
    ({ cached: this.cached, direct: this.direct } = createLoaders(clients, follower, platform, settings));
  }

  /** Returns `cached` once it reflects every acknowledged write, or `direct` if the change log is unavailable. */
  sync(): Promise<Loaders> {
    return this.follower.sync().then(
      () => this.cached,
      (error: unknown) => {
        this.platform.background.warn('following the change log', error);
        return this.direct;
      },
    );
  }

  /** Starts a read. One Redis round trip fetches the change log, and the viewers of all waiting reads. */
  async openRead(viewerId: string): Promise<ReadContext> {
    if (viewerId === '') return { loaders: await this.sync(), viewer: ANONYMOUS, viewerReactions: '' };
    const fetched = await this.follower.syncAndFetch(this.fetchViewers, viewerId).catch((error: unknown) => {
      this.platform.background.warn('following the change log', error);
    });
    const loaders = fetched ? this.cached : this.direct;
    const viewer = fetched?.viewer ?? (await loadOne(loaders.viewers, viewerId));
    return { loaders, viewer, viewerReactions: fetched?.viewerReactions };
  }

  /** Likes bypass the change log, so a viewer's reactions are never cached in the process. */
  private readonly fetchViewers = async (viewerIds: string[]): Promise<Partial<ReadContext>[]> => {
    const { viewers } = this.cached;
    // A viewer in the process cache is looked up again once the log's entries are applied.
    const fetchedViewers = new Map<string, ViewerContext | undefined>();
    for (const viewerId of viewerIds) if (!viewers.peek(viewerId)) fetchedViewers.set(viewerId, undefined);
    const [reactions] = await Promise.all([
      this.platform.cache.peek(viewerIds.map((viewerId) => storeKeyOf(CacheName.ownReactions, viewerId))),
      viewers.peekShared(fetchedViewers),
    ]);
    return viewerIds.map((viewerId, index) => ({
      viewer: fetchedViewers.get(viewerId),
      viewerReactions: reactions[index]?.toString('latin1'),
    }));
  };
}

export async function loadViewer({ viewers }: Loaders, viewerId: string): Promise<ViewerContext> {
  return viewerId === '' ? ANONYMOUS : loadOne(viewers, viewerId);
}
