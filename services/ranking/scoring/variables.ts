import { fromBinary } from '@bufbuild/protobuf';
import { CandidateSource, type Counts, PostSchema } from '../../../gen/feedmesh/v1/post_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import type { PostView } from '../../hydration/post-view.ts';
import type { Key } from '../../model/key.ts';
import { HOUR_MS } from '../../model/time.ts';
import type { ReaderSignals } from '../engagements/signals.ts';
import type { Candidate, Postings } from './candidates.ts';

/** What is known of one reader at one moment. */
export interface Facts {
  nowMs: number;
  viewer: ViewerContext;
  signals: ReaderSignals;
  trending: ReadonlyMap<Key, number>;
  postings: Postings;
}

export interface Variable {
  name: string;
  /** In CEL. */
  type: string;
  read(candidate: Candidate, facts: Facts): unknown;
}

const NO_CUSTOM = customNumbers({});
const customs = new WeakMap<PostView, Map<string, number>>();
const SOURCE_NAMES = Object.keys(CandidateSource)
  .filter((name) => Number.isNaN(Number(name)))
  .map((name) => name.toLowerCase());

const ofType = (type: string, readers: Record<string, Variable['read']>): Variable[] =>
  Object.entries(readers).map(([name, read]) => ({ name, type, read }));

/** The two counts are updated separately, so the excluded part may briefly exceed the total. */
function createCountReader(name: Exclude<keyof Counts, `$${string}`>): Variable['read'] {
  return ({ post, excludedCounts }) => Math.max(0, post.countNumbers[name] - excludedCounts[name]);
}

/** What a formula can read. The names are public. */
export const VARIABLES: readonly Variable[] = [
  ...ofType('double', {
    age_hours: ({ post }, { nowMs }) => Math.max(0, nowMs - post.sortTimeMs) / HOUR_MS,
    likes: createCountReader('likes'),
    comments: createCountReader('comments'),
    reposts: createCountReader('reposts'),
    bookmarks: createCountReader('bookmarks'),
    views: createCountReader('views'),
    completions: createCountReader('completions'),
    heat: ({ key }, { trending }) => trending.get(key) ?? 0,
    affinity: ({ post }, { signals }) => signals.affinity.get(post.authorId) ?? 0,
    engaged_followees: ({ key }, { signals }) => signals.engaged.get(key) ?? 0,
    author_posts: ({ post }, { postings }) => postings.get(post.authorId)?.length ?? 0,
    recommendation: ({ recommendation }) => recommendation,
  }),
  ...ofType('bool', {
    followed: ({ post }, { viewer }) => viewer.follows.has(post.authorId),
    has_media: ({ post }) => post.hasMedia,
  }),
  ...ofType('string', { source: ({ source }) => SOURCE_NAMES[source], kind: ({ post }) => post.kind }),
  ...ofType('map<string, double>', { custom: ({ post }) => customs.getOrInsertComputed(post, decodeCustomNumbers) }),
];

/** At least those that the formula reads. */
export function variablesIn(source: string): Variable[] {
  const words = new Set(source.match(/\w+/g));
  return VARIABLES.filter(({ name }) => words.has(name));
}

function decodeCustomNumbers(post: PostView): Map<string, number> {
  const { custom } = fromBinary(PostSchema, Buffer.from(post.encodedPost, 'latin1'));
  return custom ? customNumbers(custom) : NO_CUSTOM;
}

/** Most posts lack most fields, so a formula reads one that is missing, or is no number, as 0. */
export function customNumbers(custom: Record<string, unknown>): Map<string, number> {
  const numbers = new Map(
    Object.entries(custom).filter((entry): entry is [string, number] => typeof entry[1] === 'number'),
  );
  // Not a subclass, which the library would not take for a map.
  numbers.get = (name) => Map.prototype.get.call(numbers, name) ?? 0;
  return numbers;
}
