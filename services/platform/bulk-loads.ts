import type { ChangeLog } from './change-log/change-log.ts';
import { stampAbove } from './stamp.ts';
import type { Switches } from './switches/switches.ts';

const OPEN_LOADS = 'bulk_load';
const ABANDONED_AFTER_MS = 60_000;

/**
 * Bulk loads bypass the journal and the change log, so nothing derived before one ended can be trusted.
 * Ending one starts a new generation, and a new log, which makes every process start afresh.
 */
export class BulkLoads {
  private readonly switches: Switches;
  private readonly log: ChangeLog;

  constructor({ switches, log }: { switches: Switches; log: ChangeLog }) {
    this.switches = switches;
    this.log = log;
  }

  generation(): Promise<number> {
    return this.switches.get('data', 'generation');
  }

  /** Runs one batch. The load is on record from before its first row, so that it ends even if its client dies. */
  async runBatch<T>(loadId: string, batch: () => Promise<T>): Promise<T> {
    await this.switches.set(OPEN_LOADS, loadId, Date.now());
    return batch().finally(() => this.switches.set(OPEN_LOADS, loadId, Date.now()));
  }

  async finish(loadId: string): Promise<void> {
    await this.switches.set('data', 'generation', stampAbove(await this.generation()));
    await this.log.restart();
    await this.switches.set(OPEN_LOADS, loadId, 0);
  }

  async abandoned(): Promise<string[]> {
    const loads = [...(await this.switches.list(OPEN_LOADS))];
    return loads.filter(([, lastBatch]) => Date.now() - lastBatch > ABANDONED_AFTER_MS).map(([loadId]) => loadId);
  }
}
