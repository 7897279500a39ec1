import { pick, type Random, sample } from '../../../data/random.ts';
import { PEAK, RECENT_POSTS } from '../../../load/arrivals.ts';
import { runAll, runAtRate } from '../../../load/drive.ts';
import { publish, readHome, setLike, waitForDelivery, warmReaders } from '../../../load/feed-calls.ts';
import { ShedRetrier } from '../../../load/shed-retrier.ts';
import { bulkLoad } from '../../../setup/bulk-load.ts';
import { checkLikeCount } from '../like/checks.ts';
import type { Site } from '../site.ts';

const CONCURRENCY = 8;

export interface Population {
  authorCount: number;
  followersPerAuthor: number;
  /** The users from whom each author's followers are drawn. */
  readerCount: number;
  likerCount: number;
}

export interface Author {
  id: string;
  followerIds: string[];
}

/** Posts and likes at the design's rates, among new accounts. Each like is new, and is of one of the latest posts. */
export class WriteTraffic {
  readonly readerIds: string[];
  readonly likerIds: string[];
  readonly authors: Author[];
  private readonly retrier = new ShedRetrier();
  private readonly posts: { id: string; author: Author; likerIds: Set<string> }[] = [];
  private postCount = 0;

  constructor(
    private readonly site: Site,
    private readonly random: Random,
    { authorCount, followersPerAuthor, readerCount, likerCount }: Population,
  ) {
    this.readerIds = site.idsOf('reader', readerCount);
    this.likerIds = site.idsOf('liker', likerCount);
    this.authors = site
      .idsOf('author', authorCount)
      .map((id) => ({ id, followerIds: sample(random, this.readerIds, followersPerAuthor) }));
  }

  /** Stores the follows, and reads each user's home timeline, which builds the inbox. Every author then posts once. */
  async setUp(): Promise<void> {
    const { grpc, newId } = this.site;
    const follows = this.authors.flatMap(({ id, followerIds }) =>
      followerIds.map((userId) => ({ userId, targetId: id })),
    );
    await bulkLoad(grpc, newId('load'), { follows, posts: [] });
    await warmReaders(grpc, [...this.readerIds, ...this.likerIds]);
    await runAll(this.authors, CONCURRENCY, () => this.publishNext());
    await waitForDelivery(grpc);
  }

  /** Returns the number of posts. */
  async runPosts(durationMs: number): Promise<number> {
    return (await runAtRate(durationMs, PEAK.posts, () => this.publishNext())).length;
  }

  /** Returns the number of likes. */
  async runLikes(durationMs: number): Promise<number> {
    return (await runAtRate(durationMs, PEAK.likes, () => this.likeNext())).length;
  }

  /** Throws unless each recent post has its like count, and the latest is in a follower's first page. Drain first. */
  async checkWrites(): Promise<void> {
    const { grpc } = this.site;
    const recentPosts = this.posts.slice(-RECENT_POSTS);
    await runAll(recentPosts, CONCURRENCY, ({ id, likerIds }) => checkLikeCount(grpc, id, likerIds.size));
    for (const { id, author } of recentPosts.slice(-1))
      await this.checkHomeHasPost(author.followerIds[0] as string, id);
  }

  async checkHomeHasPost(userId: string, postId: string): Promise<void> {
    const { items } = await readHome(this.site.grpc, userId);
    if (!items.some(({ post }) => post?.id === postId)) throw new Error(`the first page of ${userId} lacks ${postId}`);
  }

  private async publishNext(): Promise<void> {
    const author = this.authors[this.postCount++ % this.authors.length] as Author;
    const id = this.site.newId('post');
    await this.retrier.send(() => publish(this.site.grpc, author.id, id));
    this.posts.push({ id, author, likerIds: new Set() });
  }

  private likeNext(): Promise<void> {
    const post = pick(this.random, this.posts.slice(-RECENT_POSTS));
    const likerId = pick(this.random, this.likerIds);
    if (post.likerIds.has(likerId)) return this.likeNext();
    post.likerIds.add(likerId);
    return this.retrier.send(() => setLike(this.site.grpc, likerId, post.id));
  }
}
