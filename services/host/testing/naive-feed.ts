import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { NaiveGraph, Pairs } from './naive-graph.ts';

/**
 * What the product must behave like: every post in one list, and a scan for each read.
 * It follows the protos, and shares no code with the product. A history is far shorter than the repost window.
 */
export class NaiveFeed {
  readonly graph = new NaiveGraph();
  /** Oldest first. `at` is the place in time, which moves once if the post began in review: at its release. */
  readonly posts = [];
  /** Oldest first. */
  readonly comments = [];
  /** Each from a user to a post. */
  readonly reactions = {
    likes: new Pairs(),
    bookmarks: new Pairs(),
    reposts: new Pairs(),
    views: new Pairs(),
    completions: new Pairs(),
  };
  /** The cases that decided an answer, to show that a history was not trivial. */
  readonly met = new Set<string>();

  /** Whether `cause` is a reason to hide `what`, which is then a case met. */
  hides(what: string, cause?: string) {
    if (cause) this.met.add(`${what} hidden`).add(`hidden by ${cause}`);
    return cause !== undefined;
  }

  /** Why the viewer may not see the post, if so. `named` is the account whose timeline or post they asked for. */
  hidesPost(viewerId: string, post, named?: string) {
    if (post.deleted) return 'deletion';
    if (post.status === PostStatus.HIDDEN) return 'moderation';
    const cause = this.graph.hidesProfile(viewerId, post.authorId, named);
    if (cause || viewerId === post.authorId) return cause;
    if (post.status === PostStatus.IN_REVIEW) return 'review';
    if (post.visibility === Visibility.PRIVATE) return 'private visibility';
    if (post.visibility !== Visibility.FOLLOWERS) return undefined;
    return this.graph.getFollowerDenial(viewerId, post.authorId, 'followers-only visibility');
  }

  /** Whether a call that gives the post's id finds it. */
  finds(viewerId: string, post) {
    return !this.hidesPost(viewerId, post, post.authorId);
  }

  findsComment(viewerId: string, { deleted, post, userId }) {
    return !deleted && this.finds(viewerId, post) && !this.graph.hidesName(viewerId, userId, userId);
  }

  /** The entries of the accounts' posts and reposts, newest first. */
  timeline(viewerId: string, accounts: string[], filter, named?: string) {
    const own = this.posts.filter((post) => accounts.includes(post.authorId));
    const reposts = this.reactions.reposts.rows.filter(({ from }) => accounts.includes(from) && !filter.excludeReposts);
    const shown = [
      ...own.map((post) => ({ post, at: post.at, repostedBy: '' })),
      ...reposts.map(({ from, to, at }) => ({ post: to, at, repostedBy: from })),
    ]
      .filter(({ post }) => !filter.mediaOnly || post.media.length > 0)
      .filter(({ post }) => !filter.kinds || filter.kinds.includes(post.kind))
      .filter(
        ({ repostedBy }) =>
          !repostedBy || !this.hides('reposter', this.graph.hidesProfile(viewerId, repostedBy, named)),
      )
      .filter(
        ({ post, repostedBy }) =>
          !this.hides(repostedBy ? 'reposted post' : 'post', this.hidesPost(viewerId, post, named)),
      )
      .sort((a, b) => b.at - a.at);
    return shown.filter((entry) => {
      if (entry.at > (filter.startAt ?? Infinity)) return false;
      const earliest = shown.findLast(({ post }) => post === entry.post);
      if (earliest !== entry)
        this.met.add(`repost left out for ${earliest.repostedBy ? 'an earlier one' : 'its post'}`);
      else if (entry.repostedBy) this.met.add('repost shown');
      return earliest === entry;
    });
  }

  /** The post as the viewer gets it. */
  item(viewerId: string, post) {
    const { quoted } = post;
    const showsQuote = quoted && !this.hides('quote', this.hidesPost(viewerId, quoted));
    if (showsQuote) this.met.add('quote shown');
    return { ...this.bareItem(viewerId, post), quoted: showsQuote ? this.bareItem(viewerId, quoted) : undefined };
  }

  commentsOn(post) {
    return this.comments.filter((comment) => comment.post === post && !comment.deleted).reverse();
  }

  erase(userId: string) {
    this.graph.erase(userId);
    for (const pairs of Object.values(this.reactions)) pairs.removeAllOf(userId);
    for (const comment of this.comments) if (comment.userId === userId) comment.deleted = true;
  }

  private bareItem(viewerId: string, post) {
    const { id, authorId, kind, text, media, visibility, status, edited, quoted } = post;
    const { likes, bookmarks, reposts } = this.reactions;
    const counts = Object.entries(this.reactions).map(([name, pairs]) => [name, pairs.sourcesOf(post).length]);
    return {
      post: { id, authorId, kind, text, media, visibility, status, edited, quotedPostId: quoted?.id ?? '' },
      viewer: {
        following: this.graph.follows.has(viewerId, authorId),
        liked: likes.has(viewerId, post),
        bookmarked: bookmarks.has(viewerId, post),
        reposted: reposts.has(viewerId, post),
      },
      counts: { ...Object.fromEntries(counts), comments: this.commentsOn(post).length },
    };
  }
}
