import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import type { ReadContext } from '../../hydration/hydrator.ts';
import type { Account } from '../../model/visibility.ts';
import { chunks } from '../../platform/collections.ts';
import { unpackGroups } from '../group-record.ts';
import { DEFAULT_REQUEST_GROUP, type Group, idOf } from '../groups.ts';
import { Mark } from '../marks.ts';
import type { Parts } from '../parts.ts';
import { hasNewsAfter, type Sighting, sight } from './sightings.ts';

export const SHOWN_ACTORS = 3;
const MAX_UNSEEN = 100;
/** Both end at one depth, so that the count and the list agree on a group whose latest actions are all hidden. */
const LIMITS_TO_SHOW = [100, 500];
const LIMITS_TO_COUNT = [10, ...LIMITS_TO_SHOW];

/** One user's notifications, for one read. */
export class Tray {
  /** The groups that were looked at, and whether each is unseen. */
  private readonly judged = new Map<Group, boolean>();
  /** By name, the read watermarks of the groups that were passed to `show`, and `Mark.allRead`. */
  readonly readWatermarks = new Map<string, number>();

  private constructor(
    readonly parts: Parts,
    readonly read: ReadContext,
    /** Latest first. */
    readonly groups: Group[],
    readonly position: number,
    readonly seenUpTo: number,
  ) {}

  static async open(parts: Parts, userId: string): Promise<Tray> {
    const [read, byUser, marks] = await Promise.all([
      parts.hydrator.openRead(userId),
      parts.store.groupsOf([userId]),
      parts.store.marks(userId, [Mark.seen]),
    ]);
    const isErased = read.viewer.status === AccountStatus.ERASED;
    const stored = isErased ? undefined : byUser.get(userId);
    const groups = unpackGroups(stored?.record);
    // A request stays pending after its group has expired or been evicted, and an imported one never had a group.
    if (!isErased && !groups.some(({ kind }) => kind === DEFAULT_REQUEST_GROUP.kind))
      groups.push(DEFAULT_REQUEST_GROUP);
    return new Tray(parts, read, groups, stored?.position ?? 0, marks.get(Mark.seen) ?? 0);
  }

  /** Those of these groups that the user may see. */
  async show(groups: readonly Group[]): Promise<Sighting[]> {
    if (groups.length === 0) return [];
    const userId = this.read.viewer.id;
    const loadingWatermarks = this.parts.store.marks(userId, [
      Mark.allRead,
      ...groups.map((group) => idOf(userId, group)),
    ]);
    const hydrating = sight(this.parts, this.read, groups, {
      limits: LIMITS_TO_SHOW,
      withTotals: true,
      isEnough: (sighting) =>
        actorsOf(sighting).length >= SHOWN_ACTORS &&
        (sighting.group.position <= this.seenUpTo || this.isUnseen(sighting)),
    });
    const [sightings, watermarks] = await Promise.all([hydrating, loadingWatermarks]);
    for (const [name, position] of watermarks) this.readWatermarks.set(name, position);
    for (const group of groups) this.judged.set(group, false);
    for (const sighting of sightings) this.judged.set(sighting.group, this.isUnseen(sighting));
    return sightings;
  }

  /** Whether another page follows `group`. DEFAULT_REQUEST_GROUP is usually empty, so it counts only with a visible request. */
  async hasGroupsAfter(group: Group): Promise<boolean> {
    const nextGroup = this.groups[this.groups.indexOf(group) + 1];
    return nextGroup === DEFAULT_REQUEST_GROUP ? (await this.show([nextGroup])).length > 0 : nextGroup !== undefined;
  }

  isUnseen(sighting: Sighting): boolean {
    return hasNewsAfter(sighting, this.seenUpTo);
  }

  /** Reads what the count will need if the first `size` groups are shown, so that it need not wait for those. */
  countAhead(size: number): Promise<void> {
    return this.judge(this.unjudged(this.groups.slice(size, MAX_UNSEEN)));
  }

  async countUnseen(): Promise<number> {
    const count = (): number => Math.min([...this.judged.values()].filter(Boolean).length, MAX_UNSEEN);
    for (const groups of chunks(this.unjudged(this.groups), MAX_UNSEEN)) {
      if (count() < MAX_UNSEEN) await this.judge(groups);
    }
    return count();
  }

  /** Nothing is read for groups that were just looked at, or that have not grown since they were seen. */
  private unjudged(groups: readonly Group[]): Group[] {
    return groups.filter((group) => group.position > this.seenUpTo && !this.judged.has(group));
  }

  private async judge(groups: readonly Group[]): Promise<void> {
    const isUnseen = (sighting: Sighting): boolean => this.isUnseen(sighting);
    const depth = { limits: LIMITS_TO_COUNT, withTotals: false, isEnough: isUnseen };
    const unseen = (await sight(this.parts, this.read, groups, depth)).filter(isUnseen).map(({ group }) => group);
    // One that was shown meanwhile is counted as it was shown.
    for (const group of this.unjudged(groups)) this.judged.set(group, unseen.includes(group));
  }
}

/** Each once, latest first. */
export function actorsOf({ visible }: Sighting): Account[] {
  return [...new Set(visible.map(({ account }) => account))];
}
