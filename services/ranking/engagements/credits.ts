import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { MINUTE_MS } from '../../model/time.ts';
import { digestOf } from '../../platform/bytes.ts';
import type { Credit, EngagementRow } from '../store/ranking-store.ts';

const WHO_BYTES = 12;
/** Above any number of rows. */
const FINAL_VERSION = 2 ** 29;

const minuteOf = ({ stamp }: EngagementRow): number => Math.floor(stamp / 1000 / MINUTE_MS);

/**
 * An exclusion marker is a row that switches off all of one user's engagements with one post, or switches them on
 * again. Its `stamp` is its sequence number for that pair, and the odd ones exclude.
 */
const MARKER_KIND = EngagementKind.UNSPECIFIED;

export type UserPost = Pick<EngagementRow, 'userId' | 'post'>;

const getPairName = ({ post, userId }: UserPost): string => post + userId;

/** Returns a function that gives the latest marker's sequence number for a pair, or 0. */
function indexMarkers(rows: readonly EngagementRow[]): (pair: UserPost) => number {
  const latest = new Map<string, number>();
  for (const row of rows.filter(({ kind }) => kind === MARKER_KIND))
    latest.set(getPairName(row), Math.max(row.stamp, latest.get(getPairName(row)) ?? 0));
  return (pair) => latest.get(getPairName(pair)) ?? 0;
}

/** Returns the markers to add so that each pair in `rows` is excluded exactly if `isExcluded` says so. */
export function createMissingMarkers(
  rows: readonly EngagementRow[],
  isExcluded: (pair: UserPost) => boolean,
): EngagementRow[] {
  const getSequenceNumber = indexMarkers(rows);
  return [...new Map(rows.map((row) => [getPairName(row), row])).values()].flatMap((row) => {
    const [sequenceNumber, isOn] = [getSequenceNumber(row), isExcluded(row)];
    if ((sequenceNumber % 2 === 1) === isOn) return [];
    return { userId: row.userId, post: row.post, kind: MARKER_KIND, commentId: '', stamp: sequenceNumber + 1, isOn };
  });
}

/** The versions of each user's engagement of one kind with one post. */
function histories(rows: readonly EngagementRow[]): EngagementRow[][] {
  const engagements = rows.filter(({ kind }) => kind !== MARKER_KIND);
  return [...Map.groupBy(engagements, ({ post, kind, userId }) => post + kind + userId).values()];
}

/** A like or a repost that is not undone, or at least one comment that is not deleted. */
function stands(history: readonly EngagementRow[]): boolean {
  return [...Map.groupBy(history, ({ commentId }) => commentId).values()].some(
    (versions) => versions.reduce((a, b) => (b.stamp > a.stamp ? b : a)).isOn,
  );
}

/** One row for each engagement that stands, in the order given. */
export function standing(rows: readonly EngagementRow[]): EngagementRow[] {
  return histories(rows)
    .filter(stands)
    .map(([row]) => row as EngagementRow);
}

/**
 * An engagement heats its post once, in the minute that it was first made, for as long as it stands. So neither
 * repeating nor toggling adds heat, or moves it to a later hour.
 *
 * `rows` must have every stored version and marker. Rows are only added, so their number is the credit's version: whoever has
 * read more of them overrules whoever took a later minute for the first.
 */
export function creditsOf(rows: readonly EngagementRow[]): Credit[] {
  const getSequenceNumber = indexMarkers(rows);
  return histories(rows).flatMap((history) => {
    const markerCount = getSequenceNumber(history[0] as EngagementRow);
    const isStanding = stands(history) && markerCount % 2 === 0;
    return minutesOf(history).map((credit, index) => ({
      ...credit,
      version: history.length + markerCount,
      isOn: isStanding && index === 0,
    }));
  });
}

/** Takes back, for good, whatever heat these rows gave. */
export function withdrawalsOf(rows: readonly EngagementRow[]): Credit[] {
  return histories(rows)
    .flatMap(minutesOf)
    .map((credit) => ({ ...credit, version: FINAL_VERSION, isOn: false }));
}

/** Every minute that the engagement may have been credited to, earliest first. */
function minutesOf(history: readonly EngagementRow[]): Omit<Credit, 'version' | 'isOn'>[] {
  const { userId, post, kind } = history[0] as EngagementRow;
  const who = digestOf(userId, post, String(kind)).subarray(0, WHO_BYTES);
  const minutes = new Set(history.filter(({ isOn }) => isOn).map(minuteOf));
  return [...minutes].sort((a, b) => a - b).map((minute) => ({ minute, who, post, kind }));
}
