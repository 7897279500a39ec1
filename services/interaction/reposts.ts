import type { LoadRepostsRequest } from '../../gen/feedmesh/internal/v1/interaction_pb.ts';
import { PostIntentSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { Topic } from '../model/events.ts';
import { keyBytes, keyFrom, repostKey } from '../model/key.ts';
import type { Edge, EdgeStore } from '../platform/edges/edge-store.ts';
import { incomingOf } from '../platform/edges/scan.ts';
import { isLive } from '../platform/edges/versions.ts';
import type { Settled } from '../platform/edges/write.ts';
import type { Journal } from '../platform/journal/journal.ts';
import { type JournaledWrite, recordWrite } from '../platform/journal/writer.ts';
import { kindOf, ownerOf, postOf, reactionPair, targetOf } from './reaction-edges.ts';

// A repost is an edge here and an entry in Publish's outbox. Interaction records the outbox writes in the journal and does
// not run them, so a Repost call goes from Publish to Interaction and never back.

/** What is left to do for a write's reposts, in this order. */
export interface RepostWork {
  /** Publish runs these: at a call, or else by its relay. */
  outboxWrites: JournaledWrite[];
  /** For `deleteReplacedReposts`. */
  replaced: Edge[];
}

export const isRepost = (edge: Edge): boolean => kindOf(edge) === 'repost';

export async function recordOutboxWrites(journal: Journal, { current, removed }: Settled): Promise<RepostWork> {
  const recordEach = (edges: Edge[], action: 'create' | 'delete'): Promise<JournaledWrite>[] =>
    edges.filter(isLive).map((edge) => {
      const [authorId, post] = [ownerOf(edge), postOf(edge)];
      const value = { key: keyBytes(repostKey(authorId, post, edge.stamp)), authorId, repostOf: keyBytes(post) };
      return recordWrite(
        journal,
        { topic: Topic.posts, schema: PostIntentSchema },
        { intent: { case: action, value } },
      );
    });
  const replaced = removed.filter(isRepost);
  const writes = [...recordEach(replaced, 'delete'), ...recordEach([...current.values()].filter(isRepost), 'create')];
  return { outboxWrites: await Promise.all(writes), replaced };
}

/** A removal's range tombstone covers the row tombstones of the live versions before it. */
export async function deleteReplacedReposts(reactions: EdgeStore, replaced: Edge[]): Promise<void> {
  await Promise.all(replaced.map((edge) => reactions.removeOutgoing(edge, !isLive(edge))));
}

interface Reposts {
  reposts: { key: Uint8Array; authorId: string }[];
  areTooMany: boolean;
}

export async function loadReposts(
  reactions: EdgeStore,
  { key, userIds }: LoadRepostsRequest,
  maxListed: number,
): Promise<Reposts> {
  const post = keyFrom(key);
  const listed = (edges: Edge[]): Reposts => ({
    reposts: edges.map((edge) => ({
      key: keyBytes(repostKey(ownerOf(edge), post, edge.stamp)),
      authorId: ownerOf(edge),
    })),
    areTooMany: false,
  });
  if (userIds.length > 0)
    return listed(
      (await reactions.versions(userIds.map((userId) => reactionPair(userId, post, 'repost')))).filter(isLive),
    );
  const target = targetOf(post, 'repost');
  const [saved = 0] = await reactions.totals([target]);
  const all = saved > maxListed ? undefined : await incomingOf(reactions, target)(undefined, maxListed);
  return all && !all.hasMore ? listed(all.entries) : { reposts: [], areTooMany: true };
}
