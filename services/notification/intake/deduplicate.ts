import { NotificationKind } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { DAY_MS } from '../../model/time.ts';
import { digestOf } from '../../platform/bytes.ts';
import {
  type Group,
  type Growth,
  indexByName,
  isExpired,
  isMention,
  isOvertaken,
  nameOf,
  printOfAction,
  type Subject,
} from '../groups.ts';
import { ACTION_BUCKET_BYTES, KEPT_MS, type NotificationStore } from '../store/notification-store.ts';
import type { Notice } from './address-events.ts';

// A recipient was notified of an action if its fingerprint is in one of their groups, or was evicted from one.

const { FOLLOW } = NotificationKind;
/** A viral post's evictions of one step then take this many partition writes, and 10M of them 50 MB a partition. */
const BUCKETS_PER_SUBJECT = 4;

/** Removes each redo of an action that its recipient, the owner of `groups`, was already notified of. */
export async function removeNotifiedRedos(
  store: NotificationStore,
  groups: readonly Group[],
  notices: readonly Notice[],
): Promise<readonly Notice[]> {
  if (!notices.some(({ isRedo }) => isRedo)) return notices;
  const originals = notices.filter(({ isRedo }) => !isRedo);
  const retainedKeys = new Set([...listActions(groups), ...originals].map(getActionKey));
  const wasNotified = await Promise.all(
    notices.map(async ({ isRedo, userId, actorId, subject }) => {
      if (!isRedo) return false;
      const keys = listEquivalentSubjects(subject).map((each) =>
        formatActionKey(each, printOfAction(each, { userId: actorId, commentId: '' })),
      );
      if (keys.some((key) => retainedKeys.has(key))) return true;
      return store.hasEvictedAction(keys.map((key) => getActionId(userId, key)));
    }),
  );
  return notices.filter((_, index) => !wasNotified[index]);
}

/** Sets `isFirstDelivery` on each notice that is overtaken in `groups` and was never evicted from them. */
export function markFirstDeliveries(
  store: NotificationStore,
  groups: readonly Group[],
  notices: readonly Notice[],
): Promise<Notice[]> {
  const groupsByName = indexByName(groups);
  return Promise.all(
    notices.map(async (notice) => {
      if (!isOvertaken(groupsByName.get(nameOf(notice.subject)), notice.arrival)) return notice;
      const wasEvicted = await store.hasEvictedAction([getActionId(notice.userId, getActionKey(notice))]);
      return { ...notice, isFirstDelivery: !wasEvicted };
    }),
  );
}

/** Returns the ids of the actions in `previousGroups` or `added` that `updatedGroups` does not retain. */
export function getEvictedActionIds(
  userId: string,
  previousGroups: readonly Group[],
  added: readonly Growth[],
  updatedGroups: readonly Group[],
): Buffer[] {
  // `grow` returns the same object for a group that it did not change.
  const [previous, updated] = [new Set(previousGroups), new Set(updatedGroups)];
  const addedNames = new Set(added.map(({ subject }) => nameOf(subject)));
  const retaining = updatedGroups.filter((group) => !previous.has(group) || addedNames.has(nameOf(group)));
  const retainedKeys = new Set(listActions(retaining).map(getActionKey));
  const keys = new Set(
    [...listActions([...previous.difference(updated)]), ...added.filter(needsFingerprint)].map(getActionKey),
  );
  return [...keys.difference(retainedKeys)].map((key) => getActionId(userId, key));
}

/** Follows are grouped by day, so an earlier follow may be in the group of any retained day. */
function listEquivalentSubjects(subject: Subject): Subject[] {
  if (subject.kind !== FOLLOW) return [subject];
  return Array.from({ length: KEPT_MS / DAY_MS + 1 }, (_, ageDays) => ({
    ...subject,
    detail: String(Number(subject.detail) - ageDays * DAY_MS),
  }));
}

function listActions(groups: readonly Group[]): Growth[] {
  return groups
    .flatMap((subject) => subject.arrivals.map((arrival) => ({ subject, arrival })))
    .filter(needsFingerprint);
}

/** A mention's group has one arrival, so it never evicts any. */
function needsFingerprint({ subject, arrival }: Growth): boolean {
  return !isMention(subject) && !isExpired(arrival);
}

function getActionKey({ subject, arrival }: Growth): string {
  return formatActionKey(subject, arrival.print);
}

function formatActionKey(subject: Subject, fingerprint: number): string {
  return fingerprint.toString(16).padStart(8, '0') + nameOf(subject);
}

/** A stored format: a bucket, then the fingerprint. */
function getActionId(userId: string, actionKey: string): Buffer {
  const fingerprint = Buffer.from(actionKey.slice(0, 8), 'hex');
  const bucket = digestOf(userId, actionKey.slice(8), String(fingerprint.readUInt8() % BUCKETS_PER_SUBJECT));
  return Buffer.concat([bucket.subarray(0, ACTION_BUCKET_BYTES), fingerprint]);
}
