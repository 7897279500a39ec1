import { NotificationKind } from '../../gen/feedmesh/v1/notification_pb.ts';
import { madeId } from '../model/fields.ts';
import type { Key } from '../model/key.ts';
import { digestOf, hashOf } from '../platform/bytes.ts';
import { KEPT_MS } from './store/notification-store.ts';

/** Mentions have room of their own, so that a flood of them pushes out nothing else. */
export const MAX_GROUPS = { mentions: 100, others: 200 } as const;
export const MAX_ARRIVALS = 5;
/** The three actors that a notification shows, and one who may be hidden. */
const MAX_COMMENTERS = 4;

/** What a notification is about. */
export interface Subject {
  kind: NotificationKind;
  /** Empty for follows and requests. */
  post: Key;
  /** For replies, the comment's id. For follows, when the day began, in milliseconds. */
  detail: string;
}

/** That an action came in. Whether it stands, and whose it is, only its owner's rows say. */
export interface Arrival {
  /** By `printOfAction`. */
  print: number;
  stamp: number;
  /** Of its batch in the event log. */
  position: number;
}

/** One actor's latest comment in a group, which reads load by id however many comments follow it. */
export interface Commenter {
  actorHash: number;
  commentId: string;
  /** Of its batch in the event log. */
  position: number;
}

/** A group's place in its user's list. */
export interface Place extends Subject {
  /** Of the batch by which it last grew. */
  position: number;
  /** Of its latest action. */
  stamp: number;
}

export interface Group extends Place {
  /** The latest few, latest first. */
  arrivals: Arrival[];
  /** The highest position among those that no longer fit, or 0. */
  forgottenUpTo: number;
  /** For comments and replies, the latest distinct actors, latest first. */
  commenters: Commenter[];
}

export interface Growth {
  subject: Subject;
  arrival: Arrival;
  commenter?: Commenter;
  /** The action is overtaken, and `evicted_actions` shows that it is not a redelivery. */
  isFirstDelivery?: boolean;
}

export function nameOf({ kind, post, detail }: Subject): string {
  return `${kind}${post}${detail}`;
}

export function idOf(userId: string, subject: Subject): string {
  return madeId(digestOf(userId, nameOf(subject)));
}

/** Stored. A like that is toggled keeps its print, and each comment has its own. */
export function printOfAction({ post, detail }: Subject, action: { userId: string; commentId: string }): number {
  return hashOf([post, detail, action.commentId || action.userId]) >>> 0;
}

export function groupOf(
  { kind, post, detail }: Subject,
  arrivals: Arrival[],
  forgottenUpTo: number,
  commenters: Commenter[],
): Group {
  const position = Math.max(forgottenUpTo, ...arrivals.map((arrival) => arrival.position));
  return { kind, post, detail, arrivals, forgottenUpTo, commenters, position, stamp: (arrivals[0] as Arrival).stamp };
}

/** The group under which pending follow requests are listed when no stored group covers them. It sorts last, and is seen. */
export const DEFAULT_REQUEST_GROUP: Group = {
  kind: NotificationKind.FOLLOW_REQUEST,
  post: '',
  detail: '',
  position: 0,
  stamp: 0,
  arrivals: [],
  forgottenUpTo: 0,
  commenters: [],
};

export function latestFirst(a: Place, b: Place): number {
  return b.position - a.position || b.stamp - a.stamp || Number(nameOf(a) < nameOf(b)) - Number(nameOf(a) > nameOf(b));
}

export function isExpired({ stamp }: { stamp: number }): boolean {
  return stamp / 1000 < Date.now() - KEPT_MS;
}

/**
 * The groups with these actions in them, latest first, or undefined if none of them is news.
 * `mentionAuthors` has the author of each mentioning post. It is needed only if the mentions may exceed their limit.
 */
