import { create } from '@bufbuild/protobuf';
import {
  type CommentRecord,
  type EdgeChange,
  type EdgeIntent,
  EdgeIntentSchema,
  type Engagement,
  EngagementKind,
  EngagementSchema,
} from '../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Event, EventKind } from '../../gen/feedmesh/v1/event_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { PostView } from '../hydration/post-view.ts';
import type { PublishClient } from '../hydration/service-clients.ts';
import { eventOf, type Outcome, outcomesOf } from '../model/event.ts';
import { Topic } from '../model/events.ts';
import { keyBytes, packKeys, unpackKeys } from '../model/key.ts';
import { getReaction } from '../model/reaction-kinds.ts';
import { listDirtySegments } from '../model/segment-counter.ts';
import { assignSegments, replacedBy } from '../platform/edges/changes.ts';
import type { Edge, Segment, SegmentCount } from '../platform/edges/edge-store.ts';
import { isLive, pairName } from '../platform/edges/versions.ts';
import { type Settled, storeChanges } from '../platform/edges/write.ts';
import { type Effects, JournaledWriter, type WriteContext } from '../platform/journal/writer.ts';
import type { CountDelta, LiveCounts } from './counts/live.ts';
import type { Exclusions } from './exclusions.ts';
import { ownReactionsKey } from './own-reactions.ts';
import {
  authorRowOf,
  commentPair,
  kindOf,
  MAX_SEGMENT_SIZE,
  mirrorsOf,
  ownerOf,
  postOf,
  Source,
} from './reaction-edges.ts';
import { deleteReplacedReposts, isRepost, type RepostWork, recordOutboxWrites } from './reposts.ts';
import type { InteractionStore } from './store/interaction-store.ts';
import { indexPlaceholders, MAX_RACING_ANCESTORS } from './threads/thread-index.ts';

interface WriterOptions extends WriteContext {
  store: InteractionStore;
  publish: PublishClient;
  live: LiveCounts;
  hydrator: Hydrator;
  exclusions: Exclusions;
  segmentSize: number;
}

type WriteResult = Effects & { repostWork?: RepostWork };

interface WriteOptions {
  /** The record of each comment among the changes. */
  comments?: CommentRecord[];
  isImport?: boolean;
  /** Of the changes' targets, if the caller has read them. */
  lastSegments?: SegmentCount[];
  /** The caller does the returned work. */
  defersReposts?: boolean;
}

/**
 * Writes any number of reactions under one journal entry. A like takes three round trips before its reply: `Reactor`
 * reads its current version and its post's last segment; the journal records it; `store` writes its three rows. Then
 * `complete` adds it to the live count, resolves races, and returns its records for the event log, from which
 * `startSegmentCounter` saves the count, Ranking derives heat and affinity, and Notification tells the author.
 */
export class ReactionWriter {
  private readonly journaled: JournaledWriter<typeof EdgeIntentSchema, WriteResult>;

  constructor(private readonly options: WriterOptions) {
    this.journaled = new JournaledWriter(options, {
      topic: Topic.reactions,
      schema: EdgeIntentSchema,
      store: (intent, isReplay) => this.store(intent, isReplay),
    });
  }

  async write(
    changes: EdgeChange[],
    { comments = [], isImport = false, lastSegments, defersReposts }: WriteOptions = {},
  ): Promise<RepostWork | undefined> {
    if (changes.length === 0) return undefined;
    const { store, segmentSize } = this.options;
    await assignSegments(store.reactions, changes, Math.min(segmentSize, MAX_SEGMENT_SIZE), lastSegments);
    const { repostWork } = await this.journaled.write(create(EdgeIntentSchema, { changes, comments, isImport }));
    return defersReposts ? repostWork : this.finishReposts(repostWork);
  }

  private async finishReposts(work: RepostWork | undefined): Promise<undefined> {
    if (!work) return;
    await this.options.publish.storeReposts({ outboxWrites: work.outboxWrites });
    await deleteReplacedReposts(this.options.store.reactions, work.replaced);
  }

  /** Call after saving the counts of `segments`. If Redis is unavailable, the journal resets them once it is back. */
  async checkLiveCounts(segments: Segment[]): Promise<void> {
    await this.options.live
      .resetMismatches(segments)
      .catch(() => this.journaled.write(create(EdgeIntentSchema, { recountedPosts: packKeys(segments.map(postOf)) })));
  }

