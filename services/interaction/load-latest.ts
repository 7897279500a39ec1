import type { MessageInitShape } from '@bufbuild/protobuf';
import type {
  LatestReactionsSchema,
  LoadLatestReactionsRequest,
} from '../../gen/feedmesh/internal/v1/interaction_pb.ts';
import type { CommentRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Key, keyFrom } from '../model/key.ts';
import { REACTION_KINDS, type ReactionKind } from '../model/reaction-kinds.ts';
import { incomingOf, readFromLastSegment } from '../platform/edges/scan.ts';
import { createChunkedReader } from '../platform/limits/chunked-reader.ts';
import { type CommentInit, presentComment } from './comments.ts';
import { Index, ownerOf, targetOf } from './reaction-edges.ts';
import type { InteractionStore } from './store/interaction-store.ts';

/** A comment without its text. */
interface CommentSummary extends Pick<CommentRecord, 'id' | 'userId' | 'stamp' | 'parentId'> {
  postKey: Key;
  hasText: boolean;
}

/** Leaves out the ids that have no record, and repeated ones. */
type SummaryLoader = (ids: string[]) => Promise<CommentSummary[]>;

/** One call may read thousands of comments, and needs none of their text. */
export function createSummaryLoader({ comments }: InteractionStore): SummaryLoader {
  const readSummaries = createChunkedReader({
    read: (ids) => comments.get(ids),
    getBytes: (comment) => comment?.text.length ?? 0,
    project: (comment) => comment && toSummary(comment),
  });
  return async (ids) => (await readSummaries([...new Set(ids)])).filter((summary) => summary !== undefined);
}

function toSummary({ id, userId, stamp, parentId, postKey, text }: CommentRecord): CommentSummary {
  return { id, userId, stamp, parentId, postKey: keyFrom(postKey), hasText: text !== '' };
}

export async function loadLatestReactions(
  store: InteractionStore,
  loadSummaries: SummaryLoader,
  { targets, limit }: LoadLatestReactionsRequest,
): Promise<MessageInitShape<typeof LatestReactionsSchema>[]> {
  return Promise.all(
    targets.map(async ({ key, kindCode, parentId }) => {
      const name = REACTION_KINDS[kindCode] as ReactionKind;
      const targetId = parentId ? Index.replies + parentId : targetOf(keyFrom(key), name);
      const { entries, hasMore } = await readFromLastSegment(store.reactions, targetId, (segment) =>
        incomingOf(store.reactions, targetId, { segment })(undefined, limit),
      );
      if (name !== 'comment')
        return { hasMore, reactions: entries.map((edge) => ({ userId: ownerOf(edge), stamp: edge.stamp })) };
      const comments = (await loadSummaries(entries.map(ownerOf))).filter(
        ({ hasText, postKey }) => hasText && postKey === keyFrom(key),
      );
      const authors = new Map(comments.map(({ id, userId }) => [id, userId]));
      const olderParentIds = comments.map((comment) => comment.parentId).filter((id) => id !== '' && !authors.has(id));
      for (const { id, userId } of await loadSummaries(olderParentIds)) authors.set(id, userId);
      const reactions = comments.map(({ id, userId, stamp, parentId: parent }) => ({
        userId,
        stamp,
        commentId: id,
        parentUserId: authors.get(parent),
      }));
      return { hasMore, reactions };
    }),
  );
}

export async function loadComments({ comments }: InteractionStore, ids: string[]): Promise<CommentInit[]> {
  return (await comments.get(ids)).map((comment) => (comment ? presentComment(comment, '') : {}));
}
