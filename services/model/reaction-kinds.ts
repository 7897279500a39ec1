import { EngagementKind } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { EventKind } from '../../gen/feedmesh/v1/event_pb.ts';
import { NotificationKind } from '../../gen/feedmesh/v1/notification_pb.ts';
import type { Counts, ViewerState } from '../../gen/feedmesh/v1/post_pb.ts';

/** Also the name of the kind's fact in a Record. */
export type ReactionKind = 'like' | 'comment' | 'repost' | 'bookmark' | 'view' | 'completion';
export type HeatSetting = `heatPer${'Like' | 'Comment' | 'Repost' | 'Completion'}`;

/** A kind takes no part in a feature whose field it omits. */
export interface ReactionDefinition {
  kind: ReactionKind;
  /** Stored, as one digit of an edge's target and as the index in a post's counts. Codes are consecutive from 0. */
  code: number;
  countField: Exclude<keyof Counts, `$${string}`>;
  /** The field of ViewerState, and its bit in a user's cached reactions. */
  viewerFlag?: { field: Exclude<keyof ViewerState, `$${string}`>; bit: number };
  eventKind?: EventKind;
  /** What Ranking receives, and the setting that has its weight. */
  engagement?: { kind: EngagementKind; heatSetting: HeatSetting };
  /** Stored. Prefixes the target of the index that lists a user's reactions; in upper case, unlike a post's targets. */
  indexPrefix?: string;
  notificationKind?: NotificationKind;
  /** Views are many and no read returns a user's own, so they are stored apart from the user's other reactions. */
  isView?: true;
}

const DEFINITIONS: Record<ReactionKind, Omit<ReactionDefinition, 'kind'>> = {
  like: {
    code: 0,
    countField: 'likes',
    viewerFlag: { field: 'liked', bit: 1 },
    eventKind: EventKind.LIKE,
    engagement: { kind: EngagementKind.LIKE, heatSetting: 'heatPerLike' },
    indexPrefix: 'L',
    notificationKind: NotificationKind.LIKE,
  },
  comment: {
    code: 1,
    countField: 'comments',
    eventKind: EventKind.COMMENT,
    engagement: { kind: EngagementKind.COMMENT, heatSetting: 'heatPerComment' },
    notificationKind: NotificationKind.COMMENT,
  },
  repost: {
    code: 2,
    countField: 'reposts',
    viewerFlag: { field: 'reposted', bit: 4 },
    eventKind: EventKind.REPOST,
    engagement: { kind: EngagementKind.REPOST, heatSetting: 'heatPerRepost' },
    notificationKind: NotificationKind.REPOST,
  },
  bookmark: {
    code: 3,
    countField: 'bookmarks',
    viewerFlag: { field: 'bookmarked', bit: 2 },
    eventKind: EventKind.BOOKMARK,
    indexPrefix: 'B',
  },
  view: { code: 4, countField: 'views', isView: true },
  completion: {
    code: 5,
    countField: 'completions',
    engagement: { kind: EngagementKind.COMPLETION, heatSetting: 'heatPerCompletion' },
    isView: true,
  },
};

/** Indexed by `code`. */
export const REACTIONS: readonly ReactionDefinition[] = Object.entries(DEFINITIONS)
  .map(([kind, definition]) => ({ kind: kind as ReactionKind, ...definition }))
  .sort((a, b) => a.code - b.code);

/** Indexed by `code`. */
export const REACTION_KINDS: readonly ReactionKind[] = REACTIONS.map(({ kind }) => kind);

export function getReaction(kind: ReactionKind): ReactionDefinition {
  return REACTIONS[DEFINITIONS[kind].code] as ReactionDefinition;
}

/** Undefined for a notification that no reaction causes. A reply is a comment. */
export function findNotifyingReaction(kind: NotificationKind): ReactionDefinition | undefined {
  return kind === NotificationKind.REPLY
    ? getReaction('comment')
    : REACTIONS.find(({ notificationKind }) => notificationKind === kind);
}
