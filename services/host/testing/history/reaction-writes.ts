import { PostStatus } from '../../../../gen/feedmesh/v1/post_pb.ts';
import type { History } from './history.ts';

const LIKE_READS = ['getPost', 'home', 'likers', 'likedPosts'];
const BOOKMARK_READS = ['getPost', 'bookmarks'];
const REPOST_READS = ['home', 'home', 'userTimeline', 'poll', 'getPost'];

/** Likes, bookmarks, reposts, views and comments. See `Write` for what each returns. */
export function reactionWrites(history: History) {
  const { model, graph, dice, users } = history;
  const { publish, interaction } = history.writer;
  const { likes, bookmarks, reposts, views, completions } = model.reactions;

  /** The user themselves looks, or else one of their followers. */
  const around = (user: string, post) => ({
    user: dice.chance(0.5) ? user : dice.prefer(users, (id) => graph.follows.has(id, user)),
    other: user,
    post,
  });

  const react =
    (call, reads, ...kinds) =>
    ({ user, post }) => ({
      seen: around(user, post),
      reads,
      async run() {
        const isRepostInReview =
          kinds.includes(reposts) && model.finds(user, post) && post.status === PostStatus.IN_REVIEW;
        const refusals = { ...graph.refusalsToAdd(user), INVALID_FIELD: isRepostInReview };
        if (!(await history.answerAbout(user, post, (postId) => call({ userId: user, postId }), refusals))) return;
        for (const pairs of kinds) pairs.add(user, post);
      },
    });

  const takeBack = (call, reads, pairs) => (scene) => {
    const [user, post] = history.existing(pairs, [scene.user, scene.post]);
    return {
      seen: around(user, post),
      reads,
      async run() {
        await call({ userId: user, postId: post.id });
        history.meet('reaction to an unseen post taken back', pairs.has(user, post) && !model.finds(user, post));
        pairs.remove(user, post);
      },
    };
  };

  const comment = (userId: string, post, parent?) => ({
    seen: around(userId, post),
    reads: ['comments'],
    async run() {
      const fields = { userId, text: history.fresh('comment'), parentId: parent?.id ?? '' };
      const created = await history.answerAbout(
        userId,
        post,
        (postId) => interaction.createComment({ ...fields, postId }),
        {
          ...graph.refusalsToAdd(userId),
          COMMENT_NOT_FOUND: parent && model.finds(userId, post) && !model.findsComment(userId, parent),
        },
      );
      if (created) model.comments.push({ ...fields, id: created.comment.id, post });
    },
  });
  const recentComment = () => dice.prefer(model.comments.slice(-8), ({ deleted, post }) => !deleted && !post.deleted);
  const repost = react(publish.repost, REPOST_READS, reposts);

  return {
    like: react(interaction.like, LIKE_READS, likes),
    unlike: takeBack(interaction.unlike, LIKE_READS, likes),
    bookmark: react(interaction.bookmark, BOOKMARK_READS, bookmarks),
    unbookmark: takeBack(interaction.unbookmark, BOOKMARK_READS, bookmarks),
    repost,
    repostToo: ({ user, post }) => repost({ user, post: dice.pick(reposts.rows.slice(-5))?.to ?? post }),
    undoRepost: takeBack(publish.undoRepost, REPOST_READS, reposts),
    view: react(interaction.recordView, ['getPost'], views),
    complete: react(
      (request) => interaction.recordView({ ...request, completed: true }),
      ['getPost'],
      views,
      completions,
    ),
    comment: ({ user, post }) => comment(user, post),
    reply({ user, post }) {
      const parent = recentComment();
      return comment(user, parent?.post ?? post, parent);
    },
    deleteComment({ user, post }) {
      const target = recentComment();
      if (!target) return comment(user, post);
      const owners = [target.userId, target.post.authorId];
      // What an owner is told of a comment that the clean-up is removing depends on how far that has got.
      const isCleanedUp = target.post.deleted || owners.some((id) => graph.erased.has(id));
      const userId = dice.pick(isCleanedUp ? users.filter((id) => !owners.includes(id)) : [...owners, user]);
      return {
        seen: around(userId, target.post),
        reads: ['comments'],
        async run() {
          const [isOwner, isFound] = [owners.includes(userId), model.findsComment(userId, target)];
          const deleted = await history.answer(() => interaction.deleteComment({ userId, commentId: target.id }), {
            NOT_AUTHOR: !isOwner && isFound,
            COMMENT_NOT_FOUND: !isOwner && !isFound,
          });
          if (!deleted) return;
          history.meet("comment deleted by the post's author", !target.deleted && userId !== target.userId);
          target.deleted = true;
        },
      };
    },
  };
}
