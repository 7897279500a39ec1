import type { ViewerContext } from '../hydration/accounts.ts';
import type { ReadContext } from '../hydration/hydrator.ts';
import type { Loaders } from '../hydration/loaders.ts';
import type { Feed } from '../hydration/read-page.ts';
import type { PublishClient } from '../hydration/service-clients.ts';
import { timeOf } from '../model/key.ts';
import { mergeSlices, type Range, type Slice, sliceOfPacked } from '../model/slice.ts';
import type { Snapshot } from './inbox-reader.ts';
import type { LowerTiers } from './lower-tiers.ts';
import { pull } from './pull.ts';
import type { Inbox, Inboxes } from './store/inboxes.ts';

export interface HomeTiers {
  inboxes: Inboxes;
  lower: LowerTiers;
  publish: PublishClient;
}

export type InboxKeys = Pick<Inbox, 'basis' | 'keys' | 'floor' | 'isPartial'>;

/** One read's view of a home timeline: each tier gives only what it is known to cover, and the rest is pulled. */
export class HomeFeed implements Feed {
  readonly authorSet: ViewerContext;
  private readonly loaders: Loaders;
  private readonly undelivered: Slice[];
  private readonly pulled: [authorId: string, markMs: number][];

  constructor(
    private readonly tiers: HomeTiers,
    { viewer: reader, loaders }: ReadContext,
    private readonly snapshot: Snapshot,
    private inbox: InboxKeys | undefined,
  ) {
    this.authorSet = reader;
    this.loaders = loaders;
    // Both at one instant, as a post passes from the first to the second.
    this.undelivered = snapshot.unpushed.undeliveredSince(snapshot.askedAt, reader);
    this.pulled = snapshot.unpushed.pulledAuthors(reader);
  }

  async read(range: Range): Promise<Slice> {
    const { authorSet: reader, tiers } = this;
    if (this.inbox?.isPartial && range.before <= this.inbox.floor) {
      const { basis } = this.inbox;
      const [complete] = await tiers.inboxes.read([{ userId: reader.id }]).catch(() => []);
      this.inbox = complete?.basis === basis ? complete : undefined;
    }
    const { inbox } = this;
    const pushed =
      inbox && range.before > inbox.floor
        ? sliceOfPacked(inbox.keys, inbox.floor, range)
        : await tiers.lower.read(reader, this.snapshot.unpushed, range);
    const slices = [pushed, ...this.undelivered];
    const floorMs = timeOf(pushed.floor);
    const authors: string[] = [];
    for (const [authorId, markMs] of this.pulled) if (markMs >= floorMs) authors.push(authorId);
    if (authors.length > 0) return pull(this.tiers.publish, this.loaders, authors, slices, range);
    return slices.length === 1 ? pushed : mergeSlices(slices, range);
  }

  /** Below the keys that were fetched from the inbox, the change log's recent posts replace a read of the stores. */
  async readRecent(range: Range): Promise<Slice> {
    const isFetched = this.inbox !== undefined && this.inbox.floor <= range.floor;
    return (!isFetched && this.snapshot.unpushed.recentPosts.read(this.authorSet, range)) || this.read(range);
  }
}
