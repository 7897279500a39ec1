import type { PageLimits } from '../model/fields.ts';
import type { TokenCipher } from '../platform/token-cipher/token-cipher.ts';
import type { BulkFollowWriter } from './bulk-follow-writer.ts';
import type { ClearErasedTargets } from './erased-targets.ts';
import type { FollowWriter } from './follow-writer.ts';
import type { MarkWriter } from './mark-writer.ts';
import type { AddWithinQuota } from './quota.ts';
import type { GraphStore } from './store/graph-store.ts';

export interface GraphLimits extends PageLimits {
  maxFollows: number;
  /** And as many mutes. */
  maxBlocks: number;
  maxLists: number;
  maxListMembers: number;
  /** An account's last segment takes new followers until it has about this many. */
  segmentSize: number;
}

/** What Graph's use cases work with. */
export interface Parts {
  store: GraphStore;
  followWriter: FollowWriter;
  bulkFollowWriter: BulkFollowWriter;
  markWriter: MarkWriter;
  clearErasedTargets: ClearErasedTargets;
  addWithinQuota: AddWithinQuota;
  limits: GraphLimits;
  tokenCipher: TokenCipher;
}
