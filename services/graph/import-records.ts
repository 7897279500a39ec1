import { create } from '@bufbuild/protobuf';
import { type MarkRecord, MarkRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Record } from '../../gen/feedmesh/v1/record_pb.ts';
import { checkId, invalidField } from '../model/fields.ts';
import { LoadTally } from '../model/load-tally.ts';
import { stampOfRecord } from '../model/source-time.ts';
import { assignSegments, selectNewerChanges } from '../platform/edges/changes.ts';
import { type Edge, type EdgeStore, PENDING, REMOVED } from '../platform/edges/edge-store.ts';
import { currentVersions, hasIncomingRow, isLive, readCurrent } from '../platform/edges/versions.ts';
import { profileMarks } from './accounts.ts';
import { checkList, checkMember } from './collections.ts';
import { checkPair } from './follow.ts';
import { severing, writeFollows } from './follow-writer.ts';
import { loadMarks } from './load-graph.ts';
import { writeMarks } from './mark-writer.ts';
import type { Parts } from './parts.ts';
import { type GraphStore, getMarkKey, MarkKind, type MarkName, type MarkStore, markName } from './store/graph-store.ts';

/** Requests have no segments, and a read cannot stop between the tombstones of one stamp. */
export const MAX_REQUESTS_PER_STAMP = 10_000;

export async function importRecords(parts: Parts, records: Record[], loadId: string): Promise<LoadTally> {
  const { store, markWriter } = parts;
  const tally = new LoadTally();
  const excessIndexes = await findExcessRequests(store.follows, records);
  const rows = tally.accept(records, (record, index) => {
    if (!excessIndexes.has(index)) return fromRecord(record);
    throw invalidField('time', `is the same in over ${MAX_REQUESTS_PER_STAMP} follow requests to this account`);
  });
  const profiles = await Promise.all(rows.filter(Array.isArray).map((parts) => unlessStored(store, parts)));
  const marks = [...rows.filter((row) => 'kind' in row), ...profiles.flat()];
  const edges = rows.filter((row) => 'segment' in row);
  const changedEdgeCount = await importEdges(parts, edges, loadId);

  const newer = await newerMarks(store, marks);
  await writeMarks(markWriter, newer, true);
  await endWhatIsOlder(parts, marks);
  const taken = new Set(newer);
  const takenRecords = rows.filter((row) =>
    Array.isArray(row) ? row.some((mark) => taken.has(mark)) : taken.has(row as MarkRecord),
  );
  tally.count(rows.length, changedEdgeCount + takenRecords.length);
  return tally;
}

/** The indexes of the new follow requests among `records` that would exceed MAX_REQUESTS_PER_STAMP. */
async function findExcessRequests(follows: EdgeStore, records: Record[]): Promise<Set<number>> {
  const requests = new LoadTally()
    .accept(records, (record, index) =>
      record.fact.case === 'followRequest' && !record.removed ? [{ ...(fromRecord(record) as Edge), index }] : [],
    )
    .flat();
  const current = await readCurrent(follows, requests);
  const added = requests.filter(({ stamp }, index) => stamp > (current[index]?.stamp ?? 0));
  const groups = [...Map.groupBy(added, ({ stamp, targetId }) => `${stamp}:${targetId}`).values()];
  const storedCounts = await Promise.all(groups.map(([first]) => follows.countRowsAtStamp(first as Edge)));
  const excess = groups.flatMap((group, index) =>
    group.slice(Math.max(0, MAX_REQUESTS_PER_STAMP - (storedCounts[index] as number))),
  );
  return new Set(excess.map(({ index }) => index));
}

/** Returns the number of pairs that changed. Removals and requests are journaled in a bulk load too. */
async function importEdges(parts: Parts, edges: Edge[], loadId: string): Promise<number> {
  const { store, followWriter, bulkFollowWriter, limits } = parts;
  const [storedVersions, allowed] = await Promise.all([
    store.follows.versions([...currentVersions(edges).values()]),
    omitBlockedSince(store.marks, edges),
  ]);
  const changes = selectNewerChanges(allowed, storedVersions);
  const journaled = loadId ? changes.filter((change) => !isLive(change)) : changes;
  if (loadId) await bulkFollowWriter.write(loadId, changes.filter(isLive), storedVersions);
  else await assignSegments(store.follows, changes, limits.segmentSize);
  await writeFollows(followWriter, journaled, true);
  return changes.length;
}

