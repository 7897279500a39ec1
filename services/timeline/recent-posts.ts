import type { AuthorSet } from '../hydration/accounts.ts';
import { firstKeyAt, higherKey, isNews, type Key, newestFirst, timeOf } from '../model/key.ts';
import { mergeSlices, type Range, type Slice } from '../model/slice.ts';
import { MAX_CLOCK_SKEW_MS } from '../platform/stamp.ts';

/** Above the overlap of polls, whose keys are all that `read` is asked for. */
const RETENTION_MS = 90_000;
const MAX_KEYS = 50_000;

/** The keys of the posts that the change log has announced lately. Deleted ones are not removed. */
export class RecentPosts {
  /** Every acknowledged live post with a key of at least this one is here. */
  private floor = firstKeyAt(Date.now() + MAX_CLOCK_SKEW_MS);
  /** Both are in order of arrival. */
  private readonly authorsByKey = new Map<Key, string>();
  private readonly keysByAuthor = new Map<string, Set<Key>>();

  add(authorId: string, key: Key): void {
    if (!isNews(key) || key < this.floor) return;
    this.authorsByKey.set(key, authorId);
    this.keysByAuthor.getOrInsertComputed(authorId, () => new Set()).add(key);
    for (const [oldestKey, oldestAuthorId] of this.authorsByKey) {
      if (this.authorsByKey.size <= MAX_KEYS && Date.now() - timeOf(oldestKey) < RETENTION_MS) break;
      this.floor = higherKey(this.floor, firstKeyAt(timeOf(oldestKey) + 1));
      this.authorsByKey.delete(oldestKey);
      const keys = this.keysByAuthor.get(oldestAuthorId) as Set<Key>;
      if (keys.delete(oldestKey) && keys.size === 0) this.keysByAuthor.delete(oldestAuthorId);
    }
  }

  /** Returns undefined if this process has not followed the log for all of `range`. */
  read(authorSet: AuthorSet, range: Range): Slice | undefined {
    if (range.floor < this.floor) return undefined;
    const keys = authorSet.filterByAuthor(this.keysByAuthor).flatMap(([, authorKeys]) => [...authorKeys]);
    return mergeSlices([{ keys: keys.sort(newestFirst), floor: range.floor }], range);
  }
}
