import { expect } from 'vitest';
import type { History } from './history.ts';

/** Posts by id, and the listings of reactions. */
export function postReads(history: History) {
  const { model, graph, dice } = history;
  const { publish, interaction } = history.reader;
  const { likes, bookmarks } = model.reactions;

  async function expectListed(call, request, viewerId: string, posts) {
    const shown = posts.filter((post) => !model.hides('listed post', model.hidesPost(viewerId, post)));
    const expected = shown.map((post) => model.item(viewerId, post));
    history.expectItems(await history.listAll(call, request, 'items'), expected);
  }

  /** Undefined if the viewer may not see the post. */
  const listUnder = (viewerId: string, post, call, field: string, request = {}) =>
    history.answerAbout(viewerId, post, (postId) => history.listAll(call, { ...request, viewerId, postId }, field));

  return {
    async getPost({ user, post }) {
      const viewerId = history.viewer(user);
      const found = await history.answerAbout(viewerId, post, (postId) => publish.getPost({ viewerId, postId }));
      if (found) history.expectItems([found.item], [model.item(viewerId, post)]);
    },
    async batchGetPosts({ user }) {
      const posts = model.posts.slice(-40);
      const { items } = await publish.batchGetPosts({ viewerId: user, postIds: posts.map(({ id }) => id) });
      const expected = posts.filter((post) => model.finds(user, post)).map((post) => model.item(user, post));
      history.expectItems(items, expected);
      for (const { counts } of history.isSettled ? expected : []) {
        for (const [name, count] of Object.entries(counts)) history.meet(`${name} counted`, count > 0);
      }
    },
    async likers({ user, post }) {
      const viewerId = history.viewer(user);
      const users = await listUnder(viewerId, post, interaction.listLikers, 'users');
      if (!users) return;
      const expected = likes.sourcesOf(post).filter((id) => !model.hides('liker', graph.hidesName(viewerId, id)));
      expect(users.map(({ userId }) => userId)).toEqual(expected);
    },
    async comments({ user, post }) {
      const viewerId = history.viewer(user);
      const all = model.comments.filter((comment) => comment.post === post).reverse();
      const parentId = (dice.chance(0.3) && dice.pick(all)?.parentId) || '';
      const excludeReplies = !parentId && dice.chance(0.4);
      const listed = await listUnder(viewerId, post, interaction.listComments, 'comments', {
        parentId,
        excludeReplies,
      });
      if (!listed) return;
      const isVisible = ({ deleted, userId }) =>
        !deleted && !model.hides('comment', graph.hidesName(viewerId, userId, post.authorId));
      const getReplies = (id: string) => all.filter((reply) => reply.parentId === id);
      const isListed = (comment) => isVisible(comment) || getReplies(comment.id).some(isListed);
      const expected = (parentId || excludeReplies ? getReplies(parentId).filter(isListed) : all.filter(isVisible)).map(
        (comment) => ({
          ...comment,
          ...(isVisible(comment) ? { isPlaceholder: false } : { isPlaceholder: true, userId: '', text: '' }),
          replyCount: getReplies(comment.id).filter((reply) => !reply.deleted || isListed(reply)).length,
        }),
      );
      const compared = ({ id, userId, text, parentId, replyCount, isPlaceholder }) => [
        isPlaceholder,
        id,
        userId,
        text,
        parentId,
        history.isSettled && replyCount,
      ];
      expect(listed.map(compared)).toEqual(expected.map(compared));
      history.meet(
        'reply listed',
        expected.some((comment) => comment.parentId),
      );
    },
    likedPosts({ user, other }) {
      const viewerId = history.viewer(user);
      const posts = model.hides('profile', graph.hidesProfile(viewerId, other, other)) ? [] : likes.targetsOf(other);
      return expectListed(interaction.listLikedPosts, { viewerId, userId: other }, viewerId, posts);
    },
    bookmarks: ({ user }) => expectListed(interaction.listBookmarks, { userId: user }, user, bookmarks.targetsOf(user)),
  };
}
