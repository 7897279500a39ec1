import { POPULARITY_EXPONENT } from './data/generate-graph.ts';
import type { Options } from './options.ts';

export const PAGE_SIZE = 20;
export const INBOX_CAP = 300;
export const INBOX_TTL_MS = 7 * 86_400_000;
const PULL_THRESHOLD = 2000;

export type Sizes = ReturnType<typeof sizesOf>;

/** Every bound on the load. `scale` shrinks the data, and `quick` the time spent measuring. */
export function sizesOf({ scale, quick, graph }: Options) {
  const scaled = (full: number): number => Math.ceil(full * scale);
  // A quick run, or one at a tiny scale, is for seeing that the scenarios work.
  const isBrief = quick || scale < 0.1;
  // The write scenarios and `wide` are cut short sooner.
  const isShort = quick || scale < 0.5;
  return {
    scale,
    isShort,
    generatedAccounts: scaled(76_000),
    // A generated graph keeps about as many authors above the threshold at any scale.
    pullThreshold: graph ? PULL_THRESHOLD : Math.round(PULL_THRESHOLD * scale ** POPULARITY_EXPONENT),
    posts: scaled(100_000),
    livePosts: scaled(3000),
    readers: scaled(20_000),
    likes: scaled(150_000),
    walks: scaled(1000),
    spreadPosts: scaled(2000),
    rankedReaders: scaled(1000),
    engagedFollowees: scaled(2500),
    streams: scaled(5000),
    fewReaders: scaled(200),
    backlogPosts: scaled(20_000),
    warmIntervalMs: isBrief ? 1000 : 10_000,
    rounds: quick ? 3 : 5,
    roundMs: isBrief ? 500 : 10_000,
    shortRoundMs: isBrief ? 500 : 4000,
    homeRounds: isBrief ? 1 : 3,
    homeRoundMs: isBrief ? 500 : 5000,
    /** Against another commit. A difference of 5% needs many pairs of rounds, each pair close together in time. */
    comparisonRounds: isBrief ? 2 : 30,
    comparisonRoundMs: isBrief ? 500 : 1000,
    soakPeriods: isBrief ? 6 : 15,
    soakPeriodMs: isBrief ? 500 : 60_000,
    /** The share of their full samples and histories that `heavy`, `cold` and `deep` take. */
    cornerShare: isBrief ? 0.1 : 1,
    wideRows: isShort ? 25 : 50,
    wideWarmUps: isShort ? 1 : 3,
    wideCalls: isShort ? 2 : 15,
    /** Between rounds, where a compaction could outlast them all. */
    settleLimitMs: isBrief ? 250 : 4000,
  };
}
