import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from './logger.ts';

const MAX_TASKS = 10_000;
const WARNING_INTERVAL_MS = 5000;

/** Work that no caller waits for. Everything run here must be safe to lose. */
export class Background {
  private readonly tasks = new Set<Promise<void>>();
  private readonly loops: Promise<void>[] = [];
  private readonly stopping = new AbortController();
  private readonly lastWarned = new Map<string, number>();

  constructor(private readonly logger: Logger) {
    setMaxListeners(0, this.signal);
  }

  /** Aborted when the process begins to stop. */
  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  /** Starts the task, unless too many are running. */
  run(name: string, task: () => Promise<unknown>): void {
    if (this.tasks.size >= MAX_TASKS) {
      this.warn(name, new Error('too many background tasks'));
      return;
    }
    const running: Promise<void> = this.attempt(name, task).then(() => void this.tasks.delete(running));
    this.tasks.add(running);
  }

  /** Runs the task now, and again `intervalMs` after each run ends. */
  repeat(name: string, intervalMs: number, task: () => Promise<unknown>): void {
    const loop = async (): Promise<void> => {
      while (!this.signal.aborted) {
        await this.attempt(name, task);
        await this.pause(intervalMs);
      }
    };
    this.loops.push(loop());
  }

  /** Waits, but no longer than until the process stops. */
  async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal }).catch(() => {});
  }

  /** Logs a failure that the process lives with. An outage repeats one many times a second, so repeats are thinned. */
  warn(name: string, error: unknown, fields?: object): void {
    const now = Date.now();
    if (this.signal.aborted || now - (this.lastWarned.get(name) ?? 0) < WARNING_INTERVAL_MS) return;
    this.lastWarned.set(name, now);
    this.logger.warn({ ...fields, err: error }, `${name} failed`);
  }

  async idle(): Promise<void> {
    while (this.tasks.size > 0) await Promise.all(this.tasks);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
    await this.idle();
  }

  private async attempt(name: string, task: () => Promise<unknown>): Promise<void> {
    try {
      await task();
    } catch (error) {
      this.warn(name, error);
    }
  }
}
