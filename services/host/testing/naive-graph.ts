import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';

/** Pairs in order of time. Adding one again does not move it. */
export class Pairs {
  rows: { from; to; at: number; storedAt: number }[] = [];

  get(from, to) {
    return this.rows.find((row) => row.from === from && row.to === to);
  }

  has(from, to) {
    return this.get(from, to) !== undefined;
  }

  add(from, to, at = Date.now()) {
    if (!this.has(from, to))
      this.rows = [...this.rows, { from, to, at, storedAt: Date.now() }].sort((a, b) => a.at - b.at);
  }

  remove(from, to) {
    this.rows = this.rows.filter((row) => row.from !== from || row.to !== to);
  }

  removeAllOf(end) {
    this.rows = this.rows.filter(({ from, to }) => from !== end && to !== end);
  }

  /** Latest first, as is `sourcesOf`. */
  targetsOf(from) {
    return this.rows.flatMap((row) => (row.from === from ? [row.to] : [])).reverse();
  }

  sourcesOf(to) {
    return this.rows.flatMap((row) => (row.to === to ? [row.from] : [])).reverse();
  }
}

/** What accounts and their relations must behave like. It follows the protos, and shares no code with the product. */
export class NaiveGraph {
  readonly follows = new Pairs();
  readonly requests = new Pairs();
  readonly blocks = new Pairs();
  readonly mutes = new Pairs();
  /** From a list to an account. */
  readonly members = new Pairs();
  /** In the order they were last stored. */
  lists: { ownerId: string; id: string; name: string }[] = [];
  readonly privateAccounts = new Set<string>();
  readonly suspended = new Set<string>();
  readonly erased = new Set<string>();

  account(userId: string) {
    const { ACTIVE, SUSPENDED, ERASED } = AccountStatus;
    const status = this.erased.has(userId) ? ERASED : this.suspended.has(userId) ? SUSPENDED : ACTIVE;
    return { userId, isPrivate: this.privateAccounts.has(userId), status };
  }

  isActive(userId: string) {
    return this.account(userId).status === AccountStatus.ACTIVE;
  }

  eitherBlocks(a: string, b: string) {
    return this.blocks.has(a, b) || this.blocks.has(b, a);
  }

  /** Why the viewer may not see the account's name or comments, if so. `named` is the account that they asked for. */
  hidesName(viewerId: string, userId: string, named?: string) {
    if (this.erased.has(userId)) return 'erasure';
    if (viewerId === userId) return undefined;
    if (this.suspended.has(userId)) return 'suspension';
    if (this.eitherBlocks(viewerId, userId)) return 'a block';
    return userId !== named && this.mutes.has(viewerId, userId) ? 'a mute' : undefined;
  }

  /** The same for its posts, reposts, likes and follows. */
  hidesProfile(viewerId: string, userId: string, named?: string) {
    const isRestricted = this.privateAccounts.has(userId) && viewerId !== userId;
    const cause = isRestricted ? this.getFollowerDenial(viewerId, userId, 'a private account') : undefined;
    return this.hidesName(viewerId, userId, named) ?? cause;
  }

  /** Why the viewer may not see what the account restricts to followers, if so. `restriction` is the cause for a non-follower. */
  getFollowerDenial(viewerId: string, userId: string, restriction: string) {
    if (!this.follows.has(viewerId, userId)) return restriction;
    return this.isActive(viewerId) ? undefined : "the viewer's suspension";
  }

  /** The reasons for which the user may not add anything. */
  refusalsToAdd(userId: string) {
    return { ACCOUNT_ERASED: this.erased.has(userId), ACCOUNT_SUSPENDED: this.suspended.has(userId) };
  }

  relationship(userId: string, targetId: string) {
    return {
      targetId,
      following: this.follows.has(userId, targetId),
      followedBy: this.follows.has(targetId, userId),
      requested: this.requests.has(userId, targetId),
      requestedBy: this.requests.has(targetId, userId),
      blocking: this.blocks.has(userId, targetId),
      blockedBy: this.blocks.has(targetId, userId),
      muting: this.mutes.has(userId, targetId),
    };
  }

  list(ownerId: string, id: string) {
    return this.lists.find((list) => list.ownerId === ownerId && list.id === id);
  }

  startFollow(userId: string, targetId: string, at?: number) {
    this.requests.remove(userId, targetId);
    this.follows.add(userId, targetId, at);
  }

  endFollow(userId: string, targetId: string) {
    this.requests.remove(userId, targetId);
    this.follows.remove(userId, targetId);
  }

  erase(userId: string) {
    this.erased.add(userId);
    this.suspended.delete(userId);
    this.privateAccounts.delete(userId);
    this.lists = this.lists.filter(({ ownerId }) => ownerId !== userId);
    for (const pairs of [this.follows, this.requests, this.blocks, this.mutes, this.members]) pairs.removeAllOf(userId);
  }
}
