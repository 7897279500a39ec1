import { setTimeout as sleep } from 'node:timers/promises';
import pWaitFor from 'p-wait-for';

/** A server this far behind a fixed rate will not catch up. */
const MAX_BACKLOG = 10_000;
const POLL = { interval: 100, timeout: 60_000 };

/** Keeps `concurrency` tasks running until the items run out or one fails. Returns how many ran. */
export async function runAll<T>(
  items: Iterable<T>,
  concurrency: number,
  task: (item: T) => Promise<unknown>,
): Promise<number> {
  const iterator = items[Symbol.iterator]();
  const errors: unknown[] = [];
  let count = 0;
  const work = async (): Promise<void> => {
    for (let next = iterator.next(); !next.done && errors.length === 0; next = iterator.next()) {
      await task(next.value);
      count++;
    }
  };
  await Promise.all(Array.from({ length: concurrency }, () => work().catch((error) => errors.push(error))));
  if (errors.length > 0) throw errors[0];
  return count;
}

/** Keeps `concurrency` tasks running for a time. Returns how many ran. */
export function runFor(durationMs: number, concurrency: number, task: () => Promise<unknown>): Promise<number> {
  const end = performance.now() + durationMs;
  function* turns(): Generator<void> {
    while (performance.now() < end) yield;
  }
  return runAll(turns(), concurrency, task);
}

/**
 * Starts tasks at a fixed rate, whether or not earlier ones have finished. Returns each one's latency in ms,
 * counted from when it was due, so a stall is charged to every request that it held up.
 */
export async function runAtRate(
  durationMs: number,
  perSecond: number,
  task: (turn: number) => Promise<unknown>,
): Promise<number[]> {
  const count = Math.max(1, Math.round((durationMs * perSecond) / 1000));
  const start = performance.now();
  const latencies: number[] = [];
  const errors: unknown[] = [];
  const running: Promise<unknown>[] = [];
  while (running.length < count && errors.length === 0) {
    const due = start + (running.length * 1000) / perSecond;
    while (performance.now() < due) await sleep(Math.max(0, due - performance.now()));
    if (running.length - latencies.length > MAX_BACKLOG) throw new Error(`the server cannot take ${perSecond} calls/s`);
    running.push(
      task(running.length).then(
        () => latencies.push(performance.now() - due),
        (error) => errors.push(error),
      ),
    );
  }
  await Promise.all(running);
  if (errors.length > 0) throw errors[0];
  return latencies;
}

export async function waitUntil(what: string, isSo: () => Promise<boolean>): Promise<void> {
  await pWaitFor(isSo, { ...POLL, timeout: { milliseconds: POLL.timeout, message: `gave up waiting for ${what}` } });
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}
