import { expect } from 'vitest';
import { PostStatus, Visibility } from '../../../../gen/feedmesh/v1/post_pb.ts';
import type { History } from './history.ts';
import { KINDS } from './timeline-reads.ts';

const { PUBLIC, FOLLOWERS, PRIVATE } = Visibility;
const { PUBLISHED, IN_REVIEW, HIDDEN } = PostStatus;
const POST_READS = ['home', 'home', 'userTimeline', 'getPost', 'batchGetPosts', 'poll'];

/** Publishing, editing, deleting and moderating. See `Write` for what each returns. */
export function postWrites(history: History) {
  const { model, graph, dice } = history;
  const { publish, admin } = history.writer;

  const content = () => ({
    kind: dice.pick(KINDS),
    text: history.fresh('text'),
    media: dice.chance(0.4) ? [{ uri: history.fresh('picture') }] : [],
    visibility: dice.pick([PUBLIC, PUBLIC, PUBLIC, PUBLIC, PUBLIC, FOLLOWERS, FOLLOWERS, PRIVATE]),
  });

  const followerOf = (authorId: string) => ({
    user: dice.prefer(history.users, (id) => graph.follows.has(id, authorId)),
    other: authorId,
  });
  const changeTo = (post, run) => ({ seen: { ...followerOf(post.authorId), post }, reads: POST_READS, run });

  /** Mostly a post that is shown in more places than one. */
  const sharedPost = () =>
    history.recentPost(
      (post) => model.reactions.reposts.sourcesOf(post).length > 0 || model.posts.some(({ quoted }) => quoted === post),
    );

  const create = (authorId: string, { quoted = undefined, inReview = false }) => ({
    seen: followerOf(authorId),
    reads: ['home', 'userTimeline', 'poll'],
    async run() {
      const fields = { authorId, ...content() };
      const postId = dice.chance(0.3) ? history.fresh('post') : '';
      const call = (quotedPostId = '') => publish.createPost({ ...fields, postId, inReview, quotedPostId });
      const refusals = graph.refusalsToAdd(authorId);
      const created = await (quoted
        ? history.answerAbout(authorId, quoted, call, refusals)
        : history.answer(call, refusals));
      if (!created) return;
      const place = { status: inReview ? IN_REVIEW : PUBLISHED, isReleased: !inReview, at: Date.now() };
      model.posts.push({ ...fields, ...place, id: postId || created.post.id, quoted, edited: false });
    },
  });

  const setStatus = (post, status) =>
    changeTo(post, async () => {
      const isGone = post.deleted || graph.erased.has(post.authorId);
      if (!(await history.answer(() => admin.setPostStatus({ postId: post.id, status }), { POST_NOT_FOUND: isGone })))
        return;
      if (status === PUBLISHED) {
        history.meet(post.isReleased ? 'post restored' : 'first release', post.status !== PUBLISHED);
        if (!post.isReleased) Object.assign(post, { isReleased: true, at: Date.now() });
      }
      post.status = status;
    });

  return {
    post: ({ user }) => create(user, {}),
    quote: ({ user, post }) => create(user, { quoted: post }),
    submit: ({ user }) => create(user, { inReview: true }),
    hide: () => setStatus(sharedPost(), dice.pick([HIDDEN, HIDDEN, IN_REVIEW])),
    release: () =>
      setStatus(
        dice.prefer(model.posts, (post) => post.status !== PUBLISHED && !post.deleted),
        PUBLISHED,
      ),
    edit({ user }) {
      const post = sharedPost();
      const authorId = dice.chance(0.85) ? post.authorId : user;
      return changeTo(post, async () => {
        // The new text makes every edit a change. The mask must keep the other fields that are sent from applying.
        const fields = content();
        const paths = Object.keys(fields).filter((path) => path === 'text' || dice.chance(0.5));
        const call = (postId) => publish.updatePost({ ...fields, authorId, postId, updateMask: { paths } });
        const refusals = {
          ...graph.refusalsToAdd(authorId),
          NOT_AUTHOR: authorId !== post.authorId && model.finds(authorId, post),
        };
        if (!(await history.answerAbout(authorId, post, call, refusals))) return;
        for (const path of paths) post[path] = fields[path];
        post.edited = true;
        history.meet('post edited');
      });
    },
    deletePost({ user }) {
      const post = sharedPost();
      const authorId = dice.chance(0.85) && !graph.erased.has(post.authorId) ? post.authorId : user;
      return changeTo(post, async () => {
        const isOwn = authorId === post.authorId;
        const call = () => publish.deletePost({ authorId, postId: post.id });
        const answer = await history.answer(call, { NOT_AUTHOR: !isOwn && model.finds(authorId, post) });
        if (answer) expect(answer.found).toBe(isOwn);
        if (isOwn) post.deleted = true;
      });
    },
  };
}
