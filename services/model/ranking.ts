import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import type { Account } from './visibility.ts';

// What Ranking and the services around it agree on.

/** Whether the reactions of `account` to a post by `authorId` count for neither heat nor rank. */
export function isExcludedFromRanking(account: Account, authorId: string): boolean {
  return account.id === authorId || account.status !== AccountStatus.ACTIVE;
}

/** In a ranking, an author comes again only after this many other posts, as long as others have any. */
export const AUTHOR_GAP = 3;

/** Of a ranking's candidates, the most that come from the home timeline. */
export function homeShareOf(candidates: number): number {
  return Math.ceil(candidates * 0.6);
}

/** How often a process looks for a newer board. */
export function boardPollMs(refreshMs: number): number {
  return Math.min(1000, refreshMs / 2);
}
