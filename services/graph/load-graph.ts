import { create, merge, toBinary } from '@bufbuild/protobuf';
import type { MarkRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { type Profile, ProfileSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { type AccountFields, type FollowingFields, toAccount } from '../hydration/accounts.ts';
import type { Account } from '../model/visibility.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { isLive } from '../platform/edges/versions.ts';
import { type GraphStore, MarkKind, markName, SHOWN_KINDS } from './store/graph-store.ts';

export async function loadFollows(store: GraphStore, userId: string): Promise<Edge[]> {
  return (await store.follows.listOutgoing(userId)).filter(isLive);
}

/** The marks that are set. */
export async function loadMarks(
  { marks }: GraphStore,
  userId: string,
  kind: number,
  listId = '',
): Promise<MarkRecord[]> {
  return (await marks.ofKind(userId, kind, listId)).filter(({ isSet }) => isSet);
}

export async function loadAccountsWithProfiles(
  { marks }: GraphStore,
  userIds: readonly string[],
): Promise<AccountFields[]> {
  return byUser(userIds, await marks.ofKinds([...new Set(userIds)], SHOWN_KINDS)).map((own) => {
    const profile = profileFrom(own);
    return { ...accountFrom(own), profile: profile && toBinary(ProfileSchema, profile) };
  });
}

/** Undefined if no part is set. */
export function profileFrom(marks: readonly MarkRecord[]): Profile | undefined {
  const parts = marks.filter(({ kind, isSet }) => kind === MarkKind.profile && isSet);
  if (!parts[0]) return undefined;
  const profile = create(ProfileSchema, { userId: parts[0].userId });
  for (const part of parts) merge(ProfileSchema, profile, part.profile as Profile);
  return profile;
}

export function byUser(userIds: readonly string[], marks: readonly MarkRecord[]): MarkRecord[][] {
  const groups = Map.groupBy(marks, ({ userId }) => userId);
  return userIds.map((userId) => groups.get(userId) ?? []);
}

/**
 * The user's account, then the others', with only the blocks between the user and each other account. So the cost does
 * not depend on how many blocks they have, and the result can decide only what the user and those accounts may see.
 */
export async function loadAccountsRelativeTo<Ids extends readonly string[]>(
  store: GraphStore,
  userId: string,
  otherIds: readonly [...Ids],
): Promise<[Account, ...{ [Index in keyof Ids]: Account }]> {
  const userIds = [userId, ...otherIds];
  const getBlockName = (blockerId: string, blockedId: string) => markName(blockerId, MarkKind.block, blockedId);
  // An anonymous viewer has an empty id, and no marks.
  const blockNames = userId
    ? [...new Set(otherIds)].flatMap((otherId) => [getBlockName(userId, otherId), getBlockName(otherId, userId)])
    : [];
  const [states, blocks] = await Promise.all([
    store.marks.upTo([...new Set(userIds)].filter(Boolean), MarkKind.private),
    store.marks.getMany(blockNames),
  ]);
  const fields = byUser(userIds, [...states, ...blocks.filter((block) => block !== undefined)]).map(accountFrom);
  return userIds.map((id, index) => toAccount(id, fields[index])) as [Account, ...{ [Index in keyof Ids]: Account }];
}

/** For removals that found nothing: they leave a row, which must not bring an erased id back. */
export async function anyErased(store: GraphStore, userIds: readonly string[]): Promise<boolean> {
  return (await store.marks.upTo(userIds, MarkKind.erased)).length > 0;
}

export async function loadFollowingFields(store: GraphStore, userId: string): Promise<FollowingFields> {
  const [follows, marks] = await Promise.all([loadFollows(store, userId), store.marks.upTo([userId], MarkKind.mute)]);
  return {
    targetIds: follows.map(({ targetId }) => targetId),
    versions: follows.map(({ stamp, segment }) => stamp + segment),
    account: accountFrom(marks),
    mutedIds: namesOf(marks, MarkKind.mute),
  };
}

function accountFrom(marks: readonly MarkRecord[]): AccountFields {
  return { ...standingFrom(marks), blockedIds: namesOf(marks, MarkKind.block) };
}

function namesOf(marks: readonly MarkRecord[], kind: number): string[] {
  return marks.filter((mark) => mark.kind === kind && mark.isSet).map(({ name }) => name);
}

function standingFrom(marks: readonly MarkRecord[]): Pick<Account, 'isPrivate' | 'status'> {
  const has = (kind: number): boolean => marks.some((mark) => mark.kind === kind && mark.isSet);
  const standing = has(MarkKind.suspended) ? AccountStatus.SUSPENDED : AccountStatus.ACTIVE;
  return { isPrivate: has(MarkKind.private), status: has(MarkKind.erased) ? AccountStatus.ERASED : standing };
}

/** An account without its blocks, which may be thousands. It cannot tell who may see what. */
export async function loadStanding({ marks }: GraphStore, userId: string): Promise<Account> {
  return toAccount(userId, { ...standingFrom(await marks.upTo([userId], MarkKind.private)), blockedIds: [] });
}
