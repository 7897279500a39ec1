import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { usePages } from '../hooks/use-pages.ts';
import { Field, Form } from '../ui/form.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Panel } from '../ui/panel.tsx';
import { ListEnd, Problem } from '../ui/states.tsx';
import { Avatar, nameOf, UserName } from '../ui/user.tsx';
import { useActor, useReloadOnChange } from './actor.ts';
import { withProfiles } from './profiles.ts';

export function Following(): VNode {
  const api = useApi();
  const { userId, noteChange } = useActor();
  const pages = usePages(
    async (pageToken) => {
      const { users, nextPageToken } = await api.graph.listFollowing({ userId, viewerId: userId, pageToken });
      const ids = users.map((user) => user.userId);
      return { users: await withProfiles(api, ids, userId), nextPageToken };
    },
    (page) => page.users,
    (user) => user.id,
  );
  useReloadOnChange(pages.reload);
  const action = useAction();
  const [isRequested, setRequested] = useState(false);

  const follow = (targetId: string, form: HTMLFormElement): Promise<void> =>
    action.run(async () => {
      setRequested((await api.graph.follow({ userId, targetId })).requested);
      form.reset();
      noteChange();
    });
  const unfollow = (targetId: string): Promise<void> =>
    action.run(() => api.graph.unfollow({ userId, targetId }).then(noteChange));

  return (
    <Panel title="Following">
      <div class="stack padded">
        <Form class="row" onValues={({ id = '' }, form) => follow(id, form)}>
          <Field label="User to follow" name="id" placeholder="Any user id" required />
          <button type="submit">Follow</button>
        </Form>
        <Problem text={action.error} />
        {isRequested && <p class="note">That account is private, and has been asked.</p>}
        <ul class="stack">
          {pages.rows.map((user) => (
            <li key={user.id} class="person">
              <Avatar {...user} />
              <UserName {...user} />
              <IconButton icon="close" label={`Unfollow ${nameOf(user)}`} onClick={() => unfollow(user.id)} />
            </li>
          ))}
        </ul>
        <ListEnd pages={pages} empty="Nobody yet." />
      </div>
    </Panel>
  );
}
