import { fromBinary } from '@bufbuild/protobuf';
import type { Registry } from 'prom-client';
import { FanoutJobSchema } from '../../gen/feedmesh/internal/v1/jobs_pb.ts';
import type { Bus } from '../platform/bus/bus.ts';
import { within } from '../platform/guard.ts';
import { timeOfEntry } from '../platform/journal/journal.ts';
import { expose, type Sample } from '../platform/telemetry/metrics.ts';
import { ALL_FANOUT_QUEUES } from './events.ts';

const PATIENCE_MS = 2000;

interface Backlog {
  lanes: { name: string; jobs: number; lagSeconds: number }[];
  deadLetters: number;
}

/** By its journal entry, as a post's own time may be long before its delivery was asked for. */
export function msSincePublished({ entryId }: { entryId: Uint8Array }): number {
  return Math.max(0, Date.now() - timeOfEntry(Buffer.from(entryId)));
}

export async function readBacklog(bus: Bus): Promise<Backlog> {
  const lanes = ALL_FANOUT_QUEUES.map(async (name) => {
    const [jobs, oldest] = await Promise.all([bus.backlog(name), bus.oldest(name)]);
    return { name, jobs, lagSeconds: oldest ? msSincePublished(fromBinary(FanoutJobSchema, oldest)) / 1000 : 0 };
  });
  const [deadLetters, ...found] = await Promise.all([bus.countDeadLetters(), ...lanes]);
  return { lanes: found, deadLetters };
}

/** A scrape asks the bus once. If that is away, the figures are left out and the other metrics still come. */
export function exposeBacklog(registry: Registry, bus: Bus): void {
  let reading: Promise<Backlog | undefined> | undefined;
  function gauge(name: string, help: string, pick: (backlog: Backlog | undefined) => Sample[] | undefined): void {
    expose(registry, { name, help, type: 'gauge' }, async () => {
      reading ??= within(PATIENCE_MS, readBacklog(bus))
        .catch(() => undefined)
        .finally(() => {
          reading = undefined;
        });
      return pick(await reading) ?? [];
    });
  }
  gauge('feedmesh_queues_up', '1 if the queues answered this scrape.', (found) => [[{}, found ? 1 : 0]]);
  gauge('feedmesh_fanout_jobs', 'Fan-out jobs that are waiting or running.', (found) =>
    found?.lanes.map(({ name, jobs }) => [{ lane: name }, jobs]),
  );
  gauge('feedmesh_fanout_lag_seconds', "How long ago the post of a lane's oldest job was published.", (found) =>
    found?.lanes.map(({ name, lagSeconds }) => [{ lane: name }, lagSeconds]),
  );
  gauge('feedmesh_dead_letters', 'Jobs that failed every attempt.', (found) => found && [[{}, found.deadLetters]]);
}
