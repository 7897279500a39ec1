import type { VNode } from 'preact';
import type { Post } from '../../gen/feedmesh/v1/post_pb.ts';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { usePages } from '../hooks/use-pages.ts';
import { useRequestId } from '../hooks/use-request-id.ts';
import { Field, Form } from '../ui/form.tsx';
import { IconButton } from '../ui/icon.tsx';
import { ListEnd, Problem } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { Avatar, UserName } from '../ui/user.tsx';
import { useActor } from './actor.ts';

export function Comments({ post, onCount }: { post: Post; onCount(step: number): void }): VNode {
  const { interaction } = useApi();
  const { userId } = useActor();
  const pages = usePages(
    (pageToken) => interaction.listComments({ viewerId: userId, postId: post.id, pageToken }),
    (page) => page.comments,
    (comment) => comment.id,
  );
  const sendOnce = useRequestId();
  const action = useAction();

  const add = (text: string, form: HTMLFormElement): Promise<void> =>
    action.run(async () => {
      await sendOnce({ userId, postId: post.id, text }, interaction.createComment);
      form.reset();
      onCount(1);
      pages.reload();
    });
  const remove = (commentId: string): Promise<void> =>
    action.run(async () => {
      await interaction.deleteComment({ userId, commentId });
      onCount(-1);
      pages.change((rows) => rows.filter(({ id }) => id !== commentId));
    });

  return (
    <div class="comments stack">
      <Form class="row" onValues={({ text = '' }, form) => add(text, form)}>
        <Field label="Comment text" name="text" placeholder="Write a comment" required />
        <button type="submit" aria-busy={action.isBusy}>
          Send
        </button>
      </Form>
      <Problem text={action.error} />
      <ol class="stack" aria-label="Comments">
        {pages.rows.map((comment) => (
          <li key={comment.id} class="comment">
            <Avatar id={comment.userId} profile={comment.author} />
            <div>
              <div class="byline">
                <UserName id={comment.userId} profile={comment.author} />
                <Time of={comment.createTime} />
              </div>
              <p class="text" dir="auto">
                {comment.text}
              </p>
            </div>
            {comment.userId === userId && (
              <IconButton icon="bin" label="Delete comment" onClick={() => remove(comment.id)} />
            )}
          </li>
        ))}
      </ol>
      <ListEnd pages={pages} empty="No comments yet." />
    </div>
  );
}
