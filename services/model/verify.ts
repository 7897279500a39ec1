import type { Finding } from '../../gen/feedmesh/v1/operations_pb.ts';

/** A difference must be found this often in a row. */
const SIGHTINGS = 3;

export type Difference = Pick<Finding, 'kind' | 'userId' | 'postId' | 'detail'>;

export interface Check {
  /** Compares what is served with the truth. They are read at two moments, so a write in between looks like a difference. */
  compare(): Promise<Difference[]>;
  /** Lets the writes under way take their effect. */
  settle(): Promise<void>;
  repair(): Promise<unknown>;
}

const nameOf = ({ kind, userId, postId, detail }: Difference): string => JSON.stringify([kind, userId, postId, detail]);

/** Without the numbers, which follow a colon. */
const subjectOf = (difference: Difference): string =>
  nameOf({ ...difference, detail: difference.detail.replace(/:.*/, '') });

/** The differences that last. One counts as repaired only if it is gone afterwards. */
export async function runCheck(check: Check, repairs: boolean): Promise<(Difference & { repaired: boolean })[]> {
  let lasting = await check.compare();
  for (let sighting = 1; sighting < SIGHTINGS && lasting.length > 0; sighting++) {
    await check.settle();
    const again = new Set((await check.compare()).map(nameOf));
    lasting = lasting.filter((each) => again.has(nameOf(each)));
  }
  if (!repairs || lasting.length === 0) return lasting.map((each) => ({ ...each, repaired: false }));
  await check.repair();
  const left = new Set((await check.compare()).map(subjectOf));
  return lasting.map((each) => ({ ...each, repaired: !left.has(subjectOf(each)) }));
}
