import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import { PostView } from '../../hydration/post-view.ts';
import { type CatchUp, type ConsumerContext, consumeEvents } from '../../model/event-flow.ts';
import type { Key } from '../../model/key.ts';
import { maySee, type Viewer } from '../../model/visibility.ts';
import { chunks } from '../../platform/collections.ts';
import { announce } from '../announce.ts';
import { packGroups, unpackGroups } from '../group-record.ts';
import { type Group, grow, isMention, MAX_GROUPS } from '../groups.ts';
import type { Parts } from '../parts.ts';
import type { NotificationStore, StoredGroups } from '../store/notification-store.ts';
import { addressEvents, type Notice } from './address-events.ts';
import { getEvictedActionIds, markFirstDeliveries, removeNotifiedRedos } from './deduplicate.ts';

const USERS_AT_ONCE = 50;

/** Turns events into notifications. `delayMs` lets them gather, which bounds the writes for one user. */
export function startNotificationConsumer(context: ConsumerContext & Parts, delayMs: number): CatchUp {
  const { platform, store, hydrator } = context;
  return consumeEvents(context, {
    name: 'notifications',
    field: 'events',
    delayMs,
    async handle(batches) {
      const loaders = await hydrator.sync();
      const { notices, affected } = await addressEvents(
        loaders,
        batches.flatMap(({ number, records }) => records.map((event) => ({ event, position: number }))),
      );
      await storeNotices(store, loaders, notices, batches.at(-1)?.number as number);
      // Also those for whom nothing changed, as an earlier run may have stored theirs and died.
      await announce(platform, [...notices.map(({ userId }) => userId), ...affected]);
      return undefined;
    },
  });
}

/**
 * One write for each user, however many notices they get. The notices must be all that the log has from some point
 * that is done up to `position`: then of two runs at once, the one that got further has all that the other has.
 */
async function storeNotices(
  store: NotificationStore,
  loaders: Loaders,
  notices: readonly Notice[],
  position: number,
): Promise<void> {
  const byUser = Map.groupBy(notices, ({ userId }) => userId);
  for (const userIds of chunks([...byUser.keys()], USERS_AT_ONCE)) {
    const [users, stored] = await Promise.all([loaders.viewers.getMany(userIds), store.groupsOf(userIds)]);
    const changed = new Map<string, StoredGroups>();
    const evictedIds: Buffer[][] = [];
    const overtakenIds: Buffer[][] = [];
    const updates = users.map(async (user) => {
      const before = stored.get(user.id);
      const news = (byUser.get(user.id) as Notice[]).filter(
        (notice) => notice.arrival.position > (before?.position ?? 0) && isWelcome(user, notice),
      );
      if (news.length === 0) return;
      const previousGroups = unpackGroups(before?.record);
      const added = await markFirstDeliveries(
        store,
        previousGroups,
        await removeNotifiedRedos(store, previousGroups, news),
      );
      const groups = grow(previousGroups, added, await loadMentionAuthors(loaders, previousGroups, added));
      if (!groups) return;
      changed.set(user.id, { position, record: packGroups(groups) });
      const overtaken = added.filter(({ isFirstDelivery }) => isFirstDelivery);
      const others = added.filter(({ isFirstDelivery }) => !isFirstDelivery);
      evictedIds.push(getEvictedActionIds(user.id, previousGroups, others, groups));
      if (overtaken.length > 0) overtakenIds.push(getEvictedActionIds(user.id, [], overtaken, groups));
    });
    await Promise.all(updates);
    // Before the groups, so that a crash between the two writes loses no fingerprint.
    await store.addEvictedActions(evictedIds.flat());
    await store.putGroups(changed);
    // After the groups, or the retry after a crash would discard these actions as redeliveries.
    await store.addEvictedActions(overtakenIds.flat());
  }
}

/** By post key, without deleted posts. Loads nothing unless `notices` take the mentions over their limit. */
async function loadMentionAuthors(
  loaders: Loaders,
  groups: readonly Group[],
  notices: readonly Notice[],
): Promise<Map<Key, string>> {
  const addedKeys = notices.flatMap(({ subject }) => (isMention(subject) ? [subject.post] : []));
  const keys = [...addedKeys, ...groups.filter(isMention).map(({ post }) => post)];
  if (addedKeys.length === 0 || keys.length <= MAX_GROUPS.mentions) return new Map();
  const posts = await loaders.posts.getMany([...new Set(keys)]);
  return new Map(posts.flatMap((post) => (post instanceof PostView ? [[post.key, post.authorId]] : [])));
}

/** Reads filter too. This keeps what is hidden from taking up room, and from ringing after an unmute. */
function isWelcome(user: Viewer, { actorId, post }: Notice): boolean {
  if (user.status === AccountStatus.ERASED) return false;
  return post ? maySee(user, post.author, post) : !user.blocks.has(actorId) && !user.mutes.has(actorId);
}
