import { CandidateSource, type Counts } from '../../../gen/feedmesh/v1/post_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import { filterVisible, loadPosts } from '../../hydration/load-posts.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import { type PostView, ZERO_COUNTS } from '../../hydration/post-view.ts';
import { firstKeyAt, type Key, newestFirst } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { maySee, PROFILE } from '../../model/visibility.ts';
import { closestFollowees, type ReaderSignals } from '../engagements/signals.ts';

/** Of all candidates, the most that followees' engagements may bring, and the most that quiet followees may. */
const MINOR_SHARE = 0.2;
const FOLLOWEES_COUNTED = 500;
const POSTING_WINDOW_MS = 7 * DAY_MS;

export interface Candidate {
  /** Equal to the post's, but this copy is hashed already, and not a load from memory away. */
  key: Key;
  post: PostView;
  source: CandidateSource;
  /** From 1 for the recommender's first choice down towards 0, and 0 if it did not name the post. */
  recommendation: number;
  score: number;
  /** The part of the post's counts that its score must not use. */
  excludedCounts: Counts;
}

export function createCandidate(key: Key, post: PostView, source: CandidateSource, recommendation = 0): Candidate {
  return { key, post, source, recommendation, score: 0, excludedCounts: ZERO_COUNTS };
}

/** By key, the first source that brought it. */
export type Pool = Map<Key, CandidateSource>;

/** By author, their last week's entries that the reader may see, newest first. Only the head of an outbox is read, so a long list is cut. */
export type Postings = ReadonlyMap<string, readonly Key[]>;

export interface OwnSources {
  engaged: ReaderSignals['engaged'];
  trending: ReadonlyMap<Key, number>;
  postings: Postings;
}

/** Adds Ranking's own candidates until there are `size`. The boards fill whatever room the others leave. */
export function fillPool(pool: Pool, size: number, { engaged, trending, postings }: OwnSources): void {
  const add = (keys: Iterable<Key>, source: CandidateSource, most: number): void => {
    const full = Math.min(size, pool.size + most);
    for (const key of keys) {
      if (pool.size >= full) return;
      if (!pool.has(key)) pool.set(key, source);
    }
  };
  // A busy home timeline has long pushed out the one post of a followee who rarely has any.
  // Two keys, as the newest may only point to a post.
  const quietFirst = [...postings.values()].sort((a, b) => a.length - b.length).flatMap((keys) => keys.slice(0, 2));
  add(quietFirst, CandidateSource.HOME, size * MINOR_SHARE);
  const mostEngagedFirst = [...engaged].sort((a, b) => b[1] - a[1] || newestFirst(a[0], b[0])).map(([key]) => key);
  add(mostEngagedFirst, CandidateSource.ENGAGED, size * MINOR_SHARE);
  add(trending.keys(), CandidateSource.TRENDING, size);
}

/** Those of the pool that are wanted, and are posts that the viewer may see. */
export async function loadCandidates(
  loaders: Loaders,
  viewer: ViewerContext,
  pool: Pool,
  wants: (key: Key) => boolean,
): Promise<Candidate[]> {
  const candidates: Candidate[] = [];
  const [keys, brought] = [[...pool.keys()], [...pool.values()]];
  const posts = await loadPosts(loaders, keys);
  for (let index = 0; index < posts.length; index++) {
    const [key, post] = [keys[index] as Key, posts[index]];
    if (!post || post.pointsTo !== undefined || !wants(key) || !maySee(viewer, post.author, post)) continue;
    candidates.push(createCandidate(key, post, brought[index] as CandidateSource));
  }
  return candidates;
}

export function loadFolloweePostings(
  loaders: Loaders,
  viewer: ViewerContext,
  signals: ReaderSignals,
): Promise<Postings> {
  return loadPostings(loaders, viewer, closestFollowees(viewer, signals.affinity, FOLLOWEES_COUNTED));
}

export async function loadPostings(
  loaders: Loaders,
  viewer: ViewerContext,
  authorIds: readonly string[],
): Promise<Postings> {
  const floor = firstKeyAt(Date.now() - POSTING_WINDOW_MS);
  const heads = await loaders.heads.getMany(authorIds);
  const keys = heads.flatMap((head) => head.keys.filter((key) => key >= floor));
  const entries = (await loadPosts(loaders, keys)).filter((entry) => entry !== undefined);
  const targetKeys = entries.flatMap(({ pointsTo }) => pointsTo ?? []);
  const targets = (await loadPosts(loaders, targetKeys)).values();
  const visible = entries.filter((entry) => {
    const post = entry.pointsTo === undefined ? entry : targets.next().value;
    // A released post has two entries, and counts at its release.
    return !entry.releaseKey && filterVisible(viewer, post, false) && maySee(viewer, entry.author, PROFILE);
  });
  const byAuthor = Map.groupBy(visible, ({ authorId }) => authorId);
  return new Map(byAuthor.entries().map(([authorId, own]) => [authorId, own.map(({ key }) => key)]));
}
