import type { MarkRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { FindingKind } from '../../gen/feedmesh/v1/operations_pb.ts';
import { accountKeysOf } from '../model/cache-names.ts';
import type { Maintainer, RecordInit } from '../model/maintenance.ts';
import { recordVersion, UNDATED } from '../model/source-time.ts';
import type { Check } from '../model/verify.ts';
import { asBuffer } from '../platform/bytes.ts';
import type { CacheStore } from '../platform/cache/cache-store.ts';
import { endEdges } from '../platform/edges/changes.ts';
import { type Edge, type EdgeStore, PENDING, REMOVED } from '../platform/edges/edge-store.ts';
import { countTargets, recountTargets } from '../platform/edges/recount.ts';
import { incomingOf, pendingOf, sectionOf } from '../platform/edges/scan.ts';
import { joinSections, mapSection, type Section, singleStep, workThrough } from '../platform/sections.ts';
import { writeFollows } from './follow-writer.ts';
import { importRecords } from './import-records.ts';
import { profileFrom } from './load-graph.ts';
import type { Parts } from './parts.ts';
import { MarkKind, type MarkStore } from './store/graph-store.ts';

export function createMaintainer(parts: Parts, cache: CacheStore): Maintainer {
  const { follows, marks } = parts.store;
  return {
    import: (records, loadId) => importRecords(parts, records, loadId),
    export: (userId) =>
      joinSections(
        exportMarks(marks, userId),
        mapSection(follows.scanOutgoing(userId), (edges) => edges.map(edgeToRecord)),
        // Last, so that a removal that is archived during the export is not missed.
        mapSection(parts.store.scanArchivedRemovals(userId), (removals) =>
          removals.map((removal) => ('kind' in removal ? markToRecord(removal) : edgeToRecord(removal))),
        ),
      ),
    erase(userId) {
      const edges = joinSections(
        follows.scanOutgoing(userId),
        sectionOf(incomingOf(follows, userId)),
        sectionOf(pendingOf(follows, userId)),
      );
      return joinSections(
        workThrough(edges, async (some) => {
          const removals = await endEdges(follows, some, (changes) => writeFollows(parts.followWriter, changes));
          await Promise.all(removals.filter(({ sourceId }) => sourceId !== userId).map(follows.erasePair));
        }),
        singleStep(async () => {
          await Promise.all([follows.eraseOutgoing(userId), marks.erase(userId)]);
          // Reads hide all of an erased account already, but its profile and blocks must not stay in the shared cache.
          await cache.delete(accountKeysOf(userId));
        }),
      );
    },
  };
}

function edgeToRecord({ sourceId, targetId, stamp, segment }: Edge): RecordInit {
  const value = { userId: sourceId, targetId };
  return {
    fact: { case: segment === PENDING ? 'followRequest' : 'follow', value },
    ...recordVersion(stamp, segment === REMOVED),
  };
}

/**
 * A profile has several rows, which may span two pages. So the cursor starts with the length and the id of the user
 * whose profile ended the previous page, and the next page skips that profile.
 */
function exportMarks(store: MarkStore, userId: string | undefined): Section<RecordInit> {
  return async (cursor) => {
    const scanCursorOffset = 1 + (cursor[0] ?? 0);
    const exportedUserId = asBuffer(cursor.subarray(1, scanCursorOffset)).toString();
    const page = await store.scan(userId)(cursor.subarray(scanCursorOffset));
    const items = await toRecords(
      store,
      page.items.filter((mark) => mark.kind !== MarkKind.profile || mark.userId !== exportedUserId),
    );
    if (page.cursor.length === 0) return { items, cursor: page.cursor };
    const lastUserId = Buffer.from(page.items.findLast(({ kind }) => kind === MarkKind.profile)?.userId ?? '');
    return { items, cursor: Buffer.concat([Buffer.of(lastUserId.length), lastUserId, page.cursor]) };
  };
}

/** A profile is one record, with the time of its newest part. */
async function toRecords(store: MarkStore, marks: MarkRecord[]): Promise<RecordInit[]> {
  const withProfiles = new Set(marks.filter(({ kind }) => kind === MarkKind.profile).map(({ userId }) => userId));
  const profiles = [...withProfiles].map(async (userId): Promise<RecordInit> => {
    const parts = await store.ofKind(userId, MarkKind.profile, '');
    const version = recordVersion(Math.max(UNDATED, ...parts.map(({ stamp }) => stamp)), false);
    return { fact: { case: 'profile', value: profileFrom(parts) ?? { userId } }, ...version };
  });
  return [...marks.filter(({ kind }) => kind !== MarkKind.profile).map(markToRecord), ...(await Promise.all(profiles))];
}

function markToRecord({ userId, kind, listId, name, label, stamp, isSet }: MarkRecord): RecordInit {
  const facts: { [kind: number]: RecordInit['fact'] } = {
    [MarkKind.erased]: { case: 'erasedAccount', value: { userId } },
    [MarkKind.suspended]: { case: 'suspendedAccount', value: { userId } },
    [MarkKind.private]: { case: 'privateAccount', value: { userId } },
    [MarkKind.block]: { case: 'block', value: { userId, targetId: name } },
    [MarkKind.mute]: { case: 'mute', value: { userId, targetId: name } },
    [MarkKind.list]: { case: 'list', value: { userId, listId: name, name: label } },
    [MarkKind.member]: { case: 'listMember', value: { userId, listId, memberId: name } },
  };
  // An erasure is final, so its time decides nothing.
  return { fact: facts[kind], ...recordVersion(kind === MarkKind.erased ? UNDATED : stamp, !isSet) };
}

export function followerCountCheck(follows: EdgeStore, userIds: string[], settle: Check['settle']): Check {
  return {
    async compare() {
      const [saved, actual] = await Promise.all([follows.totals(userIds), countTargets(follows, userIds)]);
      return userIds.flatMap((userId, index) => {
        const detail = `followers: ${saved[index]} saved, ${actual[index]} rows`;
        return saved[index] === actual[index] ? [] : [{ kind: FindingKind.FOLLOWER_COUNT, userId, postId: '', detail }];
      });
    },
    settle,
    repair: () => recountTargets(follows, userIds),
  };
}
