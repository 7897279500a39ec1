import { create } from '@bufbuild/protobuf';
import { type EdgeChange, EdgeIntentSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Event, EventKind } from '../../gen/feedmesh/v1/event_pb.ts';
import { followingKeyOf } from '../model/cache-names.ts';
import { eventOf, type Outcome, outcomesOf } from '../model/event.ts';
import { encodeChange, Topic } from '../model/events.ts';
import { listDirtySegments } from '../model/segment-counter.ts';
import { eitherBlocks } from '../model/visibility.ts';
import { changeOf } from '../platform/edges/changes.ts';
import { type Edge, type EdgeStore, type Pair, PENDING, REMOVED } from '../platform/edges/edge-store.ts';
import { hasIncomingRow, readCurrent } from '../platform/edges/versions.ts';
import { storeChanges } from '../platform/edges/write.ts';
import { type Effects, JournaledWriter, type WriteContext } from '../platform/journal/writer.ts';
import { stampAbove } from '../platform/stamp.ts';
import { loadAccountsRelativeTo } from './load-graph.ts';
import type { GraphStore } from './store/graph-store.ts';

export type FollowWriter = JournaledWriter<typeof EdgeIntentSchema, Effects>;

export function createFollowWriter(context: WriteContext, store: GraphStore): FollowWriter {
  const { follows } = store;

  /** A block sets its mark and then looks for follows; this follows and then looks for a mark. One sees the other. */
  async function endIfBlocked(edge: Edge): Promise<void> {
    if (eitherBlocks(...(await loadAccountsRelativeTo(store, edge.sourceId, [edge.targetId]))))
      await sever(follows, writer, edge);
  }

  const writer: FollowWriter = new JournaledWriter(context, {
    topic: Topic.follows,
    schema: EdgeIntentSchema,
    async store({ changes, isImport }, isReplay) {
      const { settle } = await storeChanges(follows, changes, isReplay);
      const userIds = new Set(changes.map(({ sourceId }) => sourceId));
      // Started now, but not awaited before the reply: reads hide a follow that crosses a block.
      const resolvingRaces = Promise.all([
        settle(),
        ...(isImport ? [] : changes.filter(hasIncomingRow).map(endIfBlocked)),
      ]);
      resolvingRaces.catch(() => {});
      return {
        staleCacheKeys: [...userIds].map(followingKeyOf),
        changes: [...userIds].map((value) => encodeChange({ case: 'followsOf', value })),
        async complete() {
          const [settled] = await resolvingRaces;
          const events = isImport ? [] : outcomesOf(changes, settled).map(followEvent);
          return { events, followerSegments: listDirtySegments(changes, settled.removed) };
        },
        getOutageRecords: () => ({ followerSegments: listDirtySegments(changes) }),
      };
    },
  });
  return writer;
}

function followEvent({ edge, undone, again, approved }: Outcome): Event {
  const kind = edge.segment === PENDING ? EventKind.FOLLOW_REQUEST : EventKind.FOLLOW;
  return eventOf(kind, edge.stamp, { userId: edge.sourceId, targetId: edge.targetId, undone, again, approved });
}

export async function writeFollows(writer: FollowWriter, changes: EdgeChange[], isImport = false): Promise<void> {
  if (changes.length > 0) await writer.write(create(EdgeIntentSchema, { changes, isImport }));
}

/** The changes that end the follows and requests between two users. `stampOver` dates each, and spares one that is newer. */
export async function severing(
  follows: EdgeStore,
  { sourceId, targetId }: Pair,
  stampOver: (found: number) => number,
): Promise<EdgeChange[]> {
  const pairs = [
    { sourceId, targetId },
    { sourceId: targetId, targetId: sourceId },
  ];
  const found = await readCurrent(follows, pairs);
  return pairs.flatMap((pair, index) => {
    const foundStamp = found[index]?.stamp ?? 0;
    const stamp = stampOver(foundStamp);
    // A row for every user who blocks them would grow the other's partition without bound.
    const isNeeded = stamp > foundStamp && (index === 0 || hasIncomingRow(found[index]));
    return isNeeded ? [changeOf(pair, { stamp, segment: REMOVED }, found[index])] : [];
  });
}

export async function sever(follows: EdgeStore, writer: FollowWriter, pair: Pair, floor = 0): Promise<void> {
  await writeFollows(writer, await severing(follows, pair, (found) => stampAbove(Math.max(floor, found))));
}
