import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { timeOfStamp } from '../model/source-time.ts';
import { type Account, maySee, PRESENCE, type Viewer } from '../model/visibility.ts';

export interface UserEntry {
  userId: string;
  time: Timestamp | undefined;
  isHidden?: boolean;
}

/**
 * For each user, whose account is in `accounts`, their entry in a listing, if the viewer may see it. With `includesHidden`, for the viewer's own
 * relationships, only erased accounts are omitted: the viewer could not otherwise remove a relationship with a hidden one.
 */
export function filterUsers(
  accounts: readonly Account[],
  viewer: Viewer,
  users: readonly { userId: string; stamp: number }[],
  isNamed: boolean,
  includesHidden = false,
): (UserEntry | undefined)[] {
  return users.map(({ userId, stamp }, index) => {
    const account = accounts[index];
    const isHidden = !maySee(viewer, account, PRESENCE, isNamed);
    const isListed = !isHidden || (includesHidden && account?.status !== AccountStatus.ERASED);
    return isListed ? { userId, time: timeOfStamp(stamp), isHidden } : undefined;
  });
}