  private async store(
    { changes, comments, isImport, recountedPosts }: EdgeIntent,
    isReplay: boolean,
  ): Promise<WriteResult> {
    const { platform, store, hydrator, live, exclusions } = this.options;
    if (recountedPosts.length > 0) return live.getResetEffects(unpackKeys(recountedPosts));
    const commentsBySource = new Map(comments.map((comment) => [Source.comment + comment.id, comment]));
    if (comments.length > 0) {
      await store.reactions.addIncoming(comments.map(authorRowOf));
      await Promise.all(comments.filter(({ text }) => text !== '').map((comment) => store.comments.put(comment)));
    }
    const { settled: settledEarly, settle } = await storeChanges(store.reactions, changes, isReplay, {
      isUnordered: true,
      mirrorsOf: (edge) => mirrorsOf(edge, commentsBySource.get(edge.sourceId)),
      defersRemoval: isRepost,
    });
    const repostWork = changes.some(isRepost) ? await recordOutboxWrites(platform.journal, await settle()) : undefined;
    // The outbox writes are durable, and another replay would only record them again.
    if (isReplay)
      await this.finishReposts(repostWork).catch((error) => platform.background.warn('storing reposts', error));
    if (comments.length > 0) await this.storeCommentRows(await settle(), commentsBySource, isImport);

    const getUserId = (edge: Edge): string => commentsBySource.get(edge.sourceId)?.userId ?? ownerOf(edge);
    const owners = changes.filter(({ sourceId }) => sourceId.startsWith(Source.reactions)).map(ownerOf);
    return {
      repostWork,
      staleCacheKeys: [...new Set(owners)].map(ownReactionsKey),
      changes: [],
      async complete() {
        await platform.waitForBatch();
        // Before the event, so that the save which it causes resets a delta that was wrong.
        const [settled] = await Promise.all([settle(), live.add(isReplay ? [] : listDeltas(changes, settledEarly))]);
        const [events] = await Promise.all([
          isImport ? [] : reactionEvents(hydrator, outcomesOf(changes, settled), commentsBySource),
          exclusions.recordWrites(
            changes.map((pair) => ({ pair, userId: getUserId(pair) })),
            isImport,
          ),
        ]);
        // The stored edges, not `changes`: a replayed change may not have been applied. Imported reactions add no heat.
        const engagements = [...settled.current.values()].flatMap((edge) =>
          isImport && isLive(edge) ? [] : (toEngagement(edge, getUserId(edge)) ?? []),
        );
        return { events, engagements, reactionSegments: listDirtySegments(changes, settled.removed) };
      },
      getOutageRecords: () => ({ reactionSegments: listDirtySegments(changes) }),
    };
  }

  /** Brings comments' texts and the thread index in line with the current edges. */
  private async storeCommentRows(
    { current }: Settled,
    commentsBySource: ReadonlyMap<string, CommentRecord>,
    isImport: boolean,
  ): Promise<void> {
    const { store } = this.options;
    await Promise.all(
      [...current.values()].map((edge) => {
        const comment = commentsBySource.get(edge.sourceId);
        return !isLive(edge) && comment && store.comments.put({ ...comment, text: '' });
      }),
    );
    const { added = [], removed = [] } = Object.groupBy(commentsBySource.values(), (comment) =>
      isLive(current.get(pairName(commentPair(comment)))) ? 'added' : 'removed',
    );
    await indexPlaceholders(store, { added, removed }, isImport ? Infinity : MAX_RACING_ANCESTORS);
  }
}

/** A change counts by what it replaced, unless it is known to have lost a race. The save corrects the rest. */
function listDeltas(changes: EdgeChange[], settled: Settled | undefined): CountDelta[] {
  return changes
    .filter((change) => !settled || settled.current.get(pairName(change))?.stamp === change.stamp)
    .map((change) => ({ edge: change, delta: Number(isLive(change)) - Number(isLive(replacedBy(change))) }))
    .filter(({ delta }) => delta !== 0);
}

/** None for a deleted post, whose own event stands for its reactions. `comments` are by their edges' sources. */
async function reactionEvents(
  hydrator: Hydrator,
  outcomes: readonly Outcome[],
  comments: ReadonlyMap<string, CommentRecord>,
): Promise<Event[]> {
  const reported = outcomes.filter(({ edge }) => getReaction(kindOf(edge)).eventKind);
  if (reported.length === 0) return [];
  const posts = await (await hydrator.sync()).posts.getMany(reported.map(({ edge }) => postOf(edge)));
  return reported.flatMap(({ edge, undone, again }, index) => {
    const [post, comment] = [posts[index], comments.get(edge.sourceId)];
    if (!(post instanceof PostView)) return [];
    return eventOf(getReaction(kindOf(edge)).eventKind as EventKind, edge.stamp, {
      ...{ userId: comment?.userId ?? ownerOf(edge), targetId: post.authorId, postId: post.id },
      ...{ commentId: comment?.id, parentId: comment?.parentId, undone, again },
    });
  });
}

function toEngagement(edge: Edge, userId: string): Engagement | undefined {
  const kind = getReaction(kindOf(edge)).engagement?.kind;
  if (!kind) return undefined;
  const commentId = kind === EngagementKind.COMMENT ? ownerOf(edge) : '';
  const fields = { userId, postKey: keyBytes(postOf(edge)), kind, commentId, stamp: edge.stamp, isOn: isLive(edge) };
  return create(EngagementSchema, fields);
}
