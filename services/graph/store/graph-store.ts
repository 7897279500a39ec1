import type { MarkRecord } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Edge, EdgeStore, EdgeTables } from '../../platform/edges/edge-store.ts';
import type { Section } from '../../platform/sections.ts';

export const FOLLOW_TABLES: EdgeTables = {
  outgoing: 'following',
  incoming: 'followers',
  segments: 'follower_segments',
  noted: 'loaded_segments',
};

/** Stored numbers, in an order that lets one range read an account, and a longer one a viewer. */
export const MarkKind = {
  erased: 1,
  suspended: 2,
  private: 3,
  block: 4,
  mute: 5,
  list: 6,
  member: 7,
  profile: 8,
} as const;
/** What others need to show an account. */
export const SHOWN_KINDS: readonly number[] = [
  MarkKind.erased,
  MarkKind.suspended,
  MarkKind.private,
  MarkKind.block,
  MarkKind.profile,
];

export type MarkName = Pick<MarkRecord, 'userId' | 'kind' | 'listId' | 'name'>;

export function markName(userId: string, kind: number, name = '', listId = ''): MarkName {
  return { userId, kind, name, listId };
}

export const getMarkKey = ({ userId, kind, listId, name }: MarkName): string =>
  JSON.stringify([userId, kind, listId, name]);

/** Names a user's blocks, mutes or lists, or one list's members. */
export const getCollectionKey = ({ userId, kind, listId }: Omit<MarkName, 'name'>): string =>
  JSON.stringify([userId, kind, listId]);

/** True of the kinds that have a mark for each of many names. */
export const isCollectionKind = (kind: number): boolean => kind >= MarkKind.block && kind <= MarkKind.member;
export const isClearedMember = ({ kind, isSet }: MarkRecord): boolean => !isSet && isCollectionKind(kind);

/**
 * Every write is durable when it resolves, and safe to repeat. A cleared block, mute, list or member is returned only
 * by `get`, `getMany` and `scan`, so that the cost of other reads does not grow with a user's history.
 */
export interface MarkStore {
  /** Of two marks with one name, the one with the higher stamp is kept. */
  put(marks: readonly MarkRecord[]): Promise<void>;
  get(name: MarkName): Promise<MarkRecord | undefined>;
  getMany(names: readonly MarkName[]): Promise<(MarkRecord | undefined)[]>;
  /** These users' marks of every kind up to `lastKind`. */
  upTo(userIds: readonly string[], lastKind: number): Promise<MarkRecord[]>;
  /** `kinds` is a constant of the program, in ascending order. */
  ofKinds(userIds: readonly string[], kinds: readonly number[]): Promise<MarkRecord[]>;
  ofKind(userId: string, kind: number, listId: string): Promise<MarkRecord[]>;
  /** At least as many as `ofKind` would return. */
  count(userId: string, kind: number, listId: string): Promise<number>;
  /** One user's marks, or all, less those of `scanArchivedRemovals`. */
  scan(userId: string | undefined): Section<MarkRecord>;
  /** Leaves only the mark that says that the user is erased. */
  erase(userId: string): Promise<void>;
}

export interface GraphStore {
  /** From the follower to the account followed. */
  follows: EdgeStore;
  marks: MarkStore;
  /** The unfollows and cleared marks, of one user or of all, that the other scans omit. */
  scanArchivedRemovals(userId: string | undefined): Section<MarkRecord | Edge>;
}
