import { create } from '@bufbuild/protobuf';
import { type MarkRecord, MarkRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import {
  AccountStatus,
  type BatchGetProfilesRequest,
  type BatchGetRelationshipsRequest,
  type Relationship,
  type UpdateAccountRequest,
  type UpdateProfileRequest,
} from '../../gen/feedmesh/v1/graph_pb.ts';
import { type Profile, ProfileSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { toNonFollowerViewer } from '../hydration/accounts.ts';
import { checkCustom } from '../model/custom.ts';
import { checkId, checkIds, checkOptionalId, checkText, MAX_URI_BYTES, partsToChange } from '../model/fields.ts';
import { checkMayAdd, checkNotErased, maySee, PRESENCE } from '../model/visibility.ts';
import { PENDING } from '../platform/edges/edge-store.ts';
import { isLive, readCurrent } from '../platform/edges/versions.ts';
import { stampAbove } from '../platform/stamp.ts';
import { byUser, loadAccountsRelativeTo, loadStanding, profileFrom } from './load-graph.ts';
import { setMark, writeMarks } from './mark-writer.ts';
import type { Parts } from './parts.ts';
import { MarkKind, markName } from './store/graph-store.ts';

// Every item carries its author's profile, so these are small.
const MAX_NAME_BYTES = 256;
const MAX_CUSTOM_BYTES = 1024;

/** Stored names. Each is a mark of its own, so that a user's new name cannot undo the app's change to `custom`. */
const PARTS = { name: 'name', avatar_uri: 'avatarUri', custom: 'custom' } as const;
type Part = keyof typeof PARTS;
type Fields = Pick<Profile, 'userId' | 'name' | 'avatarUri' | 'custom'>;

interface AccountReply {
  account: { userId: string; isPrivate: boolean; status: AccountStatus };
}

export async function getAccount({ store }: Parts, userId: string): Promise<AccountReply> {
  checkId('user_id', userId);
  const { isPrivate, status } = await loadStanding(store, userId);
  return { account: { userId, isPrivate, status } };
}

export async function updateAccount(parts: Parts, { userId, isPrivate }: UpdateAccountRequest): Promise<AccountReply> {
  checkId('user_id', userId);
  checkMayAdd(await loadStanding(parts.store, userId), 'user_id');
  if (isPrivate !== undefined) await setMark(parts, markName(userId, MarkKind.private), isPrivate);
  return getAccount(parts, userId);
}

export async function storeAccountStatus(parts: Parts, userId: string, status: AccountStatus): Promise<void> {
  if (status === AccountStatus.ERASED) return setMark(parts, markName(userId, MarkKind.erased), true);
  checkNotErased(await loadStanding(parts.store, userId), 'user_id');
  return setMark(parts, markName(userId, MarkKind.suspended), status === AccountStatus.SUSPENDED);
}

export async function getRelationships(
  { store, limits }: Parts,
  { userId, targetIds }: BatchGetRelationshipsRequest,
): Promise<Omit<Relationship, '$typeName'>[]> {
  checkId('user_id', userId);
  checkIds('target_ids', targetIds, limits.maxPageSize);
  const outgoingPairs = targetIds.map((targetId) => ({ sourceId: userId, targetId }));
  const incomingPairs = targetIds.map((sourceId) => ({ sourceId, targetId: userId }));
  const [outgoing, incoming, [user, ...targets], mutes] = await Promise.all([
    readCurrent(store.follows, outgoingPairs),
    readCurrent(store.follows, incomingPairs),
    loadAccountsRelativeTo(store, userId, targetIds),
    store.marks.getMany(targetIds.map((targetId) => markName(userId, MarkKind.mute, targetId))),
  ]);
  return targets.map(({ id, status, blocks }, index) => {
    const exists = status !== AccountStatus.ERASED && user.status !== AccountStatus.ERASED;
    const [blocking, blockedBy] = [exists && user.blocks.has(id), exists && blocks.has(userId)];
    // Rows may outlast a block or an erasure for a moment.
    const [out, back] = exists && !blocking && !blockedBy ? [outgoing[index], incoming[index]] : [];
    return {
      targetId: id,
      following: isLive(out),
      followedBy: isLive(back),
      requested: out?.segment === PENDING,
      requestedBy: back?.segment === PENDING,
      blocking,
      blockedBy,
      muting: exists && mutes[index]?.isSet === true,
    };
  });
}

export function profileMarks(fields: Fields, stamp: number, parts = Object.keys(PARTS) as Part[]): MarkRecord[] {
  checkId('user_id', fields.userId);
  checkText('name', fields.name, MAX_NAME_BYTES);
  checkText('avatar_uri', fields.avatarUri, MAX_URI_BYTES);
  checkCustom(fields.custom, MAX_CUSTOM_BYTES);
  return parts.map((part) => {
    const value = fields[PARTS[part]];
    const name = markName(fields.userId, MarkKind.profile, part);
    return create(MarkRecordSchema, { ...name, stamp, isSet: Boolean(value), profile: { [PARTS[part]]: value } });
  });
}

export async function updateProfile({ store, markWriter }: Parts, request: UpdateProfileRequest): Promise<Profile> {
  const { userId, name, avatarUri, custom } = request;
  checkId('user_id', userId);
  const marks = profileMarks(request, 0, partsToChange(request.updateMask, { name, avatar_uri: avatarUri, custom }));
  const [user, found] = await Promise.all([
    loadStanding(store, userId),
    store.marks.ofKind(userId, MarkKind.profile, ''),
  ]);
  checkMayAdd(user, 'user_id');
  const stamp = stampAbove(Math.max(0, ...found.map((mark) => mark.stamp)));
  for (const mark of marks) mark.stamp = stamp;
  await writeMarks(markWriter, marks);
  const others = found.filter((old) => !marks.some((mark) => mark.name === old.name));
  return profileFrom([...others, ...marks]) ?? create(ProfileSchema, { userId });
}

export async function getProfiles(
  { store, limits }: Parts,
  { viewerId, userIds }: BatchGetProfilesRequest,
): Promise<Profile[]> {
  checkOptionalId('viewer_id', viewerId);
  checkIds('user_ids', userIds, limits.maxPageSize);
  const [[account, ...owners], parts] = await Promise.all([
    loadAccountsRelativeTo(store, viewerId, userIds),
    store.marks.ofKinds([...new Set(userIds)], [MarkKind.profile]),
  ]);
  const viewer = toNonFollowerViewer(account);
  return byUser(userIds, parts).flatMap(
    (userParts, index) => (maySee(viewer, owners[index], PRESENCE, true) && profileFrom(userParts)) || [],
  );
}
