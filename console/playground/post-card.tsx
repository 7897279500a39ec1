import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { CandidateSource, type Item, type Score, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Explanation } from '../ui/explanation.tsx';
import { Icon, IconButton } from '../ui/icon.tsx';
import { Problem } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { Avatar, nameOf, UserName } from '../ui/user.tsx';
import { useActor } from './actor.ts';
import { Comments } from './comments.tsx';
import { PostBody } from './post-body.tsx';

const AUDIENCES: Partial<Record<Visibility, string>> = {
  [Visibility.FOLLOWERS]: 'Followers',
  [Visibility.PRIVATE]: 'Only me',
};

interface PostCardProps {
  item: Item;
  showsComments?: boolean;
  /** An edit that returns nothing removes the post. */
  onChange(edit: (item: Item) => Item | undefined): void;
}

export function PostCard({ item, showsComments = false, onChange }: PostCardProps): VNode | null {
  const { interaction, publish, graph } = useApi();
  const { userId, noteChange } = useActor();
  const [hasComments, setHasComments] = useState(showsComments);
  const [dialog, setDialog] = useState<'why' | 'delete'>();
  const [liking, reposting, other] = [useAction(), useAction(), useAction()];
  const { post, viewer, counts, repostedBy, quoted, score } = item;
  if (!post || !viewer || !counts) return null;
  const { id: postId, authorId } = post;
  const isOwn = authorId === userId;
  const audience = AUDIENCES[post.visibility];

  // The server's counts lag by seconds, so the actor's own doings are added here.
  const count = (name: 'likes' | 'reposts' | 'comments', step: number): void =>
    onChange(
      (old) => old.counts && { ...old, counts: { ...old.counts, [name]: Math.max(0, old.counts[name] + step) } },
    );
  const set = (name: 'liked' | 'reposted' | 'following', isOn: boolean): void =>
    onChange((old) => old.viewer && { ...old, viewer: { ...old.viewer, [name]: isOn } });

  const toggleLike = (): Promise<void> =>
    liking.run(async () => {
      await interaction[viewer.liked ? 'unlike' : 'like']({ userId, postId });
      set('liked', !viewer.liked);
      count('likes', viewer.liked ? -1 : 1);
    });
  const toggleRepost = (): Promise<void> =>
    reposting.run(async () => {
      await publish[viewer.reposted ? 'undoRepost' : 'repost']({ userId, postId });
      set('reposted', !viewer.reposted);
      count('reposts', viewer.reposted ? -1 : 1);
      if (viewer.reposted && repostedBy === userId) noteChange();
    });
  const follow = (): Promise<void> =>
    other.run(async () => {
      set('following', !(await graph.follow({ userId, targetId: authorId })).requested);
      noteChange();
    });
  const remove = (): Promise<void> =>
    other.run(async () => {
      setDialog(undefined);
      await publish.deletePost({ authorId, postId });
      onChange(() => undefined);
    });

  return (
    <article class="post">
      {repostedBy && (
        <p class="reposter muted">
          <Icon name="repost" />
          <bdi>{nameOf({ id: repostedBy, profile: item.reposter })}</bdi> reposted
        </p>
      )}
      <Avatar id={authorId} profile={item.author} />
      <div class="post-main">
        <header class="byline">
          <UserName id={authorId} profile={item.author} />
          <Time of={post.createTime} />
          {audience && <span class="pill">{audience}</span>}
          {!isOwn && !viewer.following && (
            <button type="button" class="link last" onClick={follow}>
              Follow
            </button>
          )}
        </header>
        <PostBody post={post} />
        {quoted?.post && (
          <blockquote>
            <UserName id={quoted.post.authorId} profile={quoted.author} />
            <PostBody post={quoted.post} />
          </blockquote>
        )}
        {score && <p class="score muted">{describeScore(score)}</p>}
        <footer class="reactions">
          <IconButton icon="heart" label="Like" count={counts.likes} isPressed={viewer.liked} onClick={toggleLike} />
          <IconButton
            icon="comment"
            label="Comments"
            count={counts.comments}
            isExpanded={hasComments}
            onClick={() => setHasComments(!hasComments)}
          />
          <IconButton
            icon="repost"
            label="Repost"
            count={counts.reposts}
            isPressed={viewer.reposted}
            onClick={toggleRepost}
          />
          <span class="last" />
          {isOwn && <IconButton icon="bin" label="Delete post" onClick={() => setDialog('delete')} />}
          <IconButton icon="why" label="Why is this here?" onClick={() => setDialog('why')} />
        </footer>
        <Problem text={liking.error || reposting.error || other.error} />
        {hasComments && <Comments post={post} onCount={(step) => count('comments', step)} />}
      </div>
      {dialog === 'why' && (
        <Dialog title="Why is this here?" onClose={() => setDialog(undefined)}>
          <div class="padded">
            <Explanation userId={userId} postId={postId} />
          </div>
        </Dialog>
      )}
      {dialog === 'delete' && (
        <Dialog title="Delete this post?" onClose={() => setDialog(undefined)}>
          <div class="stack padded">
            <p>It goes from every feed at once, and cannot be brought back.</p>
            <button type="button" class="primary danger" onClick={remove}>
              Delete for good
            </button>
          </div>
        </Dialog>
      )}
    </article>
  );
}

function describeScore({ value, source, terms }: Score): string {
  const parts = Object.entries(terms).filter(([, term]) => Math.abs(term) >= 0.005);
  if (Object.keys(terms).length === 0) return `Heat ${value.toFixed(1)}`;
  const sum = parts.map(([name, term]) => ` · ${name} ${term.toFixed(2)}`).join('');
  return `Score ${value.toFixed(2)}, from ${CandidateSource[source]?.toLowerCase()}${sum}`;
}
