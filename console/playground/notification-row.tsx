import type { VNode } from 'preact';
import { type Notification, NotificationKind } from '../../gen/feedmesh/v1/notification_pb.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Time } from '../ui/time.tsx';
import { nameOf } from '../ui/user.tsx';

const DEEDS: Partial<Record<NotificationKind, [IconName, string]>> = {
  [NotificationKind.LIKE]: ['heart', 'liked your post'],
  [NotificationKind.COMMENT]: ['comment', 'commented on your post'],
  [NotificationKind.REPOST]: ['repost', 'reposted your post'],
  [NotificationKind.FOLLOW]: ['user', 'followed you'],
  [NotificationKind.MENTION]: ['at', 'mentioned you'],
  [NotificationKind.REPLY]: ['comment', 'replied to your comment'],
  [NotificationKind.FOLLOW_REQUEST]: ['user', 'asked to follow you'],
};

export function NotificationRow({ notification, onOpen }: { notification: Notification; onOpen(): void }): VNode {
  const { kind, time, item, comment, seen, read } = notification;
  const [icon, deed] = DEEDS[kind] ?? ['user', 'did something new'];
  const excerpt = comment?.text ?? item?.post?.text;
  return (
    <button type="button" class={`notification ${icon}-kind ${seen ? '' : 'unseen'}`} onClick={onOpen}>
      <Icon name={icon} />
      <span>
        <Actors notification={notification} /> {deed}. <Time of={time} />
        {excerpt && (
          <span class="excerpt muted" dir="auto">
            {excerpt}
          </span>
        )}
      </span>
      {!read && (
        <span class="unread">
          <span class="unseen-text">Unread</span>
        </span>
      )}
    </button>
  );
}

/** "A", "A and B", "A, B and C", or "A, B and 98 others". */
function Actors({ notification: { actors, actorCount } }: { notification: Notification }): VNode {
  const named = actors.slice(0, actorCount > 3 ? 2 : 3);
  const rest = actorCount - named.length;
  const parts = [
    ...named.map((profile) => (
      <bdi key={profile.userId} class="name">
        {nameOf({ id: profile.userId, profile })}
      </bdi>
    )),
    ...(rest > 0 ? [`${rest.toLocaleString('en')} ${rest === 1 ? 'other' : 'others'}`] : []),
  ];
  return (
    <>{parts.flatMap((part, index) => (index === 0 ? [part] : [index === parts.length - 1 ? ' and ' : ', ', part]))}</>
  );
}
