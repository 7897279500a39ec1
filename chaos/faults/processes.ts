import { setTimeout as sleep } from 'node:timers/promises';
import { runAll, waitUntil } from '../../bench/load/drive.ts';
import { ROLES, type Role } from '../../services/host/settings.ts';
import type { Post } from '../check/history.ts';
import type { Order } from '../preload/orders.ts';
import type { Member } from '../sites/member.ts';
import type { Fault, Trial } from './fault.ts';

const DOWN_MS = 1000;
const SKEW_MS = 5000;
/** More processes starting at once would starve the serving ones on a small machine. */
const ROLES_AT_ONCE = 1;

export function killing(role: Role, name = `kill.${role}`): Fault {
  return {
    name,
    async inject({ fleet }) {
      const member = fleet.first(role);
      await member.process.kill();
      await sleep(DOWN_MS);
      await member.start();
      return `kill -9, and started again after ${DOWN_MS / 1000} s`;
    },
  };
}

export const killEachRole: Fault[] = ROLES.map((role) => killing(role));

export const killBeforeEvent: Fault = {
  name: 'kill.before-event',
  async inject({ fleet }, trial) {
    // A retry would emit the event itself, so only a post that was acknowledged before the death shows anything.
    for (let deaths = 1; ; deaths++) {
      const { post, diedBy } = await dieAndRestart(fleet.first('publish'), { kind: 'die before an event' }, trial);
      const wasAcknowledged = post !== undefined && post.write.end < diedBy;
      if (!wasAcknowledged && deaths < 3) continue;
      trial.expect(wasAcknowledged, 'the post whose event was lost had been acknowledged');
      return `Publish acknowledged ${post?.id}, and was killed before its event reached NATS`;
    }
  },
};

export const killInMidFanout: Fault = {
  name: 'kill.mid-fanout',
  async inject({ fleet }, trial) {
    const { post } = await dieAndRestart(fleet.first('fanout'), { kind: 'die in mid fan-out' }, trial);
    trial.expect(post !== undefined, "the interrupted fan-out was of one of this trial's posts");
    return `the worker was killed between two chunks of the followers of ${post?.authorId}`;
  },
};

async function dieAndRestart(member: Member, order: Order, trial: Trial): Promise<{ post?: Post; diedBy: number }> {
  const { authorId, timeMs } = await member.order(order);
  // It has killed itself. This waits for its exit.
  await member.process.kill();
  await sleep(DOWN_MS);
  const diedBy = performance.now();
  await member.start();
  const posts = [...trial.history.posts.values()];
  return { post: posts.find((post) => post.authorId === authorId && post.timeMs === timeMs), diedBy };
}

/** As in an upgrade: one replica of each role, and then the other. */
export const rollingRestart: Fault = {
  name: 'rolling-restart',
  forbids: ['failedAtFirst'],
  async inject({ fleet }, trial) {
    const replace = async (member: Member): Promise<void> => {
      const { refusedProbes } = member;
      await member.process.stop();
      trial.expect(member.refusedProbes > refusedProbes, `${member.name} said "not ready" before it stopped`);
      await member.start();
      await waitUntil(`${member.name} to be ready`, async () => member.isReady);
    };
    for (const replica of [0, 1]) {
      await runAll(ROLES, ROLES_AT_ONCE, (role) => replace(fleet.replicasOf(role)[replica] as Member));
    }
    return `SIGTERM and a new process for each of ${fleet.members.length}, two to a role, balanced by /readyz`;
  },
};

export const skewedClocks: Fault = {
  name: 'clock-skew',
  async inject({ fleet }, trial) {
    // There is an odd number of roles, so each has a replica on either side.
    const shift = (offsetMs: number): Promise<unknown> =>
      Promise.all(
        fleet.members.map((member, index) =>
          member.order({ kind: 'shift the clock', offsetMs: index % 2 === 0 ? offsetMs : -offsetMs }),
        ),
      );
    await shift(SKEW_MS / 2);
    await sleep(2 * SKEW_MS);
    await shift(0);

    const posts = [...trial.history.posts.values()];
    const stampOf = ({ timeMs }: Post): number => (timeMs ?? Number.NaN) - performance.timeOrigin;
    const ahead = posts.filter((post) => stampOf(post) > post.write.end + SKEW_MS / 4).length;
    const behind = posts.filter((post) => stampOf(post) < post.write.start - SKEW_MS / 4).length;
    trial.expect(ahead > 0 && behind > 0, 'posts were stamped by both clocks');
    return `replicas stepped ${SKEW_MS / 1000} s apart and back; ${ahead} posts were stamped ahead and ${behind} behind`;
  },
};
