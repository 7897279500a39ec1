import { BinaryReader } from '@bufbuild/protobuf/wire';
import { type Comment, CommentSchema } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationSchema } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { ProfileSchema } from '../../../gen/feedmesh/v1/post_pb.ts';
import type { ReadContext } from '../../hydration/hydrator.ts';
import { PageBuilder, type PageItem } from '../../hydration/page-builder.ts';
import { loadViewerFlags, presentItems } from '../../hydration/present.ts';
import { toFeedItem } from '../../hydration/select-entries.ts';
import { findNotifyingReaction } from '../../model/reaction-kinds.ts';
import { ByteBudget } from '../../model/reply-size.ts';
import { timeOfStamp } from '../../model/source-time.ts';
import { encodeField, encodeWire, toWire, type Wire } from '../../model/wire.ts';
import { idOf } from '../groups.ts';
import { Mark } from '../marks.ts';
import { hasNewsAfter, type Sighting } from './sightings.ts';
import { actorsOf, SHOWN_ACTORS, type Tray } from './tray.ts';

const { field } = NotificationSchema;

/**
 * Encodes, each as field 1 of a response, the first of `candidates` that fit in a page: at least one. The result for a
 * notification whose post was removed meanwhile is empty.
 */
export async function presentNotifications(tray: Tray, candidates: readonly Sighting[]): Promise<Wire[]> {
  if (candidates.length === 0) return [];
  const { read, readWatermarks: marks } = tray;
  const page = new PageBuilder(read, { size: candidates.length });
  const pageItems = await page.add(candidates.map(({ post }) => post && toFeedItem(post)));
  const sightings = candidates.slice(0, pageItems.length);
  const ids = sightings.map(({ group }) => idOf(read.viewer.id, group));
  const [items, ownFlags, comments] = await Promise.all([
    encodeItems(read, page.items),
    loadViewerFlags(
      read,
      page.items.map(({ post }) => post),
    ),
    loadLatestComments(tray, sightings),
  ]);
  const notifications = sightings.map((sighting, index) => {
    const { group, post, visible } = sighting;
    const pageItem = pageItems[index];
    if (post && !pageItem) return '';
    const id = ids[index] as string;
    const actors = actorsOf(sighting);
    const postIndex = pageItem ? page.items.indexOf(pageItem) : -1;
    let notification = encodeWire(NotificationSchema, {
      id,
      kind: group.kind,
      actorCount: actors.length + countBeyond(sighting, read.viewer.id, ownFlags[postIndex] ?? 0),
      time: timeOfStamp(visible[0]?.stamp ?? 0),
      seen: !tray.isUnseen(sighting),
      read: !hasNewsAfter(sighting, Math.max(marks.get(id) ?? 0, marks.get(Mark.allRead) ?? 0)),
    });
    for (const { id: userId, profile } of actors.slice(0, SHOWN_ACTORS))
      notification += encodeField(field.actors.number, profile || encodeWire(ProfileSchema, { userId }));
    if (post) notification += encodeField(field.item.number, items[postIndex] as Wire);
    const comment = comments.get(visible[0]?.commentId ?? '');
    if (comment?.text) {
      const author = actors[0]?.profile ? encodeField(CommentSchema.field.author.number, actors[0].profile) : '';
      const encoded = encodeWire(CommentSchema, { ...comment, postId: post?.id ?? '' });
      notification += encodeField(field.comment.number, encoded + author);
    }
    return encodeField(1, notification);
  });
  // `page` counted only the posts. This also counts the actors and the comments.
  return new ByteBudget().takePrefix(notifications, ({ length }) => length);
}

/** The actions that were not read, each taken for a visible actor of its own. The post's counts must be loaded. */
function countBeyond({ group, post, found }: Sighting, userId: string, ownFlags: number): number {
  if (!found.hasMore) return 0;
  // A kind with a viewer flag has one reaction an actor. The count of comments is not a count of actors.
  const { countField, viewerFlag } = findNotifyingReaction(group.kind) ?? {};
  const total = (viewerFlag && countField && post?.countNumbers[countField]) ?? found.total ?? 0;
  const hasOwn = (ownFlags & (viewerFlag?.bit ?? 0)) !== 0 && !found.latest.some((action) => action.userId === userId);
  return Math.max(0, total - found.latest.length - Number(hasOwn));
}

async function encodeItems(read: ReadContext, items: readonly PageItem[]): Promise<Wire[]> {
  const page = new BinaryReader(await presentItems(read, items));
  return items.map(() => {
    page.tag();
    return toWire(page.bytes());
  });
}

async function loadLatestComments({ parts }: Tray, sightings: readonly Sighting[]): Promise<Map<string, Comment>> {
  const ids = sightings.flatMap(({ visible }) => visible[0]?.commentId || []);
  const { comments } = ids.length > 0 ? await parts.interaction.loadComments({ ids }) : { comments: [] };
  return new Map(comments.map((comment) => [comment.id, comment]));
}
