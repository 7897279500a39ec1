import {
  type WatchNotificationsRequest,
  WatchNotificationsResponseSchema,
} from '../../gen/feedmesh/v1/notification_pb.ts';
import type { ChangeFollower } from '../model/events.ts';
import { checkId } from '../model/fields.ts';
import { encodeWire } from '../model/wire.ts';
import { type Look, Watchers } from '../platform/change-log/watchers.ts';
import { callSignOf } from './announce.ts';
import { latestFirst, type Place } from './groups.ts';
import { readResumeToken, writeResumeToken } from './marks.ts';
import type { Parts } from './parts.ts';
import { presentNotifications } from './reading/present.ts';
import { hasNewsAfter } from './reading/sightings.ts';
import { Tray } from './reading/tray.ts';

/** Entries that name nobody come many times a second under load. Together they wake every stream at most this often. */
const WAKE_ALL_MS = 3000;
/** A count reads every unseen group, so a stream that nothing has named keeps its own for this long. */
const RECOUNT_MS = 300_000;

interface Interest {
  callSign: string;
  recountAt: number;
}

/** What one stream has sent. */
interface Progress {
  /** Everything up to here. Undefined before the first look of a stream that starts from now. */
  position: number | undefined;
  /** And, of a backlog that takes several messages, the groups up to this one. */
  place?: Place;
  unseenCount?: number;
  /** What that was counted for. */
  countedFor?: string;
}

type WatchNotifications = (request: WatchNotificationsRequest, signal: AbortSignal) => AsyncIterable<Uint8Array>;

export function createNotificationWatcher(parts: Parts, follower: ChangeFollower): WatchNotifications {
  const { background } = parts.platform;
  const watchers = new Watchers<Interest>(follower, background);
  let areAllDue = false;
  follower.listen({
    apply(change) {
      if (change.case !== 'notified') return;
      const named = new Set(change.value.userIds);
      if (named.size === 0) areAllDue = true;
      watchers.wake((interest) => {
        const isNamed = named.has(interest.callSign);
        if (isNamed) interest.recountAt = 0;
        return isNamed;
      });
    },
    reset() {},
  });
  background.repeat('waking streams of notifications', WAKE_ALL_MS, async () => {
    if (areAllDue) watchers.wake(() => true);
    areAllDue = false;
  });

  return async function* ({ userId, resumeToken }, signal) {
    checkId('user_id', userId);
    let progress: Progress = { position: readResumeToken(parts, userId, resumeToken) };
    const interest: Interest = { callSign: callSignOf(userId), recountAt: 0 };
    yield* watchers.watch(interest, signal, async () => {
      if (performance.now() >= interest.recountAt) {
        interest.recountAt = performance.now() + RECOUNT_MS;
        progress.countedFor = undefined;
      }
      const [look, next] = await pollNotifications(parts, userId, progress);
      progress = next;
      return look;
    });
  };
}

/** A backlog goes out from its oldest end, and the token moves only with its last message. */
async function pollNotifications(parts: Parts, userId: string, sent: Progress): Promise<[Look<Uint8Array>, Progress]> {
  const tray = await Tray.open(parts, userId);
  const from = Math.min(sent.position ?? Infinity, tray.position);
  const backlog = tray.groups.filter(
    (group) => group.position > from && (!sent.place || latestFirst(group, sent.place) < 0),
  );
  const groups = backlog.slice(-parts.settings.pageSize);
  const news = (await tray.show(groups)).filter((sighting) => hasNewsAfter(sighting, from));
  const countedFor = `${tray.position} ${tray.seenUpTo} ${tray.read.viewer.relationshipsHash}`;
  const unseenCount = countedFor === sent.countedFor ? sent.unseenCount : await tray.countUnseen();
  const notifications = (await presentNotifications(tray, news.toReversed())).toReversed();
  const isTruncated = notifications.length < news.length;
  const newestSent = isTruncated ? news.at(-notifications.length)?.group : groups[0];
  const isLast = !isTruncated && groups.length === backlog.length;
  const position = isLast ? tray.position : from;
  const resumeToken = writeResumeToken(parts, userId, position);
  const rest = encodeWire(WatchNotificationsResponseSchema, { resumeToken, unseenCount });
  const message = Buffer.from(notifications.join('') + rest, 'latin1');
  return [
    { message, isNews: news.length > 0 || unseenCount !== sent.unseenCount, hasMore: !isLast },
    { position, place: isLast ? undefined : newestSent, unseenCount, countedFor },
  ];
}