export function grow(
  groups: readonly Group[],
  growths: readonly Growth[],
  mentionAuthors: ReadonlyMap<Key, string> = new Map(),
): Group[] | undefined {
  const getAuthor = (subject: Subject): string | undefined =>
    isMention(subject) ? mentionAuthors.get(subject.post) : undefined;
  const previousByName = indexByName(groups);
  const byName = new Map(previousByName);
  const floors = splitByRoom(groups).map(({ members, room }) => {
    const retained = members.length < room ? [] : members;
    const byAuthor = [...Map.groupBy(retained, getAuthor)].map(
      ([author, own]) => [author, getOldestStamp(own)] as const,
    );
    return { overall: getOldestStamp(retained), byAuthor: new Map(byAuthor) };
  });
  let hasGrown = false;
  for (const { subject, arrival, commenter, isFirstDelivery } of growths) {
    if (!isFirstDelivery && isOvertaken(previousByName.get(nameOf(subject)), arrival)) continue;
    const group = byName.get(nameOf(subject));
    // If it is older than all that a full list retains of its author, it may be the repeat of one that was evicted.
    const { overall, byAuthor } = floors[isMention(subject) ? 0 : 1] as (typeof floors)[number];
    const floor = byAuthor.get(getAuthor(subject)) ?? overall;
    if (isExpired(arrival) || (group ? isRepeat(group, arrival) : arrival.stamp <= floor)) continue;
    const all = [arrival, ...(group?.arrivals ?? [])].sort((a, b) => b.stamp - a.stamp);
    const forgottenUpTo = Math.max(group?.forgottenUpTo ?? 0, all[MAX_ARRIVALS]?.position ?? 0);
    const commenters = addCommenter(group?.commenters ?? [], commenter);
    byName.set(nameOf(subject), groupOf(subject, all.slice(0, MAX_ARRIVALS), forgottenUpTo, commenters));
    hasGrown = true;
  }
  if (!hasGrown) return undefined;
  return splitByRoom([...byName.values()].sort(latestFirst))
    .flatMap(({ members, room }) => retainFairly(members, room, getAuthor))
    .sort(latestFirst);
}

/** Keeps every author's latest group, then every author's second latest, and so on. `groups` are sorted latest first. */
function retainFairly(groups: Group[], limit: number, getAuthor: (group: Group) => string | undefined): Group[] {
  if (groups.length <= limit) return groups;
  return [...Map.groupBy(groups, getAuthor).values()]
    .flatMap((own) => own.map((group, rank) => ({ group, rank })))
    .sort((a, b) => a.rank - b.rank || latestFirst(a.group, b.group))
    .slice(0, limit)
    .map(({ group }) => group);
}

/** 0 if `groups` is empty. */
function getOldestStamp(groups: readonly Group[]): number {
  return groups.length === 0 ? 0 : Math.min(...groups.map(({ stamp }) => stamp));
}

function addCommenter(commenters: Commenter[], added: Commenter | undefined): Commenter[] {
  if (!added) return commenters;
  return [added, ...commenters.filter(({ actorHash }) => actorHash !== added.actorHash)].slice(0, MAX_COMMENTERS);
}

export function indexByName(groups: readonly Group[]): Map<string, Group> {
  return new Map(groups.map((group) => [nameOf(group), group]));
}

/** Whether `group` retains MAX_ARRIVALS arrivals that are no older than `arrival`, and so may have evicted it. */
export function isOvertaken(group: Group | undefined, arrival: Arrival): boolean {
  return arrival.stamp <= (group?.arrivals[MAX_ARRIVALS - 1]?.stamp ?? -Infinity);
}

function isRepeat({ arrivals }: Group, { print }: Arrival): boolean {
  return arrivals.some((known) => known.print === print && !isExpired(known));
}

export function isMention({ kind }: Subject): boolean {
  return kind === NotificationKind.MENTION;
}

function splitByRoom(groups: readonly Group[]): { members: Group[]; room: number }[] {
  return [
    { members: groups.filter(isMention), room: MAX_GROUPS.mentions },
    { members: groups.filter((group) => !isMention(group)), room: MAX_GROUPS.others },
  ];
}
