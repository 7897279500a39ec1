import { runWithLease } from '../leases/leases.ts';
import type { Platform } from '../platform.ts';

const CHECKPOINT_SCOPE = 'tasks';

/** A task's durable progress. It is 0 at first. */
export interface Checkpoint {
  load(): Promise<number>;
  save(value: number): Promise<void>;
}

interface Task {
  /** Names its lease and its checkpoint. */
  name: string;
  intervalMs: number;
  /** A cheap check that spares the lease. Default: always due. */
  isDue?(): boolean | Promise<boolean>;
  /** Must be safe to repeat, also in two processes at once. Returns `done` if this process need never run it again. */
  handle(checkpoint: Checkpoint): Promise<unknown>;
}

/** Runs periodic work in one process at a time. Returns a function that runs it now, unless another process is. */
export function scheduleTask(
  { leases, switches, background }: Platform,
  { name, intervalMs, isDue = () => true, handle }: Task,
): () => Promise<void> {
  const checkpoint: Checkpoint = {
    load: () => switches.get(CHECKPOINT_SCOPE, name),
    save: (value) => switches.set(CHECKPOINT_SCOPE, name, value),
  };
  let isDone = false;
  async function runIfDue(): Promise<void> {
    if (isDone || !(await isDue())) return;
    await runWithLease(leases, name, async () => {
      isDone = (await handle(checkpoint)) === 'done';
    });
  }
  background.repeat(`the task ${name}`, intervalMs, runIfDue);
  return runIfDue;
}
