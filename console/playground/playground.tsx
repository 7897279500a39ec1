import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { DEMO_READER, DEMO_USERS } from '../../services/cli/demo-users.ts';
import { useApi } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { recall, remember } from '../session.ts';
import { ActorContext } from './actor.ts';
import { ActorPanel } from './actor-panel.tsx';
import { Feeds } from './feeds.tsx';
import { Following } from './following.tsx';
import { Badge, Notifications } from './notifications.tsx';
import { withProfiles } from './profiles.ts';

/** A narrow screen shows one at a time. */
const PANES = ['Feed', 'Notifications', 'Account'] as const;

export function Playground(): VNode {
  const api = useApi();
  const [userId, setUserId] = useState(() => recall('user') || DEMO_READER);
  const [revision, setRevision] = useState(0);
  const [pane, setPane] = useState<(typeof PANES)[number]>('Feed');
  const [unseen, setUnseen] = useState(0);
  const { value: users = [] } = useLoad(
    () => withProfiles(api, [...new Set([...Object.keys(DEMO_USERS), userId])]),
    [userId, revision],
  );
  // Without a profile they are not in this server's data.
  const demoUsers = users.filter(({ id, profile }) => profile && Object.hasOwn(DEMO_USERS, id));
  const profile = users.find(({ id }) => id === userId)?.profile;

  function actAs(id: string): void {
    remember('user', id);
    setUserId(id);
  }

  return (
    <ActorContext.Provider value={{ userId, profile, revision, noteChange: () => setRevision((old) => old + 1) }}>
      <h1 class="unseen-text">Playground</h1>
      <nav class="panes" aria-label="Playground">
        {PANES.map((name) => (
          <button key={name} type="button" aria-pressed={name === pane} onClick={() => setPane(name)}>
            {name} {name === 'Notifications' && <Badge count={unseen} />}
          </button>
        ))}
      </nav>
      <div class="playground" data-pane={pane}>
        <div class="column account-pane">
          <ActorPanel offered={demoUsers} onActAs={actAs} />
          <Following key={userId} />
        </div>
        <Fragment key={userId}>
          <div class="column feed-pane">
            <Feeds />
          </div>
          <div class="column notifications-pane">
            <Notifications unseen={unseen} onUnseen={setUnseen} />
          </div>
        </Fragment>
      </div>
    </ActorContext.Provider>
  );
}