/**
 * Omits the imported follows and requests whose target has blocked or unblocked the follower since. A block by the
 * follower needs no check: it leaves an unfollow, which overrules an older import.
 */
async function omitBlockedSince(marks: MarkStore, edges: readonly Edge[]): Promise<Edge[]> {
  const blocks = await marks.getMany(
    edges.map(({ sourceId, targetId }) => markName(targetId, MarkKind.block, sourceId)),
  );
  return edges.filter((edge, index) => !hasIncomingRow(edge) || edge.stamp > (blocks[index]?.stamp ?? 0));
}

/** An export gives a profile the version of its newest part, so that version is no change. */
async function unlessStored(store: GraphStore, parts: MarkRecord[]): Promise<MarkRecord[]> {
  const { userId, stamp } = parts[0] as MarkRecord;
  const stored = await store.marks.ofKind(userId, MarkKind.profile, '');
  return stored.some((part) => part.stamp === stamp) ? [] : parts;
}

async function newerMarks(store: GraphStore, marks: MarkRecord[]): Promise<MarkRecord[]> {
  const versions = Map.groupBy(marks, getMarkKey);
  const newest = [...versions.values()].map((same) => same.reduce((a, b) => (b.stamp > a.stamp ? b : a)));
  const found = await store.marks.getMany(newest);
  return newest.filter((mark, index) => mark.stamp > (found[index]?.stamp ?? 0));
}

/** A block ends the follows before it, and a list's removal its members, even if they have been undone since. */
async function endWhatIsOlder({ store, followWriter, markWriter }: Parts, marks: MarkRecord[]): Promise<void> {
  const blocks = marks.filter(({ kind, isSet }) => kind === MarkKind.block && isSet);
  const endings = await Promise.all(
    blocks.map(({ userId, name, stamp }) =>
      severing(store.follows, { sourceId: userId, targetId: name }, () => stamp + 1),
    ),
  );
  await writeFollows(followWriter, [...currentVersions(endings.flat()).values()], true);
  for (const { userId, name, stamp } of marks.filter(({ kind, isSet }) => kind === MarkKind.list && !isSet)) {
    const older = (await loadMarks(store, userId, MarkKind.member, name)).filter((member) => member.stamp < stamp);
    const cleared = older.map((member) => ({ ...member, stamp, isSet: false }));
    await writeMarks(markWriter, cleared, true);
  }
}

function fromRecord(record: Record): Edge | MarkRecord | MarkRecord[] {
  const { fact, removed } = record;
  const stamp = stampOfRecord(record);
  const mark = (name: MarkName, label = ''): MarkRecord => {
    checkId('user_id', name.userId);
    return create(MarkRecordSchema, { ...name, stamp, isSet: !removed, label: removed ? '' : label });
  };
  switch (fact.case) {
    case 'follow':
    case 'followRequest': {
      const { sourceId, targetId } = checkPair(fact.value);
      return { sourceId, targetId, stamp, segment: removed ? REMOVED : fact.case === 'follow' ? 0 : PENDING };
    }
    case 'privateAccount':
      return mark(markName(fact.value.userId, MarkKind.private));
    case 'suspendedAccount':
      return mark(markName(fact.value.userId, MarkKind.suspended));
    case 'block':
    case 'mute':
      return mark(markName(fact.value.userId, MarkKind[fact.case], checkPair(fact.value, fact.case).targetId));
    case 'profile':
      return profileMarks(removed ? { userId: fact.value.userId, name: '', avatarUri: '' } : fact.value, stamp);
    case 'list':
      return mark(checkList(fact.value, fact.value.name), fact.value.name);
    case 'listMember':
      return mark(checkMember(fact.value));
    default:
      throw invalidField('fact', 'is not one of the graph');
  }
}
