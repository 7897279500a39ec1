import type { CommentRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Key, keyFrom, keyFromHex, keyHex } from '../model/key.ts';
import { getReaction, REACTION_KINDS, type ReactionKind } from '../model/reaction-kinds.ts';
import type { Edge, Pair } from '../platform/edges/edge-store.ts';
import { incomingOf, sectionOf } from '../platform/edges/scan.ts';
import { joinSections, mapSection, type Section, skipEmptySteps } from '../platform/sections.ts';
import type { InteractionStore } from './store/interaction-store.ts';

// Every reaction is an edge from its user, or its comment, to a post and a kind. These names are stored.

export type UserKind = Exclude<ReactionKind, 'comment'>;

export const Source = { reactions: 'r', views: 'v', comment: 'c', placeholder: 'p' } as const;
/** In upper case, which no post's target starts with, and distinct from each reaction's `indexPrefix`. */
export const Index = { commentsBy: 'C', replies: 'R', topLevel: 'T' } as const;

/** Small, as saving a post's counts counts its last segment. */
export const MAX_SEGMENT_SIZE = 2000;

/** Sorts by the post's time. */
export function targetOf(post: Key, kind: ReactionKind): string {
  return keyHex(post) + getReaction(kind).code;
}

export function postOf({ targetId }: Pick<Pair, 'targetId'>): Key {
  return keyFromHex(targetId);
}

export function kindOf({ targetId }: Pick<Pair, 'targetId'>): ReactionKind {
  return REACTION_KINDS[Number(targetId.at(-1))] as ReactionKind;
}

/** The user's id, or the comment's. */
export function ownerOf({ sourceId }: Pick<Pair, 'sourceId'>): string {
  return sourceId.slice(1);
}

export function listCommentIds(edges: readonly Edge[]): string[] {
  return edges.filter((edge) => kindOf(edge) === 'comment').map(ownerOf);
}

export function reactionPair(userId: string, post: Key, kind: UserKind): Pair {
  const source = getReaction(kind).isView ? Source.views : Source.reactions;
  return { sourceId: source + userId, targetId: targetOf(post, kind) };
}

export function commentPair({ id, postKey }: CommentRecord): Pair {
  return { sourceId: Source.comment + id, targetId: targetOf(keyFrom(postKey), 'comment') };
}

/** The index of the replies to `parentId`, or of the top-level comments of `post` if `parentId` is empty. */
export function getThreadTarget(post: Key, parentId: string): string {
  return parentId ? Index.replies + parentId : Index.topLevel + keyHex(post);
}

/** The index rows of an edge: a user's likes and bookmarks hold its target, and the thread index its source. */
export function mirrorsOf(edge: Edge, comment: CommentRecord | undefined): Edge[] {
  const kind = kindOf(edge);
  const row = (targetId: string, sourceId: string): Edge => ({ targetId, sourceId, segment: 0, stamp: edge.stamp });
  const { indexPrefix } = getReaction(kind);
  if (indexPrefix) return [row(indexPrefix + ownerOf(edge), edge.targetId)];
  return kind === 'comment' && comment ? [row(getThreadTarget(postOf(edge), comment.parentId), edge.sourceId)] : [];
}

/** It outlasts the comment's deletion, so that erasing the author finds what is left. */
export function authorRowOf({ id, userId }: CommentRecord): Edge {
  return { targetId: Index.commentsBy + userId, sourceId: Source.comment + id, segment: 0, stamp: 1 };
}

/** A repost's key says whether it is news by the parity of its stamp. Up, so that it stays above what it replaces. */
export function asLiveRepost(stamp: number): number {
  return stamp - (stamp % 2) + 1;
}

/** Down, so that an exported repost is never newer than itself. */
export function asImportedRepost(stamp: number): number {
  return Math.max(2, stamp - (stamp % 2));
}

export function authorRows({ reactions }: InteractionStore, userId: string): Section<Edge> {
  return sectionOf(incomingOf(reactions, Index.commentsBy + userId));
}

export function reactionsBy(store: InteractionStore, userId: string): Section<Edge> {
  const { reactions, comments } = store;
  return joinSections(
    reactions.scanOutgoing(Source.reactions + userId),
    reactions.scanOutgoing(Source.views + userId),
    mapSection(authorRows(store, userId), async (rows) =>
      reactions.versions(
        (await comments.get(rows.map(ownerOf))).flatMap((comment) => (comment ? [commentPair(comment)] : [])),
      ),
    ),
  );
}

export function reactionsTo({ reactions }: InteractionStore, post: Key): Section<Edge> {
  return skipEmptySteps(
    joinSections(...REACTION_KINDS.map((kind) => sectionOf(incomingOf(reactions, targetOf(post, kind))))),
  );
}
