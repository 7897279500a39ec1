import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Notification } from '../../gen/feedmesh/v1/notification_pb.ts';
import type { Item } from '../../gen/feedmesh/v1/post_pb.ts';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { usePages } from '../hooks/use-pages.ts';
import { useWatch } from '../hooks/use-watch.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Panel } from '../ui/panel.tsx';
import { ListEnd, Problem } from '../ui/states.tsx';
import { useActor } from './actor.ts';
import { NotificationRow } from './notification-row.tsx';
import { PostCard } from './post-card.tsx';

/** The server counts no further. */
const MAX_UNSEEN = 100;
/** A longer list starts again at the next arrival, or a busy one would grow without end. */
const MAX_ROWS = 300;

export function Badge({ count }: { count: number }): VNode {
  return (
    <span role="status">
      {count > 0 && (
        <span class="badge">
          {count >= MAX_UNSEEN ? '99+' : count}
          <span class="unseen-text"> unseen</span>
        </span>
      )}
    </span>
  );
}

export function Notifications({ unseen, onUnseen }: { unseen: number; onUnseen(count: number): void }): VNode {
  const { notification: service } = useApi();
  const { userId } = useActor();
  const pages = usePages(
    (pageToken) => service.listNotifications({ userId, pageToken }),
    (page) => page.notifications,
    (row) => row.id,
  );
  const marking = useAction();
  const [opened, setOpened] = useState<Item>();
  // Only what has been shown is marked.
  const shownToken = useRef('');

  useLayoutEffect(() => {
    shownToken.current = pages.first?.resumeToken ?? '';
    onUnseen(pages.first?.unseenCount ?? 0);
  }, [pages.first]);

  const watch = useWatch(
    pages.first,
    (first) => first.resumeToken,
    (resumeToken, options) => service.watchNotifications({ userId, resumeToken }, options),
    ({ notifications, resumeToken, unseenCount }) => {
      shownToken.current = resumeToken;
      onUnseen(unseenCount);
      // A count that moves by itself means that something was withdrawn, or seen elsewhere.
      if (notifications.length === 0 ? unseenCount !== unseen : pages.rows.length > MAX_ROWS) pages.reload();
      else pages.change((rows) => [...notifications, ...rows]);
    },
  );

  const markSeen = (): Promise<void> =>
    marking.run(() => service.markSeen({ userId, resumeToken: shownToken.current }).then(pages.reload));
  const markAllRead = (): Promise<void> =>
    marking.run(() => service.markRead({ userId, resumeToken: shownToken.current, all: true }).then(pages.reload));

  function open(chosen: Notification): void {
    setOpened(chosen.item);
    if (chosen.read) return;
    void marking.run(async () => {
      await service.markRead({ userId, resumeToken: shownToken.current, notificationIds: [chosen.id] });
      // One that has grown meanwhile is another object, and stays unread.
      pages.change((rows) => rows.map((row) => (row === chosen ? { ...row, read: true } : row)));
    });
  }

  return (
    <Panel title="Notifications" class="notifications" aside={<Badge count={unseen} />}>
      {pages.rows.length > 0 && (
        <div class="row padded">
          <button type="button" class="link" disabled={unseen === 0} onClick={markSeen}>
            Mark seen
          </button>
          <button
            type="button"
            class="link"
            disabled={!pages.nextToken && pages.rows.every(({ read }) => read)}
            onClick={markAllRead}
          >
            Mark all read
          </button>
        </div>
      )}
      <Problem text={marking.error} />
      <Problem text={watch.error && `Live updates stopped. ${watch.error}`} onRetry={pages.reload} />
      <ol>
        {pages.rows.map((row) => (
          <li key={row.id}>
            <NotificationRow notification={row} onOpen={() => open(row)} />
          </li>
        ))}
      </ol>
      <ListEnd pages={pages} empty="Likes, comments, reposts, follows and mentions arrive here." />
      {opened && (
        <Dialog title="Post" onClose={() => setOpened(undefined)}>
          <PostCard item={opened} showsComments onChange={(edit) => setOpened((old) => old && edit(old))} />
        </Dialog>
      )}
    </Panel>
  );
}
