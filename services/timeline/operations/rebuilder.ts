import pLimit from 'p-limit';
import type { RebuildProgress } from '../../../gen/feedmesh/v1/operations_pb.ts';
import { DAY_MS } from '../../model/time.ts';
import { isCallersFault } from '../../platform/errors.ts';
import { scheduleTask } from '../../platform/jobs/schedule-task.ts';
import { RateLimit } from '../../platform/limits/rate-limit.ts';
import type { Platform } from '../../platform/platform.ts';
import { stepsOf } from '../../platform/sections.ts';
import { stampAbove } from '../../platform/stamp.ts';
import type { HomeFeeds } from '../home-feeds.ts';
import type { Inboxes } from '../store/inboxes.ts';
import { READER_PARTS, type TimelineStore } from '../store/timeline-store.ts';

const SCOPE = 'rebuild';
const CONCURRENCY = 8;
const RETRIES_MS = [200, 1000, 5000];

export type Progress = Omit<RebuildProgress, '$typeName'>;

export interface RebuilderOptions {
  platform: Platform;
  store: TimelineStore;
  inboxes: Inboxes;
  feeds: HomeFeeds;
  settings: { rebuildRate: number; inboxDays: number; sweepIntervalMs: number };
}

/** Rebuilds the inbox of everyone who would have one. One process at a time does, and any goes on where it stopped. */
export class Rebuilder {
  private readonly rates = new Map<string, RateLimit>();
  private readonly resume: () => Promise<void>;

  constructor(private readonly options: RebuilderOptions) {
    this.resume = scheduleTask(options.platform, {
      name: 'rebuild',
      intervalMs: options.settings.sweepIntervalMs,
      isDue: async () => (await this.read()).isRunning,
      handle: () => this.work(),
    });
  }

  /** Does nothing while one is running, so that a retry does not start it over. */
  async start(): Promise<Progress> {
    const { switches, background } = this.options.platform;
    const { run, isRunning } = await this.read();
    if (!isRunning) {
      for (const name of (await switches.list(SCOPE)).keys()) await switches.set(SCOPE, name, 0);
      await switches.set(SCOPE, 'run', stampAbove(run));
      background.run('rebuilding inboxes', () => this.resume());
    }
    return this.progress();
  }

  async cancel(): Promise<Progress> {
    const { run, isRunning } = await this.read();
    if (isRunning) await this.options.platform.switches.set(SCOPE, `cancelled ${run}`, 1);
    return this.progress();
  }

  async progress(): Promise<Progress> {
    const { isRunning, parts, inboxes } = await this.read();
    return { running: isRunning, percent: Math.floor((100 * parts) / READER_PARTS), inboxes };
  }

  /** Each number is named after its run, so that a worker of an earlier one cannot disturb it. */
  private async read(): Promise<{ run: number; parts: number; inboxes: number; isRunning: boolean }> {
    const stored = await this.options.platform.switches.list(SCOPE);
    const run = stored.get('run') ?? 0;
    const [parts = 0, inboxes = 0] = [stored.get(`parts ${run}`), stored.get(`inboxes ${run}`)];
    return { run, parts, inboxes, isRunning: run > 0 && parts < READER_PARTS && !stored.has(`cancelled ${run}`) };
  }

  private async work(): Promise<void> {
    const { platform, store, settings } = this.options;
    const limit = pLimit(CONCURRENCY);
    let { run, parts, inboxes, isRunning } = await this.read();
    for (; isRunning && parts < READER_PARTS; parts++) {
      for await (const readers of stepsOf(store.scanReaders(parts))) {
        const recent = readers.filter(({ activeAt }) => Date.now() - activeAt <= settings.inboxDays * DAY_MS);
        if (recent.length === 0) continue;
        const now = await this.read();
        if (!now.isRunning || now.run !== run) return;
        await limit.map(recent, ({ userId }) => this.rebuild(userId)).finally(() => limit.clearQueue());
        inboxes += recent.length;
        await platform.switches.set(SCOPE, `inboxes ${run}`, inboxes);
      }
      await platform.switches.set(SCOPE, `parts ${run}`, parts + 1);
    }
  }

  private async rebuild(userId: string): Promise<void> {
    const { platform, inboxes, feeds, settings } = this.options;
    const server = inboxes.serverOf(userId);
    const rate = this.rates.getOrInsertComputed(server, () => new RateLimit(settings.rebuildRate, platform.background));
    for (let attempt = 0; ; attempt++) {
      platform.background.signal.throwIfAborted();
      try {
        return await rate.take(Math.max(1, await feeds.rebuild(userId, 'timeline')));
      } catch (error) {
        if (isCallersFault(error)) return;
        if (attempt === RETRIES_MS.length) throw error;
        await platform.background.pause(RETRIES_MS[attempt] as number);
      }
    }
  }
}
