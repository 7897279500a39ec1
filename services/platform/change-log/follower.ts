import type { ChangeLog, LogPosition } from './change-log.ts';

/** State that the log keeps true. */
export interface LogListener<Entry> {
  apply(entry: Entry): void;
  /** Entries were missed: start again from the stores. The log's position is already noted. */
  reset(): Promise<void> | void;
}

/** Returns one result for each request, in order. */
export type BatchFetch<Request, Result> = (requests: Request[]) => Promise<Result[]>;

/** One fetch of the log, with the batches that share its round trip. */
interface SyncCycle {
  batches: Map<BatchFetch<never, unknown>, { requests: unknown[]; results: unknown[] }>;
  done: Promise<void>;
}

/** Keeps a process's listeners up with the change log. One fetch is in flight, shared by all who wait. */
export class LogFollower<Entry> {
  /** The latest fetch failed, so listeners may be missing entries. */
  hasFailed = false;
  private readonly listeners: LogListener<Entry>[] = [];
  private position: LogPosition | undefined;
  private previous: Promise<unknown> = Promise.resolve();
  private next: SyncCycle | undefined;
  private wantsReset = false;

  constructor(
    private readonly log: ChangeLog,
    private readonly decode: (entry: Buffer) => Entry,
  ) {}

  listen(listener: LogListener<Entry>): void {
    this.listeners.push(listener);
  }

  /**
   * Resolves once the listeners have every entry appended before this call, so it never joins a fetch already sent.
   * If it rejects, their state must not be trusted.
   */
  sync(): Promise<void> {
    return this.getNextCycle().done;
  }

  /**
   * As `sync`, and adds `request` to the batch that `fetchAll` gets in the same tick as the log's fetch. After a gap in
   * the log, `fetchAll` is called again once the listeners are reset.
   */
  syncAndFetch<Request, Result>(fetchAll: BatchFetch<Request, Result>, request: Request): Promise<Result> {
    const { batches, done } = this.getNextCycle();
    const batch = batches.getOrInsertComputed(fetchAll, () => ({ requests: [], results: [] }));
    const index = batch.requests.push(request) - 1;
    return done.then(() => batch.results[index] as Result);
  }

  /** Makes the next cycle reset the listeners, as a gap would. */
  startAfresh(): void {
    this.wantsReset = true;
  }

  private getNextCycle(): SyncCycle {
    if (this.next) return this.next;
    const batches: SyncCycle['batches'] = new Map();
    // Requests that arrived in one turn of the event loop share the cycle.
    const done = this.previous
      .then(() => new Promise<void>((resolve) => setImmediate(resolve)))
      .then(() => {
        this.next = undefined;
        return this.run(batches);
      });
    this.previous = done.then(
      () => (this.hasFailed = false),
      () => (this.hasFailed = true),
    );
    this.next = { batches, done };
    return this.next;
  }

  private async run(batches: SyncCycle['batches']): Promise<void> {
    const fetchBatches = (): Promise<unknown> =>
      Promise.all(
        [...batches].map(async ([fetchAll, batch]) => (batch.results = await fetchAll(batch.requests as never[]))),
      );
    const known = this.wantsReset ? undefined : this.position;
    this.wantsReset = false;
    // Any failure counts as a gap: while the log was out of reach, writers may not have reached it either.
    this.position = undefined;
    const [{ position, entries }] = await Promise.all([this.log.fetch(known), fetchBatches()]);
    if (entries) {
      for (const entry of entries.map(this.decode)) for (const listener of this.listeners) listener.apply(entry);
    } else {
      for (const listener of this.listeners) await listener.reset();
    }
    this.position = position;
    if (!entries) await fetchBatches();
  }
}
