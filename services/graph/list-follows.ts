import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { ANONYMOUS, toNonFollowerViewer } from '../hydration/accounts.ts';
import { filterUsers, type UserEntry } from '../hydration/list-users.ts';
import { checkId, checkOptionalId } from '../model/fields.ts';
import { type ListingRequest, listingOf, NO_ENTRIES, parseListingQuery, readListing } from '../model/listing.ts';
import { PageTokens } from '../model/page-token.ts';
import { type Account, maySee, PROFILE, type Viewer } from '../model/visibility.ts';
import { type Edge, PENDING } from '../platform/edges/edge-store.ts';
import { incomingOf, type Listing, pendingOf } from '../platform/edges/scan.ts';
import { isLive, readCurrent } from '../platform/edges/versions.ts';
import { loadAccountsRelativeTo, loadFollows } from './load-graph.ts';
import type { Parts } from './parts.ts';
import type { GraphStore } from './store/graph-store.ts';

export type UserRequest = ListingRequest & { userId: string };
type ViewedRequest = UserRequest & { viewerId: string };

export interface UserPage {
  users: UserEntry[];
  nextPageToken: string;
}

interface FollowPage {
  users: { userId: string; followTime?: Timestamp; isHidden?: boolean }[];
  nextPageToken: string;
}

export async function listFollows(
  parts: Parts,
  side: 'followers' | 'following',
  request: ViewedRequest,
): Promise<FollowPage> {
  const { users, nextPageToken } = await listUsers(parts, [side], request, async () =>
    side === 'followers'
      ? incomingOf(parts.store.follows, request.userId)
      : createTargetListing(await loadFollows(parts.store, request.userId)),
  );
  return { users: users.map(({ time, ...entry }) => ({ ...entry, followTime: time })), nextPageToken };
}

export function listFollowRequests(parts: Parts, request: UserRequest & { outgoing: boolean }): Promise<UserPage> {
  const { userId, outgoing } = request;
  return listUsers(parts, ['requests', String(outgoing)], { ...request, viewerId: userId }, async () => {
    if (!outgoing) return pendingOf(parts.store.follows, userId);
    const edges = await parts.store.follows.listOutgoing(userId);
    return createTargetListing(edges.filter(({ segment }) => segment === PENDING));
  });
}

function createTargetListing(edges: Edge[]): Listing {
  return listingOf(edges.map((edge) => ({ ...edge, sourceId: edge.targetId })));
}

/** Accounts in some relation to a user, as far as the viewer may see the user and each of them. The user sees hidden ones too. */
export async function listUsers(
  { store, limits, tokenCipher }: Parts,
  name: string[],
  request: ViewedRequest,
  open: () => Promise<Listing>,
): Promise<UserPage> {
  const { userId, viewerId } = request;
  checkId('user_id', userId);
  checkOptionalId('viewer_id', viewerId);
  const query = parseListingQuery(request, limits, new PageTokens(tokenCipher, ...name, viewerId, userId));
  const [[viewer, user], listing] = await Promise.all([loadViewerAndUser(store, viewerId, userId), open()]);
  const { items, nextPageToken } = await readListing(
    query,
    maySee(viewer, user, PROFILE, true) ? listing : NO_ENTRIES,
    async (entries) => {
      const users = entries.map(({ sourceId, stamp }) => ({ userId: sourceId, stamp }));
      const userIds = users.map((entry) => entry.userId);
      const [{ blocks }, ...accounts] = await loadAccountsRelativeTo(store, viewerId, userIds);
      // A mute hides what an account says, not that it follows or is followed.
      return filterUsers(accounts, { ...viewer, blocks }, users, true, viewerId === userId);
    },
  );
  return { users: items, nextPageToken };
}

/** A listing ignores mutes, and of the viewer's follows only that of a private user matters, so no others are read. */
async function loadViewerAndUser(store: GraphStore, viewerId: string, userId: string): Promise<[Viewer, Account]> {
  const [account, user] = await loadAccountsRelativeTo(store, viewerId, [userId]);
  if (viewerId === '') return [ANONYMOUS, user];
  const viewer = toNonFollowerViewer(account);
  if (!user.isPrivate || viewerId === userId) return [viewer, user];
  const [follow] = await readCurrent(store.follows, [{ sourceId: viewerId, targetId: userId }]);
  return [isLive(follow) ? { ...viewer, follows: new Set([userId]) } : viewer, user];
}
