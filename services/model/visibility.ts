import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { Verdict } from '../../gen/feedmesh/v1/operations_pb.ts';
import { PostStatus, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { Failure } from '../platform/errors.ts';

export type Ids = Pick<ReadonlySet<string>, 'size' | 'has'> & Iterable<string>;

export interface Account {
  /** Empty for an anonymous viewer. */
  id: string;
  isPrivate: boolean;
  status: AccountStatus;
  blocks: Ids;
  /** An encoded Profile, a byte to a character, or empty. A viewer's own is not loaded. */
  profile?: string;
}

export interface Viewer extends Account {
  follows: Ids;
  mutes: Ids;
}

/** Something of an account's. */
export interface Thing {
  visibility: Visibility;
  status: PostStatus;
}

/** An account's reposts, and the lists of its likes, follows and followers. */
export const PROFILE: Thing = { visibility: Visibility.PUBLIC, status: PostStatus.PUBLISHED };
/** An account's name in another's listing, and its comments. These go with their place, also for a private account. */
export const PRESENCE: Thing = { ...PROFILE };

/**
 * The one rule of who may see what, on every surface. What it does not know, it hides.
 * `isNamed` says that the viewer asked for this very account or post, which a mute does not prevent.
 */
export function verdictOn(viewer: Viewer, owner: Account | undefined, thing: Thing, isNamed = false): Verdict {
  if (!owner) return Verdict.NO_SUCH_POST;
  const { id, status } = owner;
  const isOwn = id === viewer.id;
  if (status !== AccountStatus.ACTIVE) {
    if (status !== AccountStatus.SUSPENDED) return Verdict.AUTHOR_ERASED;
    if (!isOwn) return Verdict.AUTHOR_SUSPENDED;
  }
  if (thing.status !== PostStatus.PUBLISHED) {
    if (thing.status !== PostStatus.IN_REVIEW) return Verdict.HIDDEN;
    if (!isOwn) return Verdict.IN_REVIEW;
  }
  if (isOwn) return Verdict.SHOWN;
  if (eitherBlocks(viewer, owner)) return Verdict.BLOCKED;
  if (!isNamed && viewer.mutes.size > 0 && viewer.mutes.has(id)) return Verdict.MUTED;
  const isPublic = thing.visibility === Visibility.PUBLIC;
  if (isPublic && (!owner.isPrivate || thing === PRESENCE)) return Verdict.SHOWN;
  if (!isPublic && thing.visibility !== Visibility.FOLLOWERS) return Verdict.PRIVATE_POST;
  if (!viewer.follows.has(id)) return isPublic ? Verdict.PRIVATE_ACCOUNT : Verdict.FOLLOWERS_ONLY;
  // A follow outlives a suspension, and an erasure until its job has run, but grants no access meanwhile.
  return viewer.status === AccountStatus.ACTIVE ? Verdict.SHOWN : Verdict.READER_SUSPENDED;
}

export function maySee(viewer: Viewer, owner: Account | undefined, thing: Thing, isNamed = false): boolean {
  return verdictOn(viewer, owner, thing, isNamed) === Verdict.SHOWN;
}

export function eitherBlocks(a: Account, b: Account): boolean {
  return (a.blocks.size > 0 && a.blocks.has(b.id)) || (b.blocks.size > 0 && b.blocks.has(a.id));
}

export function checkNotErased(account: Account, field: string): void {
  if (account.status === AccountStatus.ERASED)
    throw new Failure(ErrorReason.ACCOUNT_ERASED, 'this account was erased', field);
}

/** For writes that add something. Anyone may remove what is theirs. */
export function checkMayAdd(account: Account, field: string): void {
  checkNotErased(account, field);
  if (account.status !== AccountStatus.ACTIVE)
    throw new Failure(ErrorReason.ACCOUNT_SUSPENDED, 'this account is suspended', field);
}
