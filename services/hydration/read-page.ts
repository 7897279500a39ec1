import type { TimelineFilter } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { type FeedCursor, MAX_REMEMBERED } from '../model/feed-cursor.ts';
import { type FeedQuery, passesFilter } from '../model/feed-query.ts';
import { fillPage } from '../model/fill-page.ts';
import type { Key } from '../model/key.ts';
import type { Range, Slice } from '../model/slice.ts';
import type { ReadContext } from './hydrator.ts';
import { PageBuilder, type PageItem } from './page-builder.ts';
import { type FeedItem, loadVisibleReposts, type Scope, selectEntries } from './select-entries.ts';

export interface Feed extends Scope {
  /** The slice's floor must be below `range.before`, so that every read makes progress. */
  read(range: Range): Promise<Slice>;
  /** As `read`, for a range within the overlap of polls. It may also return keys that are in no page. Default: `read`. */
  readRecent?(range: Range): Promise<Slice>;
}

export interface Page {
  posts: PageItem[];
  nextToken: string;
  newerToken: string;
}

/** Finds keys, loads them in batches and filters them, until the page has `size` items or `MAX_PAGE_BYTES`. */
export async function readPage(
  feed: Feed,
  read: ReadContext,
  { tokens, cursor, size, idsOnly, filter }: FeedQuery,
): Promise<Page> {
  const page = new PageBuilder(read, {
    size,
    idsOnly,
    accepts: filter && ((post) => passesFilter(filter, post, false)),
  });
  const posts = page.items;
  const { floor } = cursor;
  if (cursor.awaitedReposts.size > 0) await addSkippedReposts(page, feed, read, cursor, filter);
  const { last } = await fillPage<Key, Key, PageItem>({
    size: page.isFull ? 0 : size - posts.length,
    after: cursor.before,
    async read(before, limit) {
      if (before <= floor) return { entries: [], end: undefined };
      // One more than is needed shows whether the page is the last.
      const slice = await feed.read({ before, floor, limit: limit + 1 });
      return { entries: slice.keys, end: slice.floor > floor ? slice.floor : undefined };
    },
    async select(keys) {
      const newKeys = cursor.isPoll ? keys.filter((key) => cursor.accepts(key)) : keys;
      let candidates = await selectEntries(read, feed, filter, newKeys);
      const selected = candidates.values();
      if (cursor.isPoll) candidates = keys.map((key) => (cursor.accepts(key) ? selected.next().value : undefined));
      const consumed = await page.add(candidates);
      for (let index = 0; index < consumed.length; index++) cursor.pass(keys[index] as Key);
      if (read.repeats || cursor.awaitedReposts.size > 0)
        trackRepeats(cursor, read, keys.slice(0, consumed.length), candidates);
      return consumed;
    },
  });
  /** Every key from here up has been consumed. */
  const position = last?.position ?? floor;

  for (let before = position, recent = cursor.unpassedFloor(before); recent; recent = cursor.unpassedFloor(before)) {
    const range = { before, floor: recent, limit: MAX_REMEMBERED };
    const slice = await (feed.readRecent?.(range) ?? feed.read(range));
    for (const key of slice.keys) cursor.pass(key);
    before = slice.floor;
  }
  // A token with awaited reposts, or after a page of only skipped ones, is encrypted and continues at `position`.
  const isAwaiting = cursor.awaitedReposts.size > 0;
  const lastItem = page.isFull && !isAwaiting ? posts.at(-1) : undefined;
  const lastKey = lastItem && (lastItem.repost?.key ?? lastItem.post.sortKey);
  const lastItemKey = lastKey && lastKey < cursor.before ? lastKey : undefined;
  const { next, newer } = cursor.tokensAfter(
    tokens,
    position > floor || isAwaiting ? position : undefined,
    lastItemKey,
  );
  return { posts, nextToken: next, newerToken: newer };
}

// A repost is left out if its post has an earlier one. If that is undone before the pagination reaches it, the post would
// be on no page. So the page token lists the awaited reposts, and a later repost replaces one that has gone.

/** Updates `cursor.awaitedReposts` for the entries with `keys`, which the page has passed. `selected` is aligned with them. */
function trackRepeats(
  cursor: FeedCursor,
  read: ReadContext,
  keys: readonly Key[],
  selected: readonly (FeedItem | undefined)[],
): void {
  for (const [index, key] of keys.entries()) {
    const repeat = read.repeats?.get(key);
    const post = repeat?.post ?? selected[index]?.post;
    if (post) cursor.awaitRepost(post.key, repeat?.earlierKey === post.sortKey ? undefined : repeat?.earlierKey, key);
  }
}

/** Adds each post whose awaited repost the pagination has passed without finding it, by its earliest remaining repost. */
async function addSkippedReposts(
  page: PageBuilder,
  scope: Scope,
  read: ReadContext,
  cursor: FeedCursor,
  filter: TimelineFilter | undefined,
): Promise<void> {
  const skipped = [...cursor.awaitedReposts].filter(([, [awaitedKey]]) => awaitedKey >= cursor.before);
  const replacements = await Promise.all(
    skipped.map(async ([postKey, [awaitedKey, skippedKey]]) => {
      const repostKeys = await loadVisibleReposts(read, scope, postKey);
      return repostKeys.findLast((key) => key > awaitedKey && key <= skippedKey) ?? awaitedKey;
    }),
  );
  const selected = await selectEntries(read, scope, filter, replacements);
  const consumedCount = (await page.add(selected)).length;
  for (const [index, [postKey, [, skippedKey]]] of skipped.slice(0, consumedCount).entries())
    cursor.awaitRepost(postKey, read.repeats?.get(replacements[index] as Key)?.earlierKey, skippedKey);
}
