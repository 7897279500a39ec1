import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { useRequestId } from '../hooks/use-request-id.ts';
import { Field, Form } from '../ui/form.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Problem } from '../ui/states.tsx';
import { Avatar, nameOf } from '../ui/user.tsx';
import { useActor } from './actor.ts';
import { mentionsIn } from './mentions.ts';

export function Composer({ onPosted }: { onPosted(): void }): VNode {
  const { publish } = useApi();
  const { userId, profile } = useActor();
  const [text, setText] = useState('');
  const [hasMedia, setHasMedia] = useState(false);
  const sendOnce = useRequestId();
  const posting = useAction();

  const post = ({ uri, alt, visibility }: Partial<Record<string, string>>): Promise<void> =>
    posting.run(async () => {
      const draft = {
        authorId: userId,
        text,
        visibility: Number(visibility),
        media: uri ? [{ uri: uri.trim(), alt }] : [],
        mentionedUserIds: mentionsIn(text),
      };
      await sendOnce(draft, publish.createPost);
      // The visibility stays, so that a run of private posts does not end in a public one.
      setText('');
      setHasMedia(false);
      onPosted();
    });

  return (
    <Form class="card composer" onValues={post}>
      <Avatar id={userId} profile={profile} />
      <div class="stack">
        <textarea
          aria-label="Post text"
          placeholder={`Post as ${nameOf({ id: userId, profile })}. Write @id to mention someone.`}
          dir="auto"
          required={!hasMedia}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
            if (key === 'Enter' && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
          }}
        />
        {hasMedia && (
          <div class="row">
            <Field label="Media link" name="uri" placeholder="https://…" required />
            <Field label="Media description" name="alt" placeholder="Description" />
          </div>
        )}
        <Problem text={posting.error} />
        <div class="row">
          <select name="visibility" aria-label="Visibility">
            <option value={Visibility.PUBLIC}>Public</option>
            <option value={Visibility.FOLLOWERS}>Followers</option>
            <option value={Visibility.PRIVATE}>Only me</option>
          </select>
          <IconButton icon="image" label="Attach media" isPressed={hasMedia} onClick={() => setHasMedia(!hasMedia)} />
          <button type="submit" class="primary last" aria-busy={posting.isBusy}>
            Post
          </button>
        </div>
      </div>
    </Form>
  );
}
