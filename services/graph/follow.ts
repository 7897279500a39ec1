import type { EdgeChange } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { checkId } from '../model/fields.ts';
import { type Account, checkMayAdd, eitherBlocks } from '../model/visibility.ts';
import { assignSegments, changeAbove, changeOf } from '../platform/edges/changes.ts';
import { type Pair, PENDING, REMOVED, type SegmentCount } from '../platform/edges/edge-store.ts';
import { hasIncomingRow, isLive, readCurrent } from '../platform/edges/versions.ts';
import { Failure } from '../platform/errors.ts';
import { writeFollows } from './follow-writer.ts';
import { anyErased, loadAccountsRelativeTo } from './load-graph.ts';
import type { Parts } from './parts.ts';
import type { Quota } from './quota.ts';

export interface PairRequest {
  userId: string;
  targetId: string;
}

interface FollowerRequest {
  userId: string;
  followerId: string;
}

export async function follow(parts: Parts, request: PairRequest): Promise<{ requested: boolean }> {
  const { store, addWithinQuota } = parts;
  const pair = checkPair(request);
  return addWithinQuota(createFollowQuota(parts, pair.sourceId), pair.targetId, async (assertWithinQuota) => {
    const [[current], [user, target], lastSegments] = await Promise.all([
      readCurrent(store.follows, [pair]),
      loadAccountsRelativeTo(store, pair.sourceId, [pair.targetId]),
      store.follows.lastSegments([pair.targetId]),
    ]);
    checkMayAdd(user, 'user_id');
    checkMayMeet(user, target, 'target_id');
    if (!hasIncomingRow(current)) await assertWithinQuota();
    const requested = target.isPrivate && !isLive(current);
    // A retry that finds nothing to change repeats every step, as the first attempt may have died at any of them.
    const isRepeat = current && (isLive(current) || (requested && current.segment === PENDING));
    const change = isRepeat ? changeOf(pair, current, current) : changeAbove(pair, requested ? PENDING : 0, current);
    await addFollow(parts, change, lastSegments);
    return { requested };
  });
}

function createFollowQuota({ store, limits }: Parts, userId: string): Quota {
  return {
    collection: `follows:${userId}`,
    limit: limits.maxFollows,
    countUpperBound: () => store.follows.countOutgoingRows(userId),
    loadNames: async () => (await store.follows.listOutgoing(userId)).map(({ targetId }) => targetId),
    createLimitError: () =>
      new Failure(ErrorReason.FOLLOW_LIMIT, `a user may follow at most ${limits.maxFollows} accounts`, 'user_id'),
  };
}

export async function approveFollowRequest(parts: Parts, request: FollowerRequest): Promise<void> {
  const pair = checkFollowerPair(request);
  const [[current], [user, follower]] = await Promise.all([
    readCurrent(parts.store.follows, [pair]),
    loadAccountsRelativeTo(parts.store, pair.targetId, [pair.sourceId]),
  ]);
  checkMayAdd(user, 'user_id');
  if (!current || current.segment === REMOVED)
    throw new Failure(ErrorReason.FOLLOW_REQUEST_NOT_FOUND, 'that user has not asked to follow', 'follower_id');
  checkMayMeet(user, follower, 'follower_id');
  // Just above the request, so that it loses to a withdrawal that it has not seen.
  await addFollow(parts, changeOf(pair, isLive(current) ? current : { stamp: current.stamp + 1, segment: 0 }, current));
}

/** Leaves a row even where there was no follow, so that no import of an older one can bring it about. */
export async function endFollow(
  { store, followWriter }: Parts,
  pair: Pair,
  { keepsFollow = false } = {},
): Promise<void> {
  const [current] = await readCurrent(store.follows, [pair]);
  if (!current && (await anyErased(store, [pair.sourceId, pair.targetId]))) return;
  if (keepsFollow && isLive(current)) return;
  await writeFollows(followWriter, [changeAbove(pair, REMOVED, current)]);
}

async function addFollow(
  { store, followWriter, limits }: Parts,
  change: EdgeChange,
  lastSegments?: SegmentCount[],
): Promise<void> {
  await assignSegments(store.follows, [change], limits.segmentSize, lastSegments);
  await writeFollows(followWriter, [change]);
}

function checkMayMeet(user: Account, other: Account, field: string): void {
  if (other.status !== AccountStatus.ACTIVE)
    throw new Failure(ErrorReason.ACCOUNT_NOT_FOUND, 'there is no such account', field);
  if (eitherBlocks(user, other)) throw new Failure(ErrorReason.BLOCKED, 'one of these users blocks the other', field);
}

export function checkFollowerPair({ userId, followerId }: FollowerRequest): Pair {
  checkPair({ userId, targetId: followerId }, 'follow', 'follower_id');
  return { sourceId: followerId, targetId: userId };
}

export function checkPair({ userId, targetId }: PairRequest, verb = 'follow', targetField = 'target_id'): Pair {
  checkId('user_id', userId);
  checkId(targetField, targetId);
  if (userId === targetId) throw new Failure(ErrorReason.SELF_FOLLOW, `a user cannot ${verb} themselves`, targetField);
  return { sourceId: userId, targetId };
}
