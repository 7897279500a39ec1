import { HOUR_MS } from '../../services/model/time.ts';
import type { Account } from '../data/graph.ts';
import { createNaiveFeed } from '../data/naive-feed.ts';
import { normal, weighted } from '../data/random.ts';
import { waitForBoard } from '../load/boards.ts';
import { range, runAll } from '../load/drive.ts';
import { postExists, publish, setLike } from '../load/feed-calls.ts';
import { progress } from '../report/progress.ts';
import { INBOX_CAP } from '../sizes.ts';
import type { Bench } from './bench.ts';
import { NO_WARMING } from './deployment.ts';

export const BOARD_SIZE = 1000;
const HOT_POSTS = 1500;
const HOT_AUTHORS = 500;
/** As many of a followee's engagements as a ranking looks at. */
const LIKES_A_FOLLOWEE = 5;
const WRITE_CONCURRENCY = 32;

/** Loads the dataset, and fills the live board. Returns the readers who have candidates from every source. */
export function loadHeat(bench: Bench): Promise<Account[]> {
  return bench.once(load);
}

async function load(bench: Bench): Promise<Account[]> {
  await bench.load();
  const readers = withLongFeeds(bench);
  // Heat fades, so a reused namespace keeps it only within the hour.
  const prefix = `hot-${Math.floor(Date.now() / HOUR_MS)}`;
  const lastId = `${prefix}-done`;
  const { grpc: client } = await bench.cluster();
  if (await postExists(client, lastId)) return readers;

  // By authors outside the graph, so that the dataset's feeds and counts stay as other scenarios expect them.
  const postIds = range(HOT_POSTS).map((index) => `${prefix}-${index}`);
  const likes = planLiveLikes(bench, readers, postIds);
  progress(`Publishing ${HOT_POSTS} posts, and sending ${likes.length} likes`);
  const { grpc } = await bench.cluster({ ...NO_WARMING, FEEDMESH_BOARD_REFRESH_MS: '2000' });
  await runAll(postIds.entries(), WRITE_CONCURRENCY, ([index, id]) => publish(grpc, `hot-${index % HOT_AUTHORS}`, id));
  await runAll(likes, WRITE_CONCURRENCY, ([userId, postId]) => setLike(grpc, userId, postId));
  await waitForBoard(grpc, BOARD_SIZE);
  await publish(grpc, 'hot-0', lastId);
  return readers;
}

/** The first readers who have a full inbox, and then those who come closest. */
function withLongFeeds({ dataset, sizes }: Bench): Account[] {
  const feedOf = createNaiveFeed(dataset.posts);
  return dataset.readers
    .map((reader) => ({ reader, entries: Math.min(INBOX_CAP, feedOf(reader).length) }))
    .sort((a, b) => b.entries - a.entries)
    .slice(0, sizes.rankedReaders)
    .map(({ reader }) => reader);
}

/** One like for every post, a few by each of the accounts that most readers follow, and one by each reader. */
function planLiveLikes(bench: Bench, readers: Account[], postIds: string[]): [userId: string, postId: string][] {
  const random = bench.random('heat');
  const drawPost = weighted(postIds, () => Math.exp(normal(random)));
  const follows = readers.flatMap(({ following }) => following);
  const followees = [...Map.groupBy(follows, ({ id }) => id)]
    .sort((a, b) => b[1].length - a[1].length)
    .slice(0, bench.sizes.engagedFollowees);
  const likers = [
    ...followees.flatMap(([id]) => range(LIKES_A_FOLLOWEE).map(() => id)),
    ...readers.map(({ id }) => id),
  ];
  return [
    ...postIds.map((postId): [string, string] => [`fan-of-${postId}`, postId]),
    ...likers.map((userId): [string, string] => [userId, drawPost(random)]),
  ];
}
