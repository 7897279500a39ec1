import type { CommentRecord } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Key, keyFrom } from '../../model/key.ts';
import { UNDATED } from '../../model/source-time.ts';
import type { Edge } from '../../platform/edges/edge-store.ts';
import { incomingOf } from '../../platform/edges/scan.ts';
import { isLive } from '../../platform/edges/versions.ts';
import { getThreadTarget, Index, kindOf, mirrorsOf, ownerOf, Source } from '../reaction-edges.ts';
import type { InteractionStore } from '../store/interaction-store.ts';

// The thread index lists a post's top-level comments, and each comment's replies. A comment's row is removed with the
// comment. If it has replies, a placeholder row then keeps its position, and is never removed.
//
// A delete stores the record and then looks for replies. A reply stores its row and then looks at the parent's record.
// So of two that race, at least one writes the placeholder row.

/** Outside imports, ancestors lack a row only if their deletes raced with this write, so a long chain need not be read. */
export const MAX_RACING_ANCESTORS = 8;

type CommentRef = Pick<CommentRecord, 'id' | 'postKey'>;

export async function hasReplyRows({ reactions }: InteractionStore, commentId: string): Promise<boolean> {
  return (await incomingOf(reactions, Index.replies + commentId)(undefined, 1)).entries.length > 0;
}

/** The row of a removed comment. Without `record` its parent and time are unknown, so it is last at the top level. */
export function getPlaceholderRow(post: Key, commentId: string, record: CommentRecord | undefined): Edge {
  return {
    targetId: getThreadTarget(post, record?.parentId ?? ''),
    sourceId: Source.placeholder + commentId,
    segment: 0,
    stamp: record?.stamp ?? UNDATED,
  };
}

/** Returns each comment's record, or undefined if it is unknown or belongs to another post. */
export async function loadThreadRecords(
  { comments }: InteractionStore,
  refs: readonly CommentRef[],
): Promise<(CommentRecord | undefined)[]> {
  const records = await comments.get(refs.map(({ id }) => id));
  return refs.map(({ postKey }, index) => {
    const record = records[index];
    return record && keyFrom(record.postKey) === keyFrom(postKey) ? record : undefined;
  });
}

/** Keeps replies reachable after `added` and `removed` were stored, through at most `maxDepth` removed ancestors. */
export async function indexPlaceholders(
  store: InteractionStore,
  { added, removed }: Record<'added' | 'removed', readonly CommentRecord[]>,
  maxDepth: number,
): Promise<void> {
  const haveReplies = await Promise.all(removed.map(({ id }) => hasReplyRows(store, id)));
  let parents = [...removed.filter((_, index) => haveReplies[index]), ...added.flatMap(getParentRef)];
  const visited = new Set<string>();
  for (let depth = 0; depth < maxDepth && parents.length > 0; depth++) {
    const refs = parents.filter(({ id, postKey }) => {
      const name = keyFrom(postKey) + id;
      return !visited.has(name) && visited.add(name);
    });
    const records = await loadThreadRecords(store, refs);
    await store.reactions.addIncoming(
      refs.flatMap(({ id, postKey }, index) =>
        records[index]?.text ? [] : getPlaceholderRow(keyFrom(postKey), id, records[index]),
      ),
    );
    parents = records.flatMap((record) => (record?.text === '' ? getParentRef(record) : []));
  }
}

/** Writes the top-level and placeholder rows for the comments among `edges`, and returns their records. */
export async function backfillThreadIndex(store: InteractionStore, edges: readonly Edge[]): Promise<CommentRecord[]> {
  const commentEdges = edges.filter((edge) => kindOf(edge) === 'comment' && isLive(edge));
  const records = await store.comments.get(commentEdges.map(ownerOf));
  await store.reactions.addIncoming(
    commentEdges.flatMap((edge, index) => {
      const record = records[index];
      return record?.text && !record.parentId ? mirrorsOf(edge, record) : [];
    }),
  );
  const added = records.filter((record) => record !== undefined);
  await indexPlaceholders(store, { added, removed: [] }, Infinity);
  return added;
}

function getParentRef({ parentId, postKey }: CommentRecord): CommentRef[] {
  return parentId ? [{ id: parentId, postKey }] : [];
}
