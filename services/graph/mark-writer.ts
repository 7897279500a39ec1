import { create } from '@bufbuild/protobuf';
import { MarkIntentSchema, type MarkRecord, MarkRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Event, EventKind } from '../../gen/feedmesh/v1/event_pb.ts';
import { accountKeysOf } from '../model/cache-names.ts';
import { eventOf } from '../model/event.ts';
import { encodeChange, Jobs, Topic } from '../model/events.ts';
import { encodeJob } from '../platform/jobs/jobs.ts';
import { type Effects, JournaledWriter, type WriteContext } from '../platform/journal/writer.ts';
import { stampAbove } from '../platform/stamp.ts';
import { type FollowWriter, sever } from './follow-writer.ts';
import { anyErased } from './load-graph.ts';
import { type GraphStore, MarkKind, type MarkName } from './store/graph-store.ts';

export type MarkWriter = JournaledWriter<typeof MarkIntentSchema, Effects>;

export function createMarkWriter(context: WriteContext, store: GraphStore, followWriter: FollowWriter): MarkWriter {
  return new JournaledWriter(context, {
    topic: Topic.marks,
    schema: MarkIntentSchema,
    jobType: Jobs.statusChange,
    async store({ marks, isImport }, isReplay) {
      // A mark has one row: either it is there, or the call had no effect. Writing it late could undo a newer call.
      if (!isReplay) await store.marks.put(marks);
      for (const mark of isImport ? [] : marks.filter(({ kind }) => kind === MarkKind.block)) {
        const block = await store.marks.get(mark);
        if (block?.isSet)
          await sever(store.follows, followWriter, { sourceId: block.userId, targetId: block.name }, block.stamp);
      }
      const changes = new Map(marks.map(changeFor).map((change) => [change.toString(), change]));
      // Interaction updates what ranking counts for these accounts.
      const userIds = marks.filter(({ kind }) => kind === MarkKind.suspended).map(({ userId }) => userId);
      return {
        staleCacheKeys: [...new Set(marks.flatMap(staleKeysFor))],
        changes: [...changes.values()],
        encodeJob: userIds.length > 0 ? (entryId) => encodeJob(Jobs.statusChange, { entryId, userIds }) : undefined,
        async complete() {
          if (isImport) return {};
          const stored = isReplay ? await Promise.all(marks.map((mark) => store.marks.get(mark))) : marks;
          // The parts of a profile give one event.
          return { events: [...new Map(stored.flatMap(eventsFor).map((event) => [event.id, event])).values()] };
        },
      } satisfies Effects;
    },
  });
}

export function markAbove(
  { userId, kind, name, listId }: MarkName,
  found: MarkRecord | undefined,
  isSet: boolean,
  label = '',
): MarkRecord {
  return create(MarkRecordSchema, { userId, kind, name, listId, isSet, label, stamp: stampAbove(found?.stamp ?? 0) });
}

export async function writeMarks(writer: MarkWriter, marks: MarkRecord[], isImport = false): Promise<void> {
  if (marks.length > 0) await writer.write(create(MarkIntentSchema, { marks, isImport }));
}

export async function setMark(
  { store, markWriter }: { store: GraphStore; markWriter: MarkWriter },
  name: MarkName,
  isSet: boolean,
  label = '',
): Promise<void> {
  const found = await store.marks.get(name);
  if (!found && !isSet && (await anyErased(store, [name.userId]))) return;
  // A repeat keeps its place in listings, and still does every step.
  const isRepeat = found?.isSet && isSet && found.label === label;
  await writeMarks(markWriter, [isRepeat ? found : markAbove(name, found, isSet, label)]);
}

function staleKeysFor({ userId, kind }: MarkRecord): string[] {
  return kind === MarkKind.list || kind === MarkKind.member ? [] : accountKeysOf(userId);
}

function changeFor({ userId, kind, name, listId }: MarkRecord): Uint8Array {
  if (kind === MarkKind.list || kind === MarkKind.member)
    return encodeChange({ case: 'list', value: { userId, listId: listId || name } });
  return encodeChange({ case: kind === MarkKind.mute ? 'followsOf' : 'accountOf', value: userId });
}

/** Lists are their owner's alone, and give none. */
function eventsFor(mark: MarkRecord | undefined): Event[] {
  if (!mark || mark.kind === MarkKind.list || mark.kind === MarkKind.member) return [];
  const { userId, kind, name, stamp, isSet } = mark;
  const pairFields = { userId, targetId: name, undone: !isSet };
  if (kind === MarkKind.block) return [eventOf(EventKind.BLOCK, stamp, pairFields)];
  if (kind === MarkKind.mute) return [eventOf(EventKind.MUTE, stamp, pairFields)];
  return [eventOf(kind === MarkKind.erased ? EventKind.ACCOUNT_ERASED : EventKind.ACCOUNT_UPDATED, stamp, { userId })];
}
