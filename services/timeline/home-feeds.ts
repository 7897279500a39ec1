import type { ReadContext } from '../hydration/hydrator.ts';
import type { Feed } from '../hydration/read-page.ts';
import { MAX_KEY, packKeys } from '../model/key.ts';
import { checkNotErased } from '../model/visibility.ts';
import type { Background } from '../platform/background.ts';
import { unavailable } from '../platform/errors.ts';
import type { Lane } from '../platform/limits/lane.ts';
import { getBasis } from './coverage.ts';
import { HomeFeed, type HomeTiers, type InboxKeys } from './home-feed.ts';
import type { InboxBuilder } from './inbox-builder.ts';
import type { InboxReader, Snapshot } from './inbox-reader.ts';
import type { ReadTotals } from './operations/read-totals.ts';
import type { Rollout } from './operations/rollout.ts';
import { pull } from './pull.ts';
import type { InboxRequest } from './store/inboxes.ts';
import type { TimelineStore } from './store/timeline-store.ts';
import type { UncachedFeeds } from './uncached-feeds.ts';

const RENEWAL_INTERVAL_MS = 3_600_000;

interface FeedsOptions extends HomeTiers {
  inboxReader: InboxReader;
  builder: InboxBuilder;
  store: TimelineStore;
  uncached: UncachedFeeds;
  rollout: Rollout;
  totals: ReadTotals;
  lane: Lane;
  background: Background;
}

export interface OpenFeed {
  feed: Feed;
  read: ReadContext;
  /** Final only once the feed has been read. */
  degraded: boolean;
}

/** Opens a reader's home timeline on the best tier that covers it, and builds their inbox if they have none. */
export class HomeFeeds {
  constructor(private readonly options: FeedsOptions) {}

  async open(request: InboxRequest): Promise<OpenFeed> {
    const { rollout, uncached, publish, lane, totals } = this.options;
    const { read, snapshot } = await this.begin(request);
    if (!snapshot) totals.inboxMisses++;
    if (!snapshot) return uncached.open(read);
    if (rollout.usesInbox(read.viewer)) return this.onInbox(request, read, snapshot, true);
    const authors = read.viewer.getAuthorIds();
    const pullAll: Feed['read'] = (range) => pull(publish, read.loaders, authors, [], range);
    // Cached heads serve a first page, and a deeper one may have to ask the outboxes.
    const feed: Feed = {
      authorSet: read.viewer,
      read: (range) =>
        range.before === MAX_KEY ? pullAll(range) : lane.runForKey(read.viewer.id, async () => pullAll(range)),
    };
    return { feed, read, degraded: false };
  }

  /** Whatever the roll-out says. Throws unless the inbox can be whole now. */
  async openInbox(userId: string): Promise<OpenFeed> {
    const { read, snapshot } = await this.begin({ userId });
    return this.onInbox({ userId }, read, checkWhole(snapshot), true);
  }

  /** Replaces the inbox, and returns how many keys it wrote. */
  async rebuild(userId: string, from: 'timeline' | 'outboxes'): Promise<number> {
    const { builder, store } = this.options;
    while (builder.running(userId)) await builder.running(userId);
    const { read, snapshot } = await this.begin({ userId, limit: 1 });
    const { generation } = checkWhole(snapshot).unpushed;
    if (from === 'outboxes') await store.deleteBlocks(userId);
    const built = await builder.build(read.viewer, generation, { canMerge: false });
    if (!built) throw unavailable('the inbox, which another read may be building,');
    return built.keys.length;
  }

  private async begin(request: InboxRequest): ReturnType<InboxReader['openRead']> {
    const begun = await this.options.inboxReader.openRead(request);
    const { read, snapshot } = begun;
    checkNotErased(read.viewer, 'user_id');
    // Also for a reader who is served by pull, so that their inbox is still there when the roll-out comes back to them.
    if (snapshot?.inbox && Date.now() - snapshot.inbox.renewedAt > RENEWAL_INTERVAL_MS) this.renew(request.userId);
    return begun;
  }

  private async onInbox(
    request: InboxRequest,
    read: ReadContext,
    snapshot: Snapshot,
    mayWait: boolean,
  ): Promise<OpenFeed> {
    const { builder, uncached, totals } = this.options;
    const reader = read.viewer;
    const { unpushed } = snapshot;
    const basis = getBasis(reader, unpushed.generation);

    let inbox: InboxKeys | undefined;
    if (mayWait) totals[snapshot.inbox?.basis === basis ? 'inboxHits' : 'inboxMisses']++;
    if (snapshot.inbox?.basis === basis) {
      inbox = snapshot.inbox;
    } else if (builder.running(reader.id)) {
      if (mayWait) {
        await builder.running(reader.id);
        const again = await this.begin(request);
        return again.snapshot ? this.onInbox(request, again.read, again.snapshot, false) : uncached.open(again.read);
      }
    } else if (!unpushed.isIncomplete) {
      const built = await builder.build(reader, unpushed.generation, { canMerge: true });
      inbox = built && { basis, keys: packKeys(built.keys), floor: built.floor, isPartial: false };
    }
    return { feed: new HomeFeed(this.options, read, snapshot, inbox), read, degraded: unpushed.isIncomplete };
  }

  private renew(userId: string): void {
    const { background, inboxes, store } = this.options;
    background.run('renewing an inbox', () =>
      Promise.all([inboxes.renew(userId), store.setActiveAt([userId], Date.now())]),
    );
  }
}

function checkWhole(snapshot: Snapshot | undefined): Snapshot {
  if (!snapshot) throw unavailable('Redis');
  if (snapshot.unpushed.isIncomplete) throw unavailable('delivery, which is too far behind,');
  return snapshot;
}
