import { fromBinary } from '@bufbuild/protobuf';
import { type Event, EventKind } from '../../../gen/feedmesh/v1/event_pb.ts';
import { NotificationKind } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { PostSchema, PostStatus } from '../../../gen/feedmesh/v1/post_pb.ts';
import { loadPostsById } from '../../hydration/load-posts.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import type { PostView } from '../../hydration/post-view.ts';
import { MAX_KEYS_PER_CALL } from '../../hydration/service-clients.ts';
import { isId, wholeMs } from '../../model/fields.ts';
import { isNews } from '../../model/key.ts';
import { REACTIONS } from '../../model/reaction-kinds.ts';
import { DAY_MS, startOf } from '../../model/time.ts';
import { inChunks } from '../../platform/collections.ts';
import { type Growth, printOfAction, type Subject } from '../groups.ts';

const { FOLLOW, FOLLOW_REQUEST, MENTION, REPLY } = NotificationKind;
const NOTIFICATION_KINDS = new Map(REACTIONS.map(({ eventKind, notificationKind }) => [eventKind, notificationKind]));
const MAY_MENTION = [EventKind.POST_CREATED, EventKind.POST_UPDATED];
const HIDES_FOR_ITS_USER = [EventKind.BLOCK, EventKind.MUTE, EventKind.POST_DELETED];

export interface LoggedEvent {
  event: Event;
  position: number;
}

/** An action on its way to one user. */
export interface Notice extends Growth {
  userId: string;
  actorId: string;
  /** The actor may have made the same action before, so `userId` may already have been notified of it. */
  isRedo: boolean;
  /** For a mention. */
  post?: PostView;
}

export interface Addressed {
  notices: Notice[];
  /** Users who get nothing new, but whose unseen count may have changed. */
  affected: string[];
}

/** Works out whom each event concerns. One that makes no sense concerns nobody. */
export async function addressEvents(loaders: Loaders, logged: readonly LoggedEvent[]): Promise<Addressed> {
  const events = logged.map(({ event }) => event);
  const reactions = events.filter(({ kind }) => NOTIFICATION_KINDS.get(kind));
  const writings = events.filter(({ kind }) => MAY_MENTION.includes(kind));
  const [keys, posts, parents] = await Promise.all([
    loadByField(reactions, 'postId', async (ids) => loaders.keys.getMany(ids)),
    loadByField(writings, 'postId', (ids) => loadPostsById(loaders, ids)),
    loadByField(reactions, 'parentId', async (ids) => (await loaders.interaction.loadComments({ ids })).comments),
  ]);

  function addresseesOf({ kind, targetId, postId, parentId }: Event, stamp: number): [string, Subject][] {
    if (kind === EventKind.FOLLOW)
      return [[targetId, { kind: FOLLOW, post: '', detail: String(startOf(DAY_MS, stamp / 1000)) }]];
    if (kind === EventKind.FOLLOW_REQUEST) return [[targetId, { kind: FOLLOW_REQUEST, post: '', detail: '' }]];
    const [reaction, found] = [NOTIFICATION_KINDS.get(kind), keys.get(postId)];
    if (!reaction || !found || !('key' in found)) return [];
    const parentAuthor = parents.get(parentId)?.userId ?? '';
    const reply: [string, Subject] = [parentAuthor, { kind: REPLY, post: found.key, detail: parentId }];
    return parentAuthor === targetId ? [reply] : [reply, [targetId, { kind: reaction, post: found.key, detail: '' }]];
  }

  const addressed: Addressed = { notices: [], affected: [] };
  for (const { event, position } of logged) {
    const { kind, time, userId: actorId } = event;
    if (!time || !isId(actorId)) continue;
    if (HIDES_FOR_ITS_USER.includes(kind)) addressed.affected.push(actorId);
    const post = MAY_MENTION.includes(kind) ? posts.get(event.postId) : undefined;
    // A mention is dated by its post, so that an edit repeats it and brings nothing new.
    const stamp = post ? post.sortTimeMs * 1000 : wholeMs(time) * 1000 + (Math.floor(time.nanos / 1000) % 1000);
    // One from the future would stay its group's latest.
    if (stamp / 1000 > Date.now() + DAY_MS) continue;
    for (const [userId, subject] of post ? mentionsIn(post) : addresseesOf(event, stamp)) {
      if (userId === actorId || !isId(userId)) continue;
      const arrival = { print: printOfAction(subject, event), stamp, position };
      const commenter =
        kind === EventKind.COMMENT && isId(event.commentId)
          ? {
              actorHash: printOfAction(subject, { userId: actorId, commentId: '' }),
              commentId: event.commentId,
              position,
            }
          : undefined;
      if (event.undone || event.approved) addressed.affected.push(userId);
      else addressed.notices.push({ userId, actorId, subject, arrival, commenter, isRedo: event.again, post });
    }
  }
  return addressed;
}

function mentionsIn(post: PostView): [string, Subject][] {
  if (post.status !== PostStatus.PUBLISHED || !isNews(post.sortKey)) return [];
  const { mentionedUserIds } = fromBinary(PostSchema, Buffer.from(post.encodedPost, 'latin1'));
  return mentionedUserIds.map((userId) => [userId, { kind: MENTION, post: post.key, detail: '' }]);
}

async function loadByField<Value>(
  events: readonly Event[],
  field: 'postId' | 'parentId',
  load: (ids: string[]) => Promise<Value[]>,
): Promise<Map<string, Value | undefined>> {
  const ids = [...new Set(events.map((event) => event[field]))].filter(isId);
  const values = await inChunks(ids, MAX_KEYS_PER_CALL, load);
  return new Map(ids.map((id, index) => [id, values[index]]));
}
