import { PAGE_SIZE } from '../sizes.ts';
import type { Dataset, PlannedPost } from './dataset.ts';
import type { Account } from './graph.ts';
import { createNaiveFeed } from './naive-feed.ts';
import { normal, pick, type Random, weighted } from './random.ts';

/** The share of draws in which a reader likes a post of their own first page. */
const FIRST_PAGE_SHARE = 1 / 3;
/** Of the log-normal factors in how much a reader likes, and how much a post is liked. */
const SIGMA = 1.2;
const MAX_DRAWS_A_LIKE = 20;

/** User ids by post id. */
export type Likers = ReadonlyMap<string, ReadonlySet<string>>;

/** Distinct likes, heavy-tailed both by post and by user. */
export function planLikes({ posts, readers }: Dataset, count: number, random: Random): Likers {
  const skew = (): number => Math.exp(SIGMA * normal(random));
  const drawReader = weighted(readers, skew);
  const drawPost = weighted(posts, ({ author }) => author.followers.length * skew());
  // In the planned order, as the times of live posts differ between runs that share a namespace.
  const feedOf = createNaiveFeed(posts.map((post, index) => ({ ...post, timeMs: index })));
  const firstPages = new Map(readers.map((reader) => [reader, feedOf(reader).slice(0, PAGE_SIZE)]));
  const drawLike = (): [Account, PlannedPost] => {
    if (random() < FIRST_PAGE_SHARE) {
      const reader = drawReader(random);
      return [reader, pick(random, firstPages.get(reader) as PlannedPost[])];
    }
    const post = drawPost(random);
    return [pick(random, post.author.followers), post];
  };

  const likers = new Map<string, Set<string>>();
  for (let planned = 0, draws = 0; planned < count; draws++) {
    if (draws > count * MAX_DRAWS_A_LIKE) throw new Error(`the graph has no room for ${count} likes; lower --scale`);
    const [user, post] = drawLike();
    const userIds = likers.get(post.id) ?? new Set();
    if (!userIds.has(user.id)) planned++;
    likers.set(post.id, userIds.add(user.id));
  }
  return likers;
}
