const WINDOW_MS = 1000;
/** Fewer calls than this are no queue, however slowly they end. */
const MIN_QUEUE_LENGTH = 128;
const PROBE_INTERVAL_MS = 20;
/** If the probe's timer is this late for most of a window, the process has no CPU time to spare. */
const BUSY_DELAY_MS = 5;
/** If it is this late for most of SLOW_WINDOW_COUNT windows, calls queue in the sockets, where they cannot be counted. */
const SLOW_DELAY_MS = 200;
const SLOW_WINDOW_COUNT = 2;
/** A queue's service rate is known after this long. */
const MIN_QUEUE_AGE_MS = 100;
/** A few calls with hopeless deadlines say nothing about the rest. */
const REJECTED_SHARE = 0.05;
const LATE_SHARE = 0.25;
const MIN_LATE_COUNT = 4;
/** Up to this many times the rate that was sustained lately is no flood. */
const BURST_TOLERANCE = 1.5;
const SUSTAINED_RATE_DECAY = 0.998;

/**
 * Under overload a class may have as many calls in progress as end in `targetMs`, and at least `minConcurrency`. So
 * these are its weight: a class with a lower target shrinks first. One write costs as much CPU time as many reads.
 */
const TRAFFIC_CLASSES = {
  timeline: { targetMs: 400, minConcurrency: 32 },
  read: { targetMs: 50, minConcurrency: 4 },
  write: { targetMs: 50, minConcurrency: 2 },
};
export type TrafficClass = keyof typeof TRAFFIC_CLASSES;

/** A call that a limit further in has rejected says nothing about how fast calls are served. */
export type CallOutcome = 'in time' | 'late' | 'rejected';

/**
 * Sheds load for the whole process. A burst is admitted. Overload shows as a standing queue, as calls that end after
 * their deadlines, or as a slow event loop. It limits every class if the process is busy, and otherwise only that class
 * of that service, so that a slow store or peer delays no others.
 */
export class AdmissionController {
  private readonly queues = new Map<string, Partial<Record<TrafficClass, CallQueue>>>();
  private window = { startMs: performance.now(), busyMs: 0, slowMs: 0 };
  private slowWindowCount = 0;
  private isProbing = false;

  /** If a queue is returned, call its `release` when the call ends. */
  admit(serviceName: string, trafficClass: TrafficClass, timeoutMs: number): CallQueue | undefined {
    const nowMs = performance.now();
    if (nowMs - this.window.startMs >= WINDOW_MS) this.closeWindow(nowMs);
    if (!this.isProbing) this.probeEventLoop(nowMs);
    const queues = this.queues.getOrInsertComputed(serviceName, () => ({}));
    queues[trafficClass] ??= new CallQueue(TRAFFIC_CLASSES[trafficClass]);
    return queues[trafficClass].admit(nowMs, timeoutMs) ? queues[trafficClass] : undefined;
  }

  private probeEventLoop(startMs: number): void {
    this.isProbing = true;
    setTimeout(() => {
      const elapsedMs = performance.now() - startMs;
      if (elapsedMs > PROBE_INTERVAL_MS + BUSY_DELAY_MS) this.window.busyMs += elapsedMs;
      if (elapsedMs > SLOW_DELAY_MS) this.window.slowMs += elapsedMs;
      this.isProbing = false;
    }, PROBE_INTERVAL_MS).unref();
  }

  private closeWindow(nowMs: number): void {
    const { startMs, busyMs, slowMs } = this.window;
    const spanMs = nowMs - startMs;
    const queues = [...this.queues.values()].flatMap((byClass) => Object.values(byClass));
    this.slowWindowCount = slowMs > spanMs / 2 ? this.slowWindowCount + 1 : 0;
    const isSaturated =
      this.slowWindowCount >= SLOW_WINDOW_COUNT ||
      (busyMs > spanMs / 2 && queues.some((queue) => queue.isOverloaded(spanMs)));
    for (const queue of queues) queue.closeWindow(spanMs, isSaturated);
    this.window = { startMs: nowMs, busyMs: 0, slowMs: 0 };
  }
}

