import { PostView } from '../hydration/post-view.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import { KEY_BYTES, keyBytes, keyFrom, MAX_KEY, MIN_KEY } from '../model/key.ts';
import type { Maintainer, RecordInit } from '../model/maintenance.ts';
import { REACTIONS } from '../model/reaction-kinds.ts';
import { recordVersion } from '../model/source-time.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { currentVersions, isLive, pairName } from '../platform/edges/versions.ts';
import type { LogEvents } from '../platform/journal/writer.ts';
import { joinSections, mapSection, type Section, singleStep, workThrough } from '../platform/sections.ts';
import { forgetComment, purgeReactions } from './clean-up.ts';
import { presentComment } from './comments.ts';
import { importReactions } from './import-reactions.ts';
import type { Parts } from './parts.ts';
import {
  asImportedRepost,
  authorRows,
  Index,
  kindOf,
  listCommentIds,
  ownerOf,
  postOf,
  reactionsBy,
  reactionsTo,
  Source,
} from './reaction-edges.ts';
import { isRepost } from './reposts.ts';
import type { InteractionStore } from './store/interaction-store.ts';

export function createMaintainer(parts: Parts, publish: PublishClient, logEvents: LogEvents): Maintainer {
  const { store } = parts;
  return {
    import: (records) => importReactions(parts, records),
    export: (userId) =>
      mapSection(userId === undefined ? store.reactions.scanOutgoing(undefined) : reactionsBy(store, userId), (edges) =>
        toRecords(parts, edges),
      ),
    erase: (userId) =>
      joinSections(
        workThrough(joinSections(reactionsBy(store, userId), reactionsToPostsOf(store, publish, userId)), (edges) =>
          purgeReactions(parts, edges),
        ),
        workThrough(authorRows(store, userId), (rows) => Promise.all(rows.map((row) => forgetComment(store, row)))),
        singleStep(() =>
          Promise.all([
            // The second pass needs this index to find a late comment, so it is what removes the dead rows.
            store.reactions.eraseRemovedIndexRows(Index.commentsBy + userId),
            ...[Source.reactions, Source.views].map((prefix) => store.reactions.eraseOutgoing(prefix + userId)),
            ...REACTIONS.map(({ indexPrefix }) => indexPrefix && store.reactions.eraseIndex(indexPrefix + userId)),
            // Ranking's data comes from here, and so does the word to forget it.
            logEvents({ engagements: [{ userId }] }),
          ]),
        ),
      ),
  };
}

/** An erasure does not wait for the clean-up after a delete. The cursor starts with the last post done. */
function reactionsToPostsOf(store: InteractionStore, publish: PublishClient, userId: string): Section<Edge> {
  return async (cursor) => {
    const before = cursor.length > 0 ? keyFrom(cursor) : MAX_KEY;
    const {
      keys: [post],
      floor,
    } = await mergeOutboxes(publish, [userId], { before, floor: MIN_KEY, limit: 1 });
    if (!post) return { items: [], cursor: floor === MIN_KEY ? NO_BYTES : keyBytes(floor) };
    const step = await reactionsTo(store, post)(cursor.subarray(KEY_BYTES));
    return {
      ...step,
      cursor: step.cursor.length > 0 ? Buffer.concat([keyBytes(before), step.cursor]) : keyBytes(post),
    };
  };
}

/** Omits reactions to deleted posts. A deleted comment is a `removed` record, so that a retry cannot recreate it. */
async function toRecords({ store, hydrator }: Parts, scanned: Edge[]): Promise<RecordInit[]> {
  // A repost's replaced version stays if its undo failed half-way.
  const reposts = currentVersions(await store.reactions.versions(scanned.filter(isRepost)));
  const edges = scanned.filter((edge) => edge.stamp >= (reposts.get(pairName(edge))?.stamp ?? 0));
  const keys = [...new Set(edges.map(postOf))];
  const commentIds = listCommentIds(edges);
  const [posts, stored] = await Promise.all([hydrator.direct.posts.getMany(keys), store.comments.get(commentIds)]);
  const postIds = new Map(posts.flatMap((post) => (post instanceof PostView ? [[post.key, post.id]] : [])));
  const comments = new Map(stored.map((comment) => [comment?.id, comment]));
  return edges.flatMap((edge): RecordInit[] => {
    const [kind, postId] = [kindOf(edge), postIds.get(postOf(edge))];
    if (postId === undefined) return [];
    if (kind !== 'comment') {
      const stamp = kind === 'repost' && isLive(edge) ? asImportedRepost(edge.stamp) : edge.stamp;
      return [
        { fact: { case: kind, value: { userId: ownerOf(edge), postId } }, ...recordVersion(stamp, !isLive(edge)) },
      ];
    }
    const comment = comments.get(ownerOf(edge));
    if (!comment) return [];
    // A deletion that is in progress has cleared the text and may not have replaced the live edge yet.
    const removed = !isLive(edge) || comment.text === '';
    const { time: createTime } = recordVersion(comment.stamp, false);
    const value = { ...presentComment(comment, postId), text: removed ? '' : comment.text, createTime };
    return [{ fact: { case: kind, value }, removed }];
  });
}
