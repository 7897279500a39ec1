import type { CommentRecord } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Key } from '../../model/key.ts';
import type { EdgeStore, EdgeTables } from '../../platform/edges/edge-store.ts';

export const REACTION_TABLES: EdgeTables = {
  outgoing: 'own_reactions',
  incoming: 'post_reactions',
  segments: 'reaction_segments',
  noted: 'touched_segments',
};

/** Every write is durable when it resolves, and safe to repeat. */
export interface CommentStore {
  /** A record without text replaces any other, for good. Of two with text, either may be kept. */
  put(comment: CommentRecord): Promise<void>;
  get(ids: readonly string[]): Promise<(CommentRecord | undefined)[]>;
  /** Replaces the record, for good, with one that has neither text nor author. */
  anonymize(comment: CommentRecord): Promise<void>;
  /** Leaves no trace of the comment. */
  remove(id: string): Promise<void>;
}

export interface ExclusionKey {
  post: Key;
  /** A hash of the reaction. */
  id: Buffer;
}

export interface ExclusionRow extends ExclusionKey {
  /** In REACTION_KINDS. */
  kindIndex: number;
  /** Starts at 0, and increases by 1 whenever the reaction becomes excluded or stops being excluded. */
  version: number;
}

export function isExcludedAt(version: number): boolean {
  return version % 2 === 1;
}

/** The reactions that ranking must not count. Every write is durable when it resolves, and safe to repeat. */
export interface ExclusionStore {
  /** 0 for a key without a row. */
  getVersions(keys: readonly ExclusionKey[]): Promise<number[]>;
  /** Of two versions for one key, the higher is kept. */
  putVersions(rows: readonly ExclusionRow[]): Promise<void>;
  /** For each post, the number of excluded reactions of each of REACTION_KINDS. */
  getCounts(posts: readonly Key[]): Promise<number[][]>;
  /** For a post that will never have reactions again. */
  removePost(post: Key): Promise<void>;
}

/** The checkpoint of the scan in backfill.ts. */
export interface BackfillStore {
  /** Undefined before the first step, and empty once the scan is complete. */
  getCursor(): Promise<Uint8Array | undefined>;
  putCursor(cursor: Uint8Array): Promise<void>;
}

export interface InteractionStore {
  /** Named as in reaction-edges.ts. */
  reactions: EdgeStore;
  comments: CommentStore;
  exclusions: ExclusionStore;
  backfill: BackfillStore;
}
