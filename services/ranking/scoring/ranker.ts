import { CandidateSource, type Counts } from '../../../gen/feedmesh/v1/post_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import type { Loader } from '../../hydration/define-loader.ts';
import { loadViewer } from '../../hydration/hydrator.ts';
import { filterVisible, loadCounts, loadPosts } from '../../hydration/load-posts.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import type { PostView } from '../../hydration/post-view.ts';
import type { ScoreInit } from '../../hydration/present.ts';
import { invalidField } from '../../model/fields.ts';
import { type Key, newestFirst } from '../../model/key.ts';
import { checkNotErased } from '../../model/visibility.ts';
import type { Background } from '../../platform/background.ts';
import type { Shelf } from '../boards/shelf.ts';
import type { Signals } from '../engagements/signals.ts';
import {
  type Candidate,
  createCandidate,
  fillPool,
  loadCandidates,
  loadFolloweePostings,
  loadPostings,
  type Postings,
} from './candidates.ts';
import type { Profile, Profiles } from './profiles.ts';
import type { Recommender } from './recommender.ts';
import { Scorer } from './scorer.ts';
import { spread } from './spread.ts';

const NO_POSTINGS: Postings = new Map();

export interface RankQuery {
  userId: string;
  profile: string;
  given: readonly Key[];
  givenSource: CandidateSource;
  onlyGiven: boolean;
  limit: number;
  /** False for what the walk has shown. */
  wants(key: Key): boolean;
  preceding: readonly Key[];
}

export interface Ranking {
  candidates: Candidate[];
  hasMore: boolean;
  isPersonal: boolean;
  degraded: boolean;
  /** One for each candidate. */
  explain(): ScoreInit[];
}

interface RankerOptions {
  profiles: Profiles;
  signals: Signals;
  shelf: Shelf;
  /** By post key, the part of its counts that comes from its author or from accounts that are not active. */
  excludedCounts: Loader<Counts>;
  recommender: Recommender | undefined;
  background: Background;
  maxCandidates: number;
}

/** Gathers candidates, filters them for the reader, scores them and spreads their authors. It writes nothing. */
export class Ranker {
  constructor(private readonly options: RankerOptions) {}

  async rank(loaders: Loaders, query: RankQuery): Promise<Ranking> {
    const { shelf, recommender, background, maxCandidates } = this.options;
    const profile = this.profileNamed(query.profile || 'default');
    const viewer = await loadViewer(loaders, query.userId);
    checkNotErased(viewer, 'user_id');
    const [signals, { trending }] = await Promise.all([this.options.signals.of(loaders, viewer), shelf.newest()]);

    const pool = new Map(query.given.map((key) => [key, query.givenSource]));
    if (!query.onlyGiven) {
      const postings = profile.usesAuthorPosts ? await loadFolloweePostings(loaders, viewer, signals) : NO_POSTINGS;
      fillPool(pool, maxCandidates, { engaged: signals.engaged, trending, postings });
    }
    const candidates = await loadCandidates(loaders, viewer, pool, query.wants);
    const [recommended, preceding] = await Promise.all([
      recommender ? recommender.ask(loaders, viewer.id, profile.name, candidates) : [],
      loadPosts(loaders, query.preceding),
      this.loadCounts(loaders, candidates),
    ]);
    const added = addRecommended(candidates, recommended ?? [], viewer, query);
    if (added.length > 0) await this.loadCounts(loaders, added);

    const postings = profile.usesAuthorPosts
      ? await loadPostings(loaders, viewer, followedAuthors(candidates, viewer))
      : NO_POSTINGS;
    const scorer = new Scorer(profile, { nowMs: Date.now(), viewer, signals, trending, postings }, (error) =>
      background.warn(`evaluating the ${profile.name} profile`, error),
    );
    scorer.score(candidates);
    const ordered = order(candidates, signals.seen, preceding, query.limit);
    return {
      candidates: ordered,
      hasMore: candidates.length > query.limit,
      isPersonal:
        signals.affinity.size > 0 ||
        candidates.some(({ source, recommendation }) => source !== CandidateSource.TRENDING || recommendation > 0),
      degraded: !recommended,
      explain: () => scorer.explain(ordered),
    };
  }

  private profileNamed(name: string): Profile {
    const profile = this.options.profiles.get(name);
    if (!profile) throw invalidField('profile', `must be one of ${[...this.options.profiles.keys()].join(', ')}`);
    return profile;
  }

  private async loadCounts(loaders: Loaders, candidates: readonly Candidate[]): Promise<void> {
    const [counts] = await Promise.all([
      this.options.excludedCounts.getMany(candidates.map(({ key }) => key)),
      loadCounts(
        loaders,
        candidates.map(({ post }) => post),
      ),
    ]);
    for (let index = 0; index < counts.length; index++)
      (candidates[index] as Candidate).excludedCounts = counts[index] as Counts;
  }
}

/** Returns those that were no candidates before. */
function addRecommended(
  candidates: Candidate[],
  named: (PostView | undefined)[],
  viewer: ViewerContext,
  query: RankQuery,
): Candidate[] {
  const posts = named.flatMap((post) => filterVisible(viewer, post, false) ?? []).filter(({ key }) => query.wants(key));
  if (posts.length === 0) return [];
  const known = new Map(candidates.map((candidate) => [candidate.key, candidate]));
  const added: Candidate[] = [];
  for (const [place, post] of posts.entries()) {
    const recommendation = 1 - place / posts.length;
    const candidate = known.get(post.key);
    if (candidate) candidate.recommendation = recommendation;
    else if (!query.onlyGiven) added.push(createCandidate(post.key, post, CandidateSource.RECOMMENDER, recommendation));
  }
  candidates.push(...added);
  return added;
}

function followedAuthors(candidates: readonly Candidate[], viewer: ViewerContext): string[] {
  return [...new Set(candidates.map(({ post }) => post.authorId))].filter((authorId) => viewer.follows.has(authorId));
}

function order(
  candidates: Candidate[],
  seen: ReadonlySet<Key>,
  preceding: (PostView | undefined)[],
  limit: number,
): Candidate[] {
  candidates.sort((a, b) => b.score - a.score || newestFirst(a.post.sortKey, b.post.sortKey));
  const recentAuthors = preceding.map((post) => post?.authorId ?? '');
  const take = (isSeen: boolean, count: number): Candidate[] => {
    const some = candidates.filter(({ key }) => (seen.size > 0 && seen.has(key)) === isSeen);
    return spread(some, count, ({ post }) => post.authorId, recentAuthors);
  };
  const unseen = take(false, limit);
  return unseen.length === limit ? unseen : [...unseen, ...take(true, limit - unseen.length)];
}
