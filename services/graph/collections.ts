import type { MarkRecord } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus, type SetListRequest } from '../../gen/feedmesh/v1/graph_pb.ts';
import { checkId, checkText, listNotFound } from '../model/fields.ts';
import { listingOf, parseListingQuery, readListing } from '../model/listing.ts';
import { PageTokens } from '../model/page-token.ts';
import { timeOfStamp } from '../model/source-time.ts';
import { checkMayAdd } from '../model/visibility.ts';
import type { Listing, Position } from '../platform/edges/scan.ts';
import { hasIncomingRow, readCurrent } from '../platform/edges/versions.ts';
import { Failure } from '../platform/errors.ts';
import { checkPair, type PairRequest } from './follow.ts';
import { sever } from './follow-writer.ts';
import { listUsers, type UserPage, type UserRequest } from './list-follows.ts';
import { loadAccountsRelativeTo, loadMarks, loadStanding } from './load-graph.ts';
import { markAbove, setMark, writeMarks } from './mark-writer.ts';
import type { Parts } from './parts.ts';
import type { Quota } from './quota.ts';
import { type GraphStore, getCollectionKey, MarkKind, type MarkName, markName } from './store/graph-store.ts';

// A collection is a user's blocks, mutes or lists, or one list's members. Each entry is a mark.

const MAX_NAME_BYTES = 256;

export interface ListRequest {
  userId: string;
  listId: string;
}

type MemberRequest = ListRequest & { memberId: string };
type BlockOrMute = 'block' | 'mute';
type Listed = Position & { label: string };

export async function setBlockOrMute(
  parts: Parts,
  what: BlockOrMute,
  request: PairRequest,
  isSet: boolean,
): Promise<void> {
  const { store, followWriter, limits } = parts;
  const pair = checkPair(request, what);
  const name = markName(pair.sourceId, MarkKind[what], pair.targetId);
  if (isSet) return setWithinLimit(parts, name, limits.maxBlocks, `${what}s a user`, () => setMark(parts, name, true));
  if (what === 'block') {
    const [block, [follow]] = await Promise.all([
      store.marks.get(name),
      readCurrent(store.follows, [{ sourceId: pair.targetId, targetId: pair.sourceId }]),
    ]);
    // A follow that was imported under the block must not outlive it.
    if (block?.isSet) await sever(store.follows, followWriter, pair);
    // An import takes an unblock as the end of every older follow, so an export would lose this one.
    else if (hasIncomingRow(follow)) return;
  }
  await setMark(parts, name, false);
}

export function checkList({ userId, listId }: ListRequest, name = ''): MarkName {
  checkId('user_id', userId);
  checkId('list_id', listId);
  checkText('name', name, MAX_NAME_BYTES);
  return markName(userId, MarkKind.list, listId);
}

export function checkMember(request: MemberRequest): MarkName {
  checkList(request);
  checkId('member_id', request.memberId);
  return markName(request.userId, MarkKind.member, request.memberId, request.listId);
}

async function listExists(store: GraphStore, request: ListRequest): Promise<boolean> {
  return (await store.marks.get(checkList(request)))?.isSet ?? false;
}

export async function setList(parts: Parts, request: SetListRequest): Promise<void> {
  const name = checkList(request, request.name);
  await setWithinLimit(parts, name, parts.limits.maxLists, 'lists a user', async () => {
    // A delete that died half-way has left its members.
    if (!(await listExists(parts.store, request))) await clearMembers(parts, request);
    await setMark(parts, name, true, request.name);
  });
}

/** This clears the list and then looks for members; an addition writes and then looks for the list. One sees the other. */
export async function deleteList(parts: Parts, request: ListRequest): Promise<void> {
  await setMark(parts, checkList(request), false);
  await clearMembers(parts, request);
}

async function clearMembers({ store, markWriter }: Parts, { userId, listId }: ListRequest): Promise<void> {
  const members = await loadMarks(store, userId, MarkKind.member, listId);
  const cleared = members.map((member) => markAbove(member, member, false));
  await writeMarks(markWriter, cleared);
}

