import { timestampMs } from '@bufbuild/protobuf/wkt';
import { NotificationKind } from '../../../gen/feedmesh/v1/notification_pb.ts';
import type { ReadContext } from '../../hydration/hydrator.ts';
import { filterVisible, loadPosts } from '../../hydration/load-posts.ts';
import type { PostView } from '../../hydration/post-view.ts';
import { MAX_KEYS_PER_CALL } from '../../hydration/service-clients.ts';
import { keyBytes } from '../../model/key.ts';
import { findNotifyingReaction } from '../../model/reaction-kinds.ts';
import { DAY_MS } from '../../model/time.ts';
import { type Account, maySee, PRESENCE, PROFILE } from '../../model/visibility.ts';
import { chunks, inChunks } from '../../platform/collections.ts';
import { type Group, printOfAction, type Subject } from '../groups.ts';
import type { Parts } from '../parts.ts';

const { COMMENT, FOLLOW, MENTION, REPOST } = NotificationKind;
const ACTIONS_A_CALL = 2500;

export interface Action {
  userId: string;
  stamp: number;
  /** Empty unless it is a comment. */
  commentId: string;
  /** For a reply, who wrote the comment that it replies to. */
  parentUserId?: string;
}

/** A group's latest actions as they stand now, unfiltered. */
export interface Actions {
  latest: Action[];
  hasMore: boolean;
  /** For follows and requests, how many there are, if that was asked. */
  total?: number;
}

/** A group as its user may see it now. */
export interface Sighting {
  group: Group;
  post: PostView | undefined;
  found: Actions;
  /** Those of the actions found that the user may see, latest first. */
  visible: (Action & { account: Account })[];
}

export interface Depth {
  /** How many of a group's actions to read: first few, then more while it is not enough. */
  limits: readonly number[];
  withTotals: boolean;
  isEnough(sighting: Sighting): boolean;
}

/** Whether an action that the user may see came in after this position. More visible actions never make it false. */
export function hasNewsAfter({ group, visible }: Sighting, position: number): boolean {
  if (group.position <= position) return false;
  const oldest = group.arrivals.at(-1)?.stamp ?? 0;
  return visible.some((action) => {
    const print = printOfAction(group, action);
    const arrival =
      group.arrivals.find((known) => known.print === print) ??
      group.commenters.find(({ commentId }) => commentId === action.commentId);
    return arrival ? arrival.position > position : group.forgottenUpTo > position && action.stamp <= oldest;
  });
}

/** Reads these groups' actions from the truth and filters them. Groups with nothing to show are left out. */
export async function sight(
  parts: Parts,
  read: ReadContext,
  groups: readonly Group[],
  depth: Depth,
): Promise<Sighting[]> {
  const posts = await loadPosts(
    read.loaders,
    groups.flatMap(({ post }) => post || []),
  );
  const sightings = groups.flatMap((group): Sighting[] => {
    // Muting a post's author silences them, not those who reply to the user under their post.
    const post = group.post ? filterVisible(read.viewer, posts.shift(), group.kind !== MENTION) : undefined;
    return group.post && !post ? [] : [{ group, post, found: { latest: [], hasMore: true }, visible: [] }];
  });
  let open = sightings;
  for (const limit of depth.limits) {
    for (const some of chunks(open, Math.ceil(ACTIONS_A_CALL / limit))) {
      await takeIn(read, some, await loadActions(parts, read.viewer.id, some, { limit, withTotals: depth.withTotals }));
    }
    open = open.filter((sighting) => sighting.found.hasMore && !depth.isEnough(sighting));
  }
  // One actor's comments can fill the highest of `depth.limits`.
  open = open.filter(({ group }) => group.commenters.length > 0);
  if (open.length > 0) await takeIn(read, open, await appendCommenterActions(parts, open));
  return sightings.filter(({ visible }) => visible.length > 0);
}

async function takeIn({ loaders, viewer }: ReadContext, sightings: Sighting[], loaded: Actions[]): Promise<void> {
  const userIds = [...new Set(loaded.flatMap(({ latest }) => latest.map(({ userId }) => userId)))];
  const accounts = new Map((await loaders.accounts.getMany(userIds)).map((account) => [account.id, account]));
  for (const [index, sighting] of sightings.entries()) {
    const { kind } = sighting.group;
    sighting.found = loaded[index] as Actions;
    sighting.visible = sighting.found.latest.flatMap(({ userId, stamp, commentId, parentUserId }) => {
      const account = accounts.get(userId) as Account;
      // A reply to the user has a group of its own.
      const belongs = userId !== viewer.id && !(kind === COMMENT && parentUserId === viewer.id);
      const isSeen = maySee(viewer, account, kind === REPOST ? PROFILE : PRESENCE);
      return belongs && isSeen ? [{ userId, stamp, commentId, account }] : [];
    });
  }
}

/** For each group, `found` followed by the undeleted comments of `group.commenters` that `found` lacks. */
async function appendCommenterActions(
  { interaction }: Parts,
  groups: readonly { group: Group; found: Actions }[],
): Promise<Actions[]> {
  const missingIds = groups.map(({ group, found }) =>
    group.commenters
      .map(({ commentId }) => commentId)
      .filter((id) => !found.latest.some(({ commentId }) => commentId === id)),
  );
  const comments = await inChunks(
    missingIds.flat(),
    MAX_KEYS_PER_CALL,
    async (ids) => (await interaction.loadComments({ ids })).comments,
  );
  return groups.map(({ found }, index) => {
    const actions = comments
      .splice(0, missingIds[index]?.length)
      .flatMap(({ id, userId, text, createTime }) =>
        text && createTime ? [{ userId, stamp: timestampMs(createTime) * 1000, commentId: id }] : [],
      );
    return { ...found, latest: [...found.latest, ...actions] };
  });
}

/** For each group, up to `limit` actions from the service that owns them. */
async function loadActions(
  { graph, interaction }: Parts,
  userId: string,
  groups: readonly { group: Subject; post: PostView | undefined }[],
  { limit, withTotals }: { limit: number; withTotals: boolean },
): Promise<Actions[]> {
  const subjects = groups.map(({ group }) => group);
  const targets = subjects.flatMap(({ kind, post, detail }) => {
    const reaction = findNotifyingReaction(kind);
    return reaction ? [{ key: keyBytes(post), kindCode: reaction.code, parentId: detail }] : [];
  });
  const spans = subjects
    .filter(({ post }) => post === '')
    .map(({ kind, detail }) =>
      kind === FOLLOW
        ? { fromStamp: Number(detail) * 1000, beforeStamp: (Number(detail) + DAY_MS) * 1000 }
        : { pending: true, beforeStamp: Number.MAX_SAFE_INTEGER },
    );
  const [reactions, followers] = await Promise.all([
    targets.length > 0 ? interaction.loadLatestReactions({ targets, limit }) : undefined,
    spans.length > 0 ? graph.loadLatestFollowers({ userId, spans, limit, withTotals }) : undefined,
  ]);
  return groups.map(({ group, post }): Actions => {
    if (post && group.kind === MENTION)
      return { latest: [{ userId: post.authorId, stamp: post.sortTimeMs * 1000, commentId: '' }], hasMore: false };
    if (post) {
      const { reactions: latest = [], hasMore = false } = reactions?.lists.shift() ?? {};
      return { latest, hasMore };
    }
    const { followerIds = [], stamps = [], total = 0 } = followers?.lists.shift() ?? {};
    const latest = followerIds.map((id, index) => ({ userId: id, stamp: stamps[index] as number, commentId: '' }));
    return { latest, hasMore: total > latest.length, total };
  });
}
