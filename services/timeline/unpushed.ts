import type { ViewerContext } from '../hydration/accounts.ts';
import { type Key, MIN_KEY, newestFirst, timeOf } from '../model/key.ts';
import type { Slice } from '../model/slice.ts';
import type { Interval } from '../platform/redis/failovers.ts';
import { RecentPosts } from './recent-posts.ts';

/** A point in the sequence of deliveries that this process has learned of. Holding one keeps the later ones in reach. */
export interface Moment {
  next?: { authorId: string; key: Key; moment: Moment };
}

/** The posts that fan-out has not put in timelines: those still being delivered, and those of pulled authors. */
export class Unpushed {
  /** Some undelivered posts are not here, so pages may lack them and no inbox may be built. */
  isIncomplete = false;
  /** Take this when asking for an inbox. Whatever is delivered after it, the answer may lack. */
  now: Moment = {};
  readonly recentPosts = new RecentPosts();
  private readonly undelivered = new Map<string, Key[]>();
  private count = 0;

  constructor(
    /** Of bulk loads. Tiers built in another are void. */
    readonly generation: number,
    /** For each author with posts that were left to pull, the time of the newest. */
    private readonly pullMarks: Map<string, number>,
    private readonly cap: number,
    private readonly failovers: readonly Interval[] = [],
  ) {}

  /** Whether an inbox may have lacked pushes at `timeMs`, because processes used different Redis primaries. */
  isDuringFailover(timeMs: number): boolean {
    return this.failovers.some(({ startMs, endMs }) => startMs <= timeMs && timeMs <= endMs);
  }

  add(authorId: string, key: Key): void {
    const keys = this.undelivered.get(authorId) ?? [];
    if (keys.includes(key)) return;
    if (this.count >= this.cap) {
      this.isIncomplete = true;
      return;
    }
    const place = keys.findIndex((other) => other < key);
    // A new array, as reads in progress hold the old one.
    this.undelivered.set(authorId, keys.toSpliced(place < 0 ? keys.length : place, 0, key));
    this.count++;
  }

  /** For an author who has none here yet, in one sort. */
  addAll(authorId: string, keys: Key[]): void {
    const sorted = [...new Set(keys)].sort(newestFirst);
    this.undelivered.set(authorId, sorted);
    this.count += sorted.length;
  }

  markDelivered(authorId: string, key: Key): void {
    const keys = this.undelivered.get(authorId);
    const place = keys?.lastIndexOf(key) ?? -1;
    if (!keys || place < 0) return;
    if (keys.length === 1) this.undelivered.delete(authorId);
    else this.undelivered.set(authorId, keys.toSpliced(place, 1));
    this.count--;
    const moment: Moment = {};
    this.now.next = { authorId, key, moment };
    this.now = moment;
  }

  raisePullMark(authorId: string, key: Key): void {
    this.pullMarks.set(authorId, Math.max(timeOf(key), this.pullMarks.get(authorId) ?? 0));
  }

  all(): [authorId: string, keys: Key[]][] {
    return [...this.undelivered];
  }

  /** The reader's posts that were undelivered at any time since `moment`. */
  undeliveredSince(moment: Moment, reader: ViewerContext): Slice[] {
    const slices = reader.filterByAuthor(this.undelivered).map(([, keys]) => ({ keys, floor: MIN_KEY }));
    const delivered = new Set<Key>();
    for (let link = moment.next; link; link = link.moment.next) {
      if (link.authorId === reader.id || reader.follows.has(link.authorId)) delivered.add(link.key);
    }
    if (delivered.size > 0) slices.push({ keys: [...delivered].sort(newestFirst), floor: MIN_KEY });
    return slices;
  }

  pulledAuthors(reader: ViewerContext): [authorId: string, markMs: number][] {
    return reader.filterByAuthor(this.pullMarks);
  }
}