export async function setListMember(parts: Parts, request: MemberRequest, isSet: boolean): Promise<void> {
  const name = checkMember(request);
  if (!isSet) return setMark(parts, name, false);
  if (!(await listExists(parts.store, request))) throw listNotFound();
  await setWithinLimit(parts, name, parts.limits.maxListMembers, 'members a list', () => setMark(parts, name, true));
  if (!(await listExists(parts.store, request))) await setMark(parts, name, false);
}

/** The marks of the list's members, or undefined if there is no such list. */
export async function loadMembers(store: GraphStore, request: ListRequest): Promise<MarkRecord[] | undefined> {
  const [exists, members] = await Promise.all([
    listExists(store, request),
    loadMarks(store, request.userId, MarkKind.member, request.listId),
  ]);
  return exists ? members : undefined;
}

/** Less only erased accounts, or nobody could find whom to unblock. */
export async function listBlockedOrMuted(parts: Parts, what: BlockOrMute, request: UserRequest): Promise<UserPage> {
  const { items, nextPageToken } = await listOwn(parts, what, request, async (marks) => {
    const targetIds = marks.map(({ sourceId }) => sourceId);
    const [, ...accounts] = await loadAccountsRelativeTo(parts.store, '', targetIds);
    return marks.map((mark, index) => (accounts[index]?.status === AccountStatus.ERASED ? undefined : mark));
  });
  return { users: items.map(({ sourceId, stamp }) => ({ userId: sourceId, time: timeOfStamp(stamp) })), nextPageToken };
}

export async function listLists(
  parts: Parts,
  request: UserRequest,
): Promise<{ lists: { id: string; name: string }[]; nextPageToken: string }> {
  const { items, nextPageToken } = await listOwn(parts, 'list', request, async (marks) => [...marks]);
  return { lists: items.map(({ sourceId, label }) => ({ id: sourceId, name: label })), nextPageToken };
}

export async function listListMembers(parts: Parts, request: UserRequest & ListRequest): Promise<UserPage> {
  const { userId, listId } = request;
  checkList(request);
  return listUsers(parts, ['members', listId], { ...request, viewerId: userId }, async () => {
    const members = await loadMembers(parts.store, request);
    if (!members) throw listNotFound();
    return markListing(members);
  });
}

async function listOwn(
  { store, limits, tokenCipher }: Parts,
  what: keyof typeof MarkKind,
  request: UserRequest,
  show: (marks: readonly Listed[]) => Promise<(Listed | undefined)[]>,
): Promise<{ items: Listed[]; nextPageToken: string }> {
  checkId('user_id', request.userId);
  const query = parseListingQuery(request, limits, new PageTokens(tokenCipher, what, request.userId));
  return readListing(query, markListing(await loadMarks(store, request.userId, MarkKind[what])), show);
}

function markListing(marks: MarkRecord[]): Listing<Listed> {
  return listingOf(marks.map(({ name, stamp, label }) => ({ sourceId: name, stamp, segment: 0, label })));
}

/** Runs `write`, which sets the mark, unless the mark is new and its collection has `limit` others. */
function setWithinLimit(
  { store, clearErasedTargets, addWithinQuota }: Parts,
  { userId, kind, listId, name }: MarkName,
  limit: number,
  what: string,
  write: () => Promise<void>,
): Promise<void> {
  const quota: Quota = {
    collection: getCollectionKey({ userId, kind, listId }),
    limit,
    countUpperBound: () => store.marks.count(userId, kind, listId),
    async loadNames() {
      const marks = await loadMarks(store, userId, kind, listId);
      const hasCleared = marks.length >= limit && (await clearErasedTargets(marks)) > 0;
      return (hasCleared ? await loadMarks(store, userId, kind, listId) : marks).map((mark) => mark.name);
    },
    createLimitError: () => new Failure(ErrorReason.LIMIT_REACHED, `the limit is ${limit} ${what}`, 'user_id'),
  };
  return addWithinQuota(quota, name, async (assertWithinQuota) => {
    checkMayAdd(await loadStanding(store, userId), 'user_id');
    await assertWithinQuota();
    await write();
  });
}
