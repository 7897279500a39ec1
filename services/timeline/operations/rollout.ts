import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import type { Rollout as RolloutMessage, SetRolloutRequest } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import { invalidField } from '../../model/fields.ts';
import { digestOf } from '../../platform/bytes.ts';
import { Failure } from '../../platform/errors.ts';
import type { Platform } from '../../platform/platform.ts';
import { stampAbove } from '../../platform/stamp.ts';

const POLL_INTERVAL_MS = 1000;
const MAX_MISMATCH_RATE = 0.001;
/** Fewer could not show a rate that low. */
const MIN_COMPARISONS = 1000;
const STAGE = 'rollout';
const TALLIES = 'rollout_tallies';

interface Stage {
  /** Names the stage. Comparisons count for the stage that they were made in. */
  id: number;
  percent: number;
  /** As a stamp, or 0 if new users are not singled out. */
  newSince: number;
}

export type RolloutStatus = Omit<RolloutMessage, '$typeName'>;

/** Which readers are served from inboxes. Both ways give the same feed, so replicas need not agree at every moment. */
export class Rollout {
  private stage: Stage = { id: 0, percent: 100, newSince: 0 };
  private tally = { compared: 0, mismatched: 0, stored: 0 };
  private readonly processId = randomUUID();
  private readonly serialize = pLimit(1);

  constructor(private readonly platform: Platform) {
    platform.background.repeat('following the roll-out', POLL_INTERVAL_MS, () => this.sync());
  }

  /** A reader's place is fixed, so a larger share keeps everyone of a smaller one. */
  usesInbox(reader: ViewerContext): boolean {
    const { percent, newSince } = this.stage;
    if (percent === 100 || digestOf(reader.id).readUInt32BE() % 100 < percent) return true;
    return newSince > 0 && reader.getFollowVersions().every((followedAt) => followedAt >= newSince);
  }

  /** An inbox that was built for the comparison nearly always matches, so it counts only while no others are in use. */
  noteComparison(hasMatched: boolean, hadInbox: boolean): void {
    if (hasMatched && !hadInbox && (this.stage.percent > 0 || this.stage.newSince > 0)) return;
    this.tally.compared++;
    if (!hasMatched) this.tally.mismatched++;
  }

  async status(): Promise<RolloutStatus> {
    await this.sync();
    const { id, percent, newSince } = this.stage;
    const tallies = [...(await this.platform.switches.list(TALLIES))];
    const [compared, mismatched] = ['compared', 'mismatched'].map((what) =>
      tallies.reduce((sum, [name, count]) => (name.startsWith(`${id} ${what} `) ? sum + count : sum), 0),
    ) as [number, number];
    const mismatchRate = compared && mismatched / compared;
    const mayAdvance = compared >= MIN_COMPARISONS && mismatchRate < MAX_MISMATCH_RATE;
    return { percent, newUsers: newSince > 0, compared, mismatched, mismatchRate, mayAdvance };
  }

  async set({ percent, newUsers, force }: SetRolloutRequest): Promise<RolloutStatus> {
    if (percent === undefined || percent > 100) throw invalidField('percent', 'must be given, from 0 to 100');
    const now = await this.status();
    if (percent === now.percent && newUsers === now.newUsers) return now;
    const advances = percent > now.percent || (newUsers && !now.newUsers && now.percent < 100);
    if (advances && !now.mayAdvance && !force) {
      const needed = `at least ${MIN_COMPARISONS} comparisons with under ${100 * MAX_MISMATCH_RATE}% mismatches`;
      const message = `the next step needs ${needed}, or force; this one has ${now.mismatched} in ${now.compared}`;
      throw new Failure(ErrorReason.ROLLOUT_GATE_CLOSED, message, 'percent');
    }
    const { switches } = this.platform;
    const id = stampAbove(this.stage.id);
    // The share by pull is what is stored, so that a deployment which never set one serves all from inboxes.
    await switches.set(STAGE, 'pulled_percent', 100 - percent);
    await switches.set(STAGE, 'new_since', newUsers ? this.stage.newSince || id : 0);
    await switches.set(STAGE, 'id', id);
    for (const name of (await switches.list(TALLIES)).keys()) await switches.set(TALLIES, name, 0);
    return this.status();
  }

  /** One at a time, so that no older tally or stage replaces a newer. */
  private sync(): Promise<void> {
    return this.serialize(() => this.exchange());
  }

  private async exchange(): Promise<void> {
    const { switches } = this.platform;
    const stored = await switches.list(STAGE);
    const id = stored.get('id') ?? 0;
    if (id !== this.stage.id) this.tally = { compared: 0, mismatched: 0, stored: 0 };
    this.stage = { id, percent: 100 - (stored.get('pulled_percent') ?? 0), newSince: stored.get('new_since') ?? 0 };

    // At 100% there is no next step, and each restart would leave two more rows for ever.
    const { compared, mismatched } = this.tally;
    if (this.stage.percent === 100 || compared === this.tally.stored) return;
    await switches.set(TALLIES, `${id} mismatched ${this.processId}`, mismatched);
    await switches.set(TALLIES, `${id} compared ${this.processId}`, compared);
    this.tally.stored = compared;
  }
}
