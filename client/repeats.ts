import type { Event } from '../gen/feedmesh/v1/event_pb.ts';
import type { Item } from '../gen/feedmesh/v1/post_pb.ts';

/** A poll repeats posts of the last 70 seconds, so this is enough for 700 a second in one feed. */
export const REMEMBERED = 50_000;

/** Remembers the latest posts or events of one poll or stream, to let each through once. */
export class Repeats {
  private recent = new Set<string>();
  private earlier = new Set<string>();

  constructor(shown: Item[] = []) {
    this.newItems(shown);
  }

  /** A repost is an item of its own, and so is one that was undone and made again. */
  newItems(items: Item[]): Item[] {
    return items.filter(({ post, repostedBy, repostTime }) =>
      this.isNew(JSON.stringify([post?.id, repostedBy, `${repostTime?.seconds}`, repostTime?.nanos])),
    );
  }

  newEvents(events: Event[]): Event[] {
    return events.filter(({ id }) => this.isNew(id));
  }

  private isNew(key: string): boolean {
    if (this.recent.has(key) || this.earlier.has(key)) return false;
    if (this.recent.size === REMEMBERED) [this.earlier, this.recent] = [this.recent, new Set()];
    this.recent.add(key);
    return true;
  }
}
