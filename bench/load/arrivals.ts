import type { Account } from '../data/graph.ts';
import { pick, type Random, weighted } from '../data/random.ts';
import type { Bench } from '../setup/bench.ts';
import type { Client } from './client.ts';
import { runAtRate } from './drive.ts';
import { publish, setLike } from './feed-calls.ts';
import { ShedRetrier } from './shed-retrier.ts';

/** The planned peak, in a second. */
export const PEAK = { pages: 8700, posts: 21, likes: 104 };
export const WRITES = `amid ${PEAK.posts} posts and ${PEAK.likes} likes a second`;
/** Likes go to this many of the latest posts, which are still on first pages. */
export const RECENT_POSTS = 500;
/** Left to chance, a whole round could pass without a post by a pulled author. */
const PULLED_POST_INTERVAL = 50;

interface RecentPost {
  id: string;
  /** The readers who follow its author. Never empty. */
  audience: Account[];
}

interface Watcher {
  onPost(postId: string, author: Account): void;
  /** `call` is the Like, just sent. */
  onLike(reader: Account, postId: string, call: Promise<void>): Promise<void>;
}

/** The posts and likes that arrive while pages are read. Any two of these draw the same authors and likers. */
export class Arrivals {
  readonly retrier = new ShedRetrier();
  private readonly random: Random;
  private readonly likeRandom: Random;
  private readonly readers: Set<Account>;
  private posts = 0;
  private recent: RecentPost[] = [];

  /** `name` goes into the posts' ids, so each use of one namespace needs its own. */
  constructor(
    private readonly bench: Bench,
    private readonly client: Client,
    private readonly name: string,
    private readonly watcher?: Watcher,
  ) {
    this.likeRandom = bench.random('arriving likes');
    this.random = bench.random('arrivals');
    this.readers = new Set(bench.dataset.readers);
  }

  get latest(): RecentPost {
    return this.recent.at(-1) as RecentPost;
  }

  async publishFirstPosts(): Promise<void> {
    // Imported posts may be copied into inboxes; only a live one puts its author on the pull path.
    for (const author of this.bench.dataset.pulled) await this.publishAs(author);
    while (this.recent.length === 0) await this.publishNext();
  }

  /** Runs `read` while posts and likes arrive at the peak's rates, however few pages the machine manages. */
  async amidWrites<T>(durationMs: number, read: () => Promise<T>): Promise<T> {
    const [result] = await Promise.all([
      read(),
      runAtRate(durationMs, PEAK.posts, () => this.publishNext()),
      runAtRate(durationMs, PEAK.likes, () => this.likeNext()),
    ]);
    return result;
  }

  publishNext(): Promise<void> {
    const { pulled, drawAuthor } = this.bench.dataset;
    const isPulledTurn = pulled.size > 0 && this.posts % PULLED_POST_INTERVAL === 0;
    return this.publishAs(isPulledTurn ? pick(this.random, [...pulled]) : drawAuthor(this.random));
  }

  /** Each showing of a recent post is as likely to be liked. A few are drawn twice, and make repeats. */
  likeNext(): Promise<void> {
    const { id, audience } = weighted(this.recent, (post) => post.audience.length)(this.likeRandom);
    const reader = pick(this.likeRandom, audience);
    const call = this.retrier.send(() => setLike(this.client, reader.id, id));
    return this.watcher?.onLike(reader, id, call) ?? call;
  }

  private async publishAs(author: Account): Promise<void> {
    const id = `${this.bench.runId}-${this.name}-${this.posts++}`;
    this.watcher?.onPost(id, author);
    await this.retrier.send(() => publish(this.client, author.id, id));
    const audience = author.followers.filter((follower) => this.readers.has(follower));
    if (audience.length > 0) this.recent = [...this.recent, { id, audience }].slice(-RECENT_POSTS);
  }
}
