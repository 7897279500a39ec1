import type { Sizes } from '../../sizes.ts';

export type WriteSizes = ReturnType<typeof writeSizesOf>;

/** Every bound on the write scenarios' load. A quick run is shorter, and so is one at a small scale. */
export function writeSizesOf({ scale, isShort }: Sizes) {
  const scaled = (full: number): number => Math.ceil(full * scale);
  return {
    /** Also the pull threshold, so this is the largest audience that is pushed. */
    pushedFollowers: scaled(100_000),
    celebrityFollowers: scaled(1_000_000),
    bigPosts: isShort ? 2 : 5,
    fullInboxes: scaled(isShort ? 5000 : 10_000),
    sustainedAuthors: scaled(isShort ? 150 : 300),
    authors: scaled(1000),
    spreadPosts: scaled(1000),
    viralLikers: scaled(isShort ? 5000 : 15_000),
    rounds: isShort ? 1 : 3,
    roundMs: isShort ? 500 : 3000,
    fixedRateMs: isShort ? 500 : 6000,
    quietLimitMs: isShort ? 0 : 3000,
    /** Each reader gets 2 deliveries a second, and so about 100 while posts are counted. */
    costPopulation: isShort
      ? { authorCount: 20, readerCount: 80, likerCount: 100 }
      : { authorCount: 200, readerCount: 400, likerCount: 2000 },
    idleMs: isShort ? 1000 : 10_000,
    /** Work that is deferred by up to this time runs at its steady rate once posts are counted. */
    postWarmUpMs: isShort ? 500 : 35_000,
    postPhaseMs: isShort ? 1500 : 45_000,
    likePhaseMs: isShort ? 1500 : 20_000,
    roundTripSampleCount: isShort ? 1 : 5,
    /** Against another commit. Each reader gets 50 deliveries in a round of `costRoundMs`. */
    comparisonPopulation: isShort
      ? { authorCount: 10, readerCount: 200, likerCount: 100 }
      : { authorCount: 100, readerCount: 1000, likerCount: 2000 },
    costRoundMs: isShort ? 1000 : 12_000,
    comparisonWarmUpRoundCount: isShort ? 1 : 2,
    comparisonRoundCount: isShort ? 1 : 5,
  };
}
