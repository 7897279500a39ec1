import type { MessageInitShape } from '@bufbuild/protobuf';
import type { GetStatusResponseSchema, ReadTotals } from '../../gen/feedmesh/v1/status_pb.ts';
import { readBacklog } from '../model/backlog.ts';
import { type ChangeFollower, encodeChange } from '../model/events.ts';
import { within } from '../platform/guard.ts';
import type { Platform } from '../platform/platform.ts';
import { LATENCY_BOUNDS_MS } from '../platform/telemetry/call-metrics.ts';
import type { AllOwners } from './parts.ts';

const PATIENCE_MS = 1000;
/** An idle process follows the change log four times a second. */
const ANSWERS_MS = 400;
const WANTED = encodeChange({ case: 'totalsWanted', value: true });

type Status = MessageInitShape<typeof GetStatusResponseSchema>;

export interface StatusOptions {
  platform: Platform;
  owners: AllOwners;
  follower: ChangeFollower;
  probes: Record<string, () => Promise<unknown>>;
}

/** Calls that overlap share one answer. */
export function createStatusReader({ platform, owners, follower, probes }: StatusOptions): () => Promise<Status> {
  const { bus, log, background } = platform;
  let answers: Map<string, ReadTotals> | undefined;
  follower.listen({
    apply(change) {
      if (change.case === 'totals') answers?.set(change.value.processId, change.value);
    },
    reset() {},
  });

  async function reads(): Promise<Status> {
    const own = new Map<string, ReadTotals>();
    answers = own;
    await log.append(WANTED);
    await background.pause(ANSWERS_MS);
    await follower.sync();
    return { reads: [...own.values()] };
  }

  async function delivery(): Promise<Status> {
    const { paused, bigAuthors } = await owners.timeline.getDelivery({});
    await Promise.all(
      bigAuthors.map(async (author) => {
        author.followers = (await owners.graph.countFollowers({ userId: author.userId })).followers;
      }),
    );
    return { deliveryPaused: paused, bigAuthors: bigAuthors.sort((a, b) => b.followers - a.followers) };
  }

  async function stores(): Promise<Status> {
    const checks = Object.entries(probes).map(async ([name, probe]) => {
      const start = performance.now();
      const isUp = await ifInTime(probe().then(() => true));
      return { name, isUp, latencyMs: performance.now() - start };
    });
    return { stores: await Promise.all(checks) };
  }

  let running: Promise<Status> | undefined;
  return () => {
    running ??= Promise.all([stores(), ...[reads(), readBacklog(bus), delivery()].map(ifInTime<Status>)]).then(
      (parts) => {
        [running, answers] = [undefined, undefined];
        return Object.assign({ latencyBoundsMs: [...LATENCY_BOUNDS_MS] }, ...parts);
      },
    );
    return running;
  };
}

function ifInTime<T>(work: Promise<T>): Promise<T | undefined> {
  return within(PATIENCE_MS, work).catch(() => undefined);
}
