import type { Sizes } from '../sizes.ts';
import { type Account, type Graph, sourcesOf } from './graph.ts';
import { createRandom, type Random, sample, weighted } from './random.ts';

const HISTORY_MS = 3 * 86_400_000;
const MIN_POSTS_A_READER = 40;
/** Authors post in proportion to a power of their followers: the first that leaves enough readers a full feed. */
const ACTIVITY_EXPONENTS = [0.5, 0.75, 1];

export interface PlannedPost {
  id: string;
  author: Account;
  /** The server's own time replaces this once the post is published live. */
  timeMs: number;
}

export interface Dataset {
  graph: Graph;
  /** Oldest first, at distinct times. */
  posts: PlannedPost[];
  /** In random order, each with well over a page of posts. */
  readers: Account[];
  /** The authors above the pull threshold. */
  pulled: Set<Account>;
  drawAuthor(random: Random): Account;
}

export function planDataset(graph: Graph, sizes: Sizes, seed: number): Dataset {
  const pulled = new Set(graph.accounts.filter(({ followers }) => followers.length > sizes.pullThreshold));
  let dataset: Dataset | undefined;
  for (const exponent of ACTIVITY_EXPONENTS) {
    const drawAuthor = weighted(graph.accounts, ({ followers }) => followers.length ** exponent);
    const posts = planPosts(sizes.posts, drawAuthor, createRandom(seed, 'posts'));
    const readers = sample(createRandom(seed, 'readers'), withFullFeeds(graph, posts), sizes.readers);
    dataset = { graph, posts, readers, pulled, drawAuthor };
    if (readers.length === sizes.readers) break;
  }
  if (!dataset?.readers.length) throw new Error(`no account has ${MIN_POSTS_A_READER} posts to read; raise --scale`);
  return dataset;
}

function planPosts(count: number, drawAuthor: Dataset['drawAuthor'], random: Random): PlannedPost[] {
  const stepMs = Math.floor(HISTORY_MS / count);
  const startMs = Date.now() - HISTORY_MS;
  return Array.from({ length: count }, (_, index) => ({
    id: `post-${String(index).padStart(7, '0')}`,
    author: drawAuthor(random),
    timeMs: startMs + Math.floor((index + random()) * stepMs),
  }));
}

function withFullFeeds(graph: Graph, posts: PlannedPost[]): Account[] {
  const byAuthor = Map.groupBy(posts, ({ author }) => author);
  const feedLength = (reader: Account): number =>
    sourcesOf(reader).reduce((sum, author) => sum + (byAuthor.get(author)?.length ?? 0), 0);
  return graph.accounts.filter((account) => feedLength(account) >= MIN_POSTS_A_READER);
}
