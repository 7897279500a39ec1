import type { PostRef } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { BULK_CONCURRENCY, Jobs } from '../model/events.ts';
import { keyFrom } from '../model/key.ts';
import { endEdges } from '../platform/edges/changes.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { defineJob } from '../platform/jobs/jobs.ts';
import type { Platform } from '../platform/platform.ts';
import type { Parts } from './parts.ts';
import { authorRowOf, kindOf, listCommentIds, ownerOf, reactionsTo } from './reaction-edges.ts';
import type { InteractionStore } from './store/interaction-store.ts';
import { hasReplyRows } from './threads/thread-index.ts';

/**
 * Removes these reactions and corrects the counts. A comment loses all its rows. Any other reaction leaves its removal
 * in its user's partition, which would otherwise collect a tombstone for each deleted post.
 */
export async function purgeReactions({ store, writer }: Parts, edges: Edge[]): Promise<void> {
  const comments = (await store.comments.get(listCommentIds(edges))).flatMap((comment) =>
    comment ? [{ ...comment, text: '' }] : [],
  );
  const removals = await endEdges(store.reactions, edges, (changes) => writer.write(changes, { comments }));
  await Promise.all(
    removals
      .filter((edge) => kindOf(edge) === 'comment')
      .map(({ sourceId }) => store.reactions.eraseOutgoing(sourceId)),
  );
  await Promise.all(comments.map((comment) => forgetComment(store, authorRowOf(comment))));
}

/**
 * For a comment that has no edge any more. One with replies keeps its position in the thread, and nothing else.
 * The row goes last, as it is what leads here again after a crash.
 */
export async function forgetComment(store: InteractionStore, authorRow: Edge): Promise<void> {
  const { comments, reactions } = store;
  const id = ownerOf(authorRow);
  const [record] = (await hasReplyRows(store, id)) ? await comments.get([id]) : [];
  await (record ? comments.anonymize(record) : comments.remove(id));
  await reactions.removeIndexRow(authorRow);
}

/** Removes the reactions to deleted posts. No read shows them meanwhile. */
export function startCleanUp(platform: Platform, parts: Parts): void {
  defineJob(platform, {
    ...Jobs.reactionCleanUp,
    concurrency: BULK_CONCURRENCY,
    async handle(job) {
      const post = keyFrom((job.post as PostRef).key);
      const { items, cursor } = await reactionsTo(parts.store, post)(job.cursor);
      await purgeReactions(parts, items);
      if (cursor.length > 0) return { cursor };
      await parts.store.exclusions.removePost(post);
      return undefined;
    },
  });
}
