// The codecs of the cached records of users: an account as others need it, and a viewer with all their relationships.

import { fromBinary } from '@bufbuild/protobuf';
import type { AccountRecord, LoadFollowingResponse } from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { type Profile, ProfileSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import type { Account, Ids, Viewer } from '../model/visibility.ts';
import { packSections, readSection, toWire, type Wire } from '../model/wire.ts';
import { digestOf, NO_BYTES, unpooled } from '../platform/bytes.ts';
import { NO_IDS, openIds, packIds } from './packed-ids.ts';

export type AccountFields = Pick<AccountRecord, 'isPrivate' | 'status' | 'blockedIds'> & { profile?: Uint8Array };
export type FollowingFields = Pick<LoadFollowingResponse, 'targetIds' | 'versions' | 'mutedIds'> & {
  account?: AccountFields;
};

/** Both records start with `state`, which is a byte for privacy and one for the status, and `blocks`. */
const AccountSection = { state: 0, blocks: 1, profile: 2 } as const;
const ViewerSection = { mutes: 2, follows: 3, versions: 4, digest: 5, generation: 6 } as const;
const DIGEST_BYTES = 8;
/** Its status is unknown, which hides the account. */
const MISSING_ACCOUNT: AccountFields = { isPrivate: true, status: AccountStatus.UNSPECIFIED, blockedIds: [] };

function encodeCommonSections({ isPrivate, status, blockedIds }: AccountFields = MISSING_ACCOUNT): Wire[] {
  return [String.fromCharCode(Number(isPrivate), status), packIds(blockedIds)];
}

export function packAccount(fields: AccountFields | undefined): Buffer {
  return packSections([...encodeCommonSections(fields), toWire(fields?.profile ?? NO_BYTES)]);
}

export function openAccount(id: string, record: Wire): Account {
  const state = readSection(record, AccountSection.state);
  const blocks = openIds(readSection(record, AccountSection.blocks));
  const profile = readSection(record, AccountSection.profile);
  return { id, isPrivate: state.charCodeAt(0) === 1, status: state.charCodeAt(1), blocks, profile };
}

export function toAccount(id: string, fields: AccountFields | undefined): Account {
  return openAccount(id, toWire(packAccount(fields)));
}

export function decodeProfile(account: Account | undefined): Profile | undefined {
  return account?.profile ? fromBinary(ProfileSchema, Buffer.from(account.profile, 'latin1')) : undefined;
}

/** Of what is requested by id, this viewer sees no more than the real one. It costs no read of their follows. */
export function toNonFollowerViewer(account: Account): Viewer {
  return { ...account, follows: NO_IDS, mutes: NO_IDS };
}

/** `generation` is that of bulk loads, from before `fields` were read. */
export function packViewer({ targetIds, versions, mutedIds, account }: FollowingFields, generation: number): Buffer {
  return packSections([
    ...encodeCommonSections(account),
    packIds(mutedIds),
    packIds(targetIds),
    toWire(new Uint8Array(Float64Array.from(versions).buffer)),
    digestOf(JSON.stringify([targetIds, versions])).toString('latin1', 0, DIGEST_BYTES),
    String(generation),
  ]);
}

/** The authors whose entries make up a timeline. */
export class AuthorSet {
  /** `id` is in the set too, unless it is empty. */
  constructor(
    readonly id: string,
    readonly follows: Ids,
  ) {}

  includes(authorId: string): boolean {
    return this.follows.has(authorId) || authorId === this.id;
  }

  getAuthorIds(): string[] {
    return this.id === '' ? [...this.follows] : [this.id, ...this.follows];
  }

  /** Returns the entries of `byAuthor` whose author is in this set. It iterates over the smaller of the two. */
  filterByAuthor<Value>(byAuthor: ReadonlyMap<string, Value>): [authorId: string, value: Value][] {
    const authorIds =
      byAuthor.size <= this.follows.size
        ? [...byAuthor.keys()].filter((authorId) => this.includes(authorId))
        : this.getAuthorIds().filter((authorId) => byAuthor.has(authorId));
    return authorIds.map((authorId) => [authorId, byAuthor.get(authorId) as Value]);
  }
}

/** A user and everyone they follow, block and mute, as of one read of the graph. */
export class ViewerContext extends AuthorSet implements Viewer {
  readonly isPrivate: boolean;
  readonly status: AccountStatus;
  readonly blocks: Ids;
  readonly mutes: Ids;
  /** Changes with every follow and unfollow. */
  readonly digest: Wire;
  private cachedRelationshipsHash: string | undefined;

  /** `record` is the result of `packViewer`. */
  constructor(
    userId: string,
    readonly record: Wire,
  ) {
    super(userId, openIds(readSection(record, ViewerSection.follows)));
    ({ isPrivate: this.isPrivate, status: this.status, blocks: this.blocks } = openAccount(userId, record));
    this.mutes = openIds(readSection(record, ViewerSection.mutes));
    this.digest = readSection(record, ViewerSection.digest);
  }

  get generation(): number {
    return Number(readSection(this.record, ViewerSection.generation));
  }

  /** Changes when a follow, block or mute of theirs begins or ends, and with their account status. */
  get relationshipsHash(): string {
    this.cachedRelationshipsHash ??= toWire(
      digestOf(this.digest, JSON.stringify([this.status, [...this.blocks], [...this.mutes]])).subarray(0, DIGEST_BYTES),
    );
    return this.cachedRelationshipsHash;
  }

  /** For each of `follows`, approximately the time at which it began, in microseconds. */
  getFollowVersions(): number[] {
    const bytes = Buffer.from(readSection(this.record, ViewerSection.versions), 'latin1');
    return [...new Float64Array(unpooled(bytes).buffer)];
  }

  /** For each of `getAuthorIds()`, a hash of this version of that follow. It is stored, so the formula must not change. */
  getFingerprints(): number[] {
    const versions = [0, ...this.getFollowVersions()];
    return this.getAuthorIds().map((authorId, index) => digestOf(authorId, String(versions[index])).readUIntBE(0, 6));
  }
}

const NO_FOLLOWING: FollowingFields = { targetIds: [], versions: [], mutedIds: [] };
export const ANONYMOUS: ViewerContext = new ViewerContext('', toWire(packViewer(NO_FOLLOWING, 0)));
