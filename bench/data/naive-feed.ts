import type { PlannedPost } from './dataset.ts';
import { type Account, sourcesOf } from './graph.ts';

/** A reader's own posts and those of everyone they follow, newest first. */
export function createNaiveFeed(posts: PlannedPost[]): (reader: Account) => PlannedPost[] {
  const byAuthor = Map.groupBy(posts, ({ author }) => author);
  return (reader) =>
    sourcesOf(reader)
      .flatMap((author) => byAuthor.get(author) ?? [])
      .sort((a, b) => b.timeMs - a.timeMs);
}
