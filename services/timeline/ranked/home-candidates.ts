import { type FeedItem, selectEntries } from '../../hydration/select-entries.ts';
import { fillPage } from '../../model/fill-page.ts';
import { firstKeyAt, type Key, MAX_KEY, MIN_KEY, timeOf } from '../../model/key.ts';
import type { OpenFeed } from '../home-feeds.ts';

/** Once there are this many, more are not worth a read of the tiers below the inbox. */
const ENOUGH = 100;
const READ_BUDGET = 10;

export interface HomeCandidates {
  /** By post, newest entry first. */
  shown: Map<Key, FeedItem>;
  /** Reading from here again gives the same entries, whatever is published meanwhile. */
  before: Key;
}

/** Up to `limit` of the home timeline's newest posts below `before`. */
export async function readHomeCandidates(
  { feed, read }: OpenFeed,
  before: Key,
  limit: number,
): Promise<HomeCandidates> {
  const shown = new Map<Key, FeedItem>();
  let newestMs = Date.now();
  await fillPage<Key, Key, FeedItem>({
    size: Math.min(limit, ENOUGH),
    after: before,
    maxReadCount: READ_BUDGET,
    async read(position) {
      const { keys, floor } = await feed.read({ before: position, floor: MIN_KEY, limit, headsSuffice: true });
      // An author's clock may be ahead of this one.
      newestMs = Math.max(newestMs, timeOf(keys[0] ?? MIN_KEY));
      return { entries: keys, end: floor === MIN_KEY ? undefined : floor };
    },
    select: async (keys) =>
      (await selectEntries(read, feed, undefined, keys)).map((item) =>
        item && shown.size < limit && shown.getOrInsert(item.post.key, item) === item ? item : undefined,
      ),
  });
  return { shown, before: before === MAX_KEY ? firstKeyAt(newestMs + 1) : before };
}
