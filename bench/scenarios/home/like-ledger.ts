import type { Item } from '../../../gen/feedmesh/v1/post_pb.ts';
import type { PlannedPost } from '../../data/dataset.ts';
import type { Likers } from '../../data/likes.ts';

/** The likes that one server was sent, and so what its replies may say. */
export class LikeLedger {
  /** By post and user, when the like was acknowledged: Infinity while it is in flight. */
  private readonly likes = new Map<string, Map<string, number>>();
  /** By post, the likes that its count may not reflect yet. */
  private readonly unsettled = new Map<string, number>();
  private readonly sampled = { items: 0, withLikes: 0, liked: 0 };

  constructor(posts: PlannedPost[], imported: Likers) {
    for (const { id } of posts) this.likes.set(id, new Map([...(imported.get(id) ?? [])].map((userId) => [userId, 0])));
  }

  addPost(postId: string): void {
    this.likes.set(postId, new Map());
  }

  /** `call` is the Like, just sent. */
  async record(userId: string, postId: string, call: Promise<void>): Promise<void> {
    const likers = this.likes.get(postId) as Map<string, number>;
    if (likers.has(userId)) return call;
    likers.set(userId, Infinity);
    this.unsettled.set(postId, (this.unsettled.get(postId) ?? 0) + 1);
    await call;
    likers.set(userId, performance.now());
  }

  /** From now on, counts must include every like so far. */
  settle(): void {
    this.unsettled.clear();
  }

  /** Throws unless each count is right but for unsettled likes, and each `liked` but for one that raced the read. */
  check(readerId: string, items: Item[], sentAt: number): void {
    for (const { post, counts, viewer } of items) {
      const fail = (fault: string): Error => new Error(`in the feed of ${readerId}, post ${post?.id} ${fault}`);
      if (!post || !counts || !viewer) throw fail('lacks its counts or viewer state');
      const likers = this.likes.get(post.id);
      // A reused namespace has the posts of earlier runs.
      if (!likers) continue;
      if (Math.abs(counts.likes - likers.size) > (this.unsettled.get(post.id) ?? 0)) {
        throw fail(`has ${counts.likes} likes instead of ${likers.size}`);
      }
      const likedAt = likers.get(readerId);
      if (viewer.liked && likedAt === undefined) throw fail('is liked, though they never liked it');
      if (!viewer.liked && likedAt !== undefined && likedAt < sentAt) throw fail('is not liked, though they liked it');
      this.sampled.items++;
      if (counts.likes > 0) this.sampled.withLikes++;
      if (viewer.liked) this.sampled.liked++;
    }
  }

  /** Of the items checked. None would mean that the checks could not have failed. */
  percentOf(kind: 'withLikes' | 'liked'): number {
    if (this.sampled[kind] === 0) throw new Error(`no sampled item was ${kind}`);
    return (100 * this.sampled[kind]) / this.sampled.items;
  }
}
