import type { PostEdit } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Key } from '../../model/key.ts';
import type { Range, Slice } from '../../model/slice.ts';
import type { Section } from '../../platform/sections.ts';

/** This many of the largest posts stay under the 4 MiB that a stock gRPC client takes. */
export const POSTS_A_STEP = 20;

export const EDITED_SCAN_ROW_COUNT = 100;

/** Who has a public id, and for which post. It never changes. */
export interface Claim {
  authorId: string;
  key: Key;
}

export interface IdState {
  claim: Claim | undefined;
  /** Users who deleted this id, before or after it was claimed. Only the claim's author counts. */
  deletedBy: string[];
}

/** Records that `userId` deleted `postId`, whether or not such a post existed. */
export interface DeletionMarker {
  postId: string;
  userId: string;
}

export interface StoredPost {
  /** An encoded PostRecord, as first written but for the content that edits have replaced. */
  record: Buffer;
  edits: PostEdit[];
}

/** Every write is durable when it resolves, and safe to repeat. */
export interface PostStore {
  /** Stores an encoded PostRecord. A key has only ever one content. Does nothing once the key is shrunk or erased. */
  put(key: Key, record: Buffer): Promise<void>;
  /** Replaces a stored record. The shortest is kept, so calls commute. Does nothing once the key is erased. */
  shrink(key: Key, record: Buffer): Promise<void>;
  /** Stores all the edits or none. For each part, the one with the highest stamp is kept. Does nothing once the key is erased. */
  edit(key: Key, edits: readonly PostEdit[]): Promise<void>;
  get(keys: readonly Key[]): Promise<(StoredPost | undefined)[]>;
  /** Every key that was ever stored, in no order. */
  scanKeys(): Section<Key>;
  /** One page of the keys that have edits, from `position`, which is 0 at first. A key may be repeated. */
  scanEditedKeys(position: number): Promise<{ keys: Key[]; nextPosition: number | undefined }>;
  /** Blanks the post and takes it out of the outbox, for good, whether `put` comes before or after. */
  erase(authorId: string, key: Key): Promise<void>;

  /** Of all who claim an id, one wins, and all get the winner's claim back. */
  claimId(postId: string, claim: Claim): Promise<Claim>;
  /** Removes the claim if it is the one with this key. */
  releaseId(postId: string, key: Key): Promise<void>;
  markIdDeleted(postId: string, userId: string): Promise<void>;
  lookUpIds(postIds: readonly string[]): Promise<IdState[]>;
  /** The markers that `markIdDeleted` stored for `userId`, or for all users, in no order. */
  scanDeletionMarkers(userId: string | undefined): Section<DeletionMarker>;

  /** Does nothing once the key is erased. */
  addToOutbox(authorId: string, key: Key): Promise<void>;
  isInOutbox(authorId: string, key: Key): Promise<boolean>;
  /** Merges these outboxes. It may stop short of the limit, but its floor is always below `range.before`. */
  readOutboxes(authorIds: readonly string[], range: Range): Promise<Slice>;
}

/** The claim, unless its author deleted the id. */
export function liveClaim({ claim, deletedBy }: IdState): Claim | undefined {
  return claim && !deletedBy.includes(claim.authorId) ? claim : undefined;
}
