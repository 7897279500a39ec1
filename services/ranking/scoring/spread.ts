import { AUTHOR_GAP } from '../../model/ranking.ts';

/**
 * Takes up to `count` items in their order, but lets one wait while its author is among the last few. Where only such
 * authors are left, the gap narrows. `recentAuthors` are those before the first item, and it is added to.
 */
export function spread<Item>(
  items: readonly Item[],
  count: number,
  authorOf: (item: Item) => string,
  recentAuthors: string[],
): Item[] {
  const waiting = [...items];
  const taken: Item[] = [];
  // Fewer items never allow a wider gap, so a gap that failed is not tried again.
  let gap = AUTHOR_GAP;
  while (taken.length < count && waiting.length > 0) {
    const tooRecent = gap > 0 ? recentAuthors.slice(-gap) : [];
    const place = waiting.findIndex((item) => !tooRecent.includes(authorOf(item)));
    if (place < 0) {
      gap--;
      continue;
    }
    const item = waiting.splice(place, 1)[0] as Item;
    taken.push(item);
    recentAuthors.push(authorOf(item));
  }
  return taken;
}