export class CallQueue {
  private callCount = 0;
  private limit = Infinity;
  private counts = this.createCounts();
  /** The most calls that have lately ended in a millisecond, with none queueing or rejected. */
  private sustainedPerMs = 0;
  /** Since when there are MIN_QUEUE_LENGTH calls, and how many have ended since. */
  private backlog: { startMs: number; endedCount: number } | undefined;

  constructor(private readonly weight: (typeof TRAFFIC_CLASSES)[TrafficClass]) {}

  admit(nowMs: number, timeoutMs: number): boolean {
    this.counts.offered++;
    if (this.callCount >= this.limit || this.getExpectedWaitMs(nowMs) > Math.max(0, timeoutMs)) {
      this.counts.rejected++;
      return false;
    }
    if (++this.callCount === MIN_QUEUE_LENGTH) this.backlog = { startMs: nowMs, endedCount: 0 };
    return true;
  }

  release(outcome: CallOutcome = 'in time'): void {
    this.counts[outcome === 'rejected' ? 'rejected' : 'ended']++;
    if (outcome === 'late') this.counts.late++;
    this.counts.minCalls = Math.min(this.counts.minCalls, --this.callCount);
    if (this.callCount < MIN_QUEUE_LENGTH) this.backlog = undefined;
    else if (this.backlog && outcome !== 'rejected') this.backlog.endedCount++;
  }

  /** At the usual rate, rejections mean a slow store: with a low limit few calls would end, and it would stay low. */
  isOverloaded(spanMs: number): boolean {
    const { offered, ended, late, minCalls } = this.counts;
    if ((late > MIN_LATE_COUNT && late > ended * LATE_SHARE) || minCalls > this.getMaxQueueLength(spanMs)) return true;
    return this.isRejecting(spanMs) && offered / spanMs > this.sustainedPerMs * BURST_TOLERANCE;
  }

  closeWindow(spanMs: number, isProcessSaturated: boolean): void {
    const endedPerMs = this.counts.ended / spanMs;
    const overloadLimit = Math.max(this.weight.minConcurrency, endedPerMs * this.weight.targetMs);
    if (isProcessSaturated || this.isOverloaded(spanMs)) this.limit = overloadLimit;
    else if (this.isRejecting(spanMs)) this.limit = Math.min(2 * this.limit, this.getMaxQueueLength(spanMs));
    else {
      this.limit = Infinity;
      if (this.counts.minCalls <= overloadLimit)
        this.sustainedPerMs = Math.max(endedPerMs, this.sustainedPerMs * SUSTAINED_RATE_DECAY);
    }
    this.counts = this.createCounts();
  }

  /** After an idle period, earlier rejections say nothing. */
  private isRejecting(spanMs: number): boolean {
    return this.counts.rejected > this.counts.offered * REJECTED_SHARE && spanMs < 2 * WINDOW_MS;
  }

  private getMaxQueueLength(spanMs: number): number {
    return Math.max(MIN_QUEUE_LENGTH, (this.counts.ended / spanMs) * WINDOW_MS);
  }

  private getExpectedWaitMs(nowMs: number): number {
    if (!this.backlog || nowMs - this.backlog.startMs < MIN_QUEUE_AGE_MS) return 0;
    // Calls end in batches, so a short period in which none did must not predict an endless wait.
    return (this.callCount * (nowMs - this.backlog.startMs)) / (this.backlog.endedCount + this.weight.minConcurrency);
  }

  private createCounts(): Record<'offered' | 'rejected' | 'ended' | 'late' | 'minCalls', number> {
    return { offered: 0, rejected: 0, ended: 0, late: 0, minCalls: this.callCount };
  }
}
