import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Field, Form } from '../ui/form.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Panel } from '../ui/panel.tsx';
import { Problem } from '../ui/states.tsx';
import { Avatar, nameOf, UserName, type UserProps } from '../ui/user.tsx';
import { useActor } from './actor.ts';

export function ActorPanel({ offered, onActAs }: { offered: UserProps[]; onActAs(id: string): void }): VNode {
  const { graph } = useApi();
  const { userId, profile, revision } = useActor();
  const [isEditing, setEditing] = useState(false);
  const { value: counts, error } = useLoad(() => graph.getFollowCounts({ userId }), [userId, revision]);
  return (
    <Panel title="Acting as" aside={<IconButton icon="pencil" label="Edit profile" onClick={() => setEditing(true)} />}>
      <div class="stack padded">
        <div class="person large">
          <Avatar id={userId} profile={profile} />
          <UserName id={userId} profile={profile} />
        </div>
        <Problem text={error} />
        {counts && (
          <p class="follow-counts muted">
            <span>
              <b>{counts.following.toLocaleString('en')}</b> following
            </span>{' '}
            <span>
              <b>{counts.followers.toLocaleString('en')}</b> {counts.followers === 1 ? 'follower' : 'followers'}
            </span>
          </p>
        )}
        {offered.length > 0 && (
          <div class="offered">
            {offered.map((user) => (
              <button
                key={user.id}
                type="button"
                title={nameOf(user)}
                aria-label={`Act as ${nameOf(user)}`}
                aria-pressed={user.id === userId}
                onClick={() => onActAs(user.id)}
              >
                <Avatar {...user} />
              </button>
            ))}
          </div>
        )}
        <Form
          class="row"
          onValues={({ id = '' }, form) => {
            onActAs(id);
            form.reset();
          }}
        >
          <Field label="User to act as" name="id" placeholder="Any user id" required />
          <button type="submit">Switch</button>
        </Form>
      </div>
      {isEditing && <ProfileDialog onClose={() => setEditing(false)} />}
    </Panel>
  );
}

function ProfileDialog({ onClose }: { onClose(): void }): VNode {
  const { graph } = useApi();
  const { userId, profile, noteChange } = useActor();
  const saving = useAction();
  const save = ({ name, avatarUri }: Partial<Record<string, string>>): Promise<void> =>
    saving.run(async () => {
      await graph.updateProfile({ userId, name, avatarUri, updateMask: { paths: ['name', 'avatar_uri'] } });
      noteChange();
      onClose();
    });
  return (
    <Dialog title="Edit profile" onClose={onClose}>
      <Form class="stack padded" onValues={save}>
        <Field label="Name" name="name" defaultValue={profile?.name} />
        <Field label="Avatar link (http or https)" name="avatarUri" defaultValue={profile?.avatarUri} />
        <Problem text={saving.error} />
        <button type="submit" class="primary" aria-busy={saving.isBusy}>
          Save
        </button>
      </Form>
    </Dialog>
  );
}
