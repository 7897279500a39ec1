import { LRUCache } from 'lru-cache';
import type { ViewerContext } from '../hydration/accounts.ts';
import type { ReadContext } from '../hydration/hydrator.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import type { ChangeListener, LoggedChange } from '../model/events.ts';
import { keyFrom, timeOf } from '../model/key.ts';
import type { Range, Slice } from '../model/slice.ts';
import type { Lane } from '../platform/limits/lane.ts';
import type { OpenFeed } from './home-feeds.ts';

const FOLLOWEES_WHEN_SHORT = 100;
const AUTHORS_REMEMBERED = 200_000;

/** Home timelines without Redis. Outboxes alone are the truth, so they are whole for as long as the pulls fit the budget. */
export class UncachedFeeds implements ChangeListener {
  /** From the log, as far as this process has followed it. Once that is out of reach, nothing else knows. */
  private readonly lastPosted = new LRUCache<string, number>({ max: AUTHORS_REMEMBERED });
  private outboxesBeingRead = 0;
  private readonly outboxCountsByReader = new Map<string, number>();

  constructor(
    private readonly publish: PublishClient,
    private readonly lane: Lane,
    private readonly budget: number,
  ) {}

  apply(change: LoggedChange): void {
    if (change.case === 'posted') this.lastPosted.set(change.value.authorId, timeOf(keyFrom(change.value.key)));
  }

  reset(): void {}

  /** Whether it is degraded is known once it has been read. */
  open(read: ReadContext): OpenFeed {
    const authorSet = read.viewer;
    let authors: string[] | undefined;
    const readRange = (range: Range): Promise<Slice> => {
      authors ??= this.authorsThatFit(authorSet);
      open.degraded = authors.length <= authorSet.follows.size;
      return this.merge(authorSet.id, authors, range);
    };
    const open: OpenFeed = { read, feed: { authorSet, read: readRange }, degraded: false };
    return open;
  }

  private async merge(readerId: string, authors: string[], range: Range): Promise<Slice> {
    this.addOutboxCount(readerId, authors.length);
    try {
      return await this.lane.runForKey(readerId, () => mergeOutboxes(this.publish, authors, range));
    } finally {
      this.addOutboxCount(readerId, -authors.length);
    }
  }

  private addOutboxCount(readerId: string, delta: number): void {
    this.outboxesBeingRead += delta;
    const outboxCount = (this.outboxCountsByReader.get(readerId) ?? 0) + delta;
    if (outboxCount === 0) this.outboxCountsByReader.delete(readerId);
    else this.outboxCountsByReader.set(readerId, outboxCount);
  }

  /**
   * The other reader with the most outboxes in progress is not counted, so no single reader can exhaust `budget` for
   * the rest. A reader's own pulls always count, which bounds complete pulls to twice `budget`.
   */
  private fitsBudget(readerId: string, outboxCount: number): boolean {
    const excess = this.outboxesBeingRead + outboxCount - this.budget;
    return excess <= 0 || this.outboxCountsByReader.entries().some(([id, count]) => id !== readerId && count >= excess);
  }

  /** All, or else the reader and those who posted last. Of whom nothing is known, those followed last. */
  private authorsThatFit(reader: ViewerContext): string[] {
    const { size } = reader.follows;
    if (size <= FOLLOWEES_WHEN_SHORT || this.fitsBudget(reader.id, size)) return reader.getAuthorIds();
    const versions = reader.getFollowVersions();
    const followees = [...reader.follows].map((id, place) => ({
      id,
      postedAt: this.lastPosted.peek(id) ?? 0,
      followedAt: versions[place] as number,
    }));
    followees.sort((a, b) => b.postedAt - a.postedAt || b.followedAt - a.followedAt);
    return [reader.id, ...followees.slice(0, FOLLOWEES_WHEN_SHORT).map(({ id }) => id)];
  }
}
