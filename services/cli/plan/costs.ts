/** A figure from a table of docs/performance.md. A test holds it to the `nth` number after the row's label. */
interface Measured {
  value: number;
  row: string;
  nth: number;
  measuredBy: string;
}

export const MEASURED = {
  pagesPerCpuSecond: {
    value: 1_238,
    row: '`home-wide`: pages a CPU-second',
    nth: 1,
    measuredBy:
      'npm run bench: home pages over gRPC when the readers outgrow the process, for the CPU of server and Redis',
  },
  gatewayPagesPerCpuSecond: {
    value: 2_215,
    row: 'A CPU-second',
    nth: 1,
    measuredBy: 'npm run bench: home pages as JSON amid writes, from one process with all roles',
  },
  rankedPagesPerSecond: {
    value: 163,
    row: 'Ranked first pages/s over 500 candidates, not counting degraded ones',
    nth: 2,
    measuredBy: 'npm run bench: ranked first pages amid writes, on 2 cores shared with the stores',
  },
  deliveriesPerSecond: {
    value: 23_403,
    row: '`sustained`: deliveries/s to inbox and persistent timeline',
    nth: 1,
    measuredBy: 'npm run bench: fan-out to warm followers, on 2 cores shared with the stores',
  },
  postsPerSecond: {
    value: 371,
    row: '`publish`: posts/s until delivered',
    nth: 1,
    measuredBy: 'npm run bench: CreatePost, on 2 cores shared with the stores',
  },
  likesPerSecond: {
    value: 533,
    row: '`like`: likes/s over 1,000 posts, until counted and notified',
    nth: 1,
    measuredBy: 'npm run bench: likes over 1,000 posts, on 2 cores shared with the stores',
  },
  inboxEntryBytes: {
    value: 20,
    row: 'Redis bytes an entry of a full inbox',
    nth: 1,
    measuredBy: "npm run bench: Redis's memory for full inboxes",
  },
} satisfies Record<string, Measured>;

// Column sizes, for ids as long as a UUID. Cassandra adds a write time to each row, and an expiry to one with a TTL.
const [ID, KEY, STAMP, INT, FLAG, ROW, TTL] = [36, 16, 8, 4, 1, 8, 8];
const OWN_EDGE = ID + STAMP + INT + ROW;
const LISTED_EDGE = ID + STAMP + ROW;

/** Bytes that no benchmark measures. Those of rows leave out compression, indexes and compaction. */
export const ESTIMATED = {
  itemBytes: { value: 147, basis: "the demo's first home page in Protobuf: 2,946 bytes for 20 short posts" },
  jsonItemExtraBytes: { value: 205, basis: 'the same page in JSON: 7,049 bytes' },
  timelineEntryBytes: { value: KEY + 2, basis: 'a key, and its share of a row of timeline_blocks with 50 keys' },
  postRowsBytes: {
    value: 4 * KEY + 4 * ID + 3 * ROW,
    basis: 'the columns of posts, post_ids and outboxes, less the content',
  },
  likeRowsBytes: { value: OWN_EDGE + 2 * LISTED_EDGE, basis: 'a row of own_reactions and two of post_reactions' },
  engagementRowBytes: { value: KEY + INT + STAMP + FLAG + ROW + TTL, basis: 'the columns of engagements' },
  cachedFollowBytes: {
    value: ID + 1 + STAMP + 6,
    basis: "an id, its length, its version and its hash slots in a viewer's record",
  },
  followRowsBytes: { value: OWN_EDGE + LISTED_EDGE, basis: 'a row of following and one of followers' },
} satisfies Record<string, { value: number; basis: string }>;
