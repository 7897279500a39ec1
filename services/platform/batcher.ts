import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError } from '@connectrpc/connect';
import { flatten } from './collections.ts';

const LOADS_A_BATCH = 256;
const MAX_GATE_WAITERS = 32;
const LONE_REST_SHARE = 0.25;

interface Waiting<In, Out> {
  item: In;
  resolve(result: Out): void;
  reject(error: unknown): void;
}

interface BatcherOptions {
  maxSize: number;
  concurrency?: number;
  /** A batch that is not full starts beside a running one only after this long, so that batches grow with the load. */
  patienceMs?: number;
  /** A batch keeps its place for this long after it has answered, unless a full one waits. A lone item rests less. */
  restMs?: number;
  /** Runs the items of a failed batch again one by one, so that one cannot fail the others. `run` must be idempotent. */
  isolatesFailures?: boolean;
}

/** False of overload and of an exceeded deadline, which repeating each item alone would only make worse. */
export function mayBeCausedByOneItem(error: unknown): boolean {
  return !(error instanceof ConnectError && [Code.ResourceExhausted, Code.DeadlineExceeded].includes(error.code));
}

/** Runs all items together. If that fails, runs each alone, so that an item's promise rejects only for its own fault. */
export function runIsolatingFailures<In, Out>(
  items: In[],
  run: (items: In[]) => Promise<readonly Out[]>,
): Promise<Out>[] {
  if (items.length === 0) return [];
  const shared = run(items);
  return items.map((item, index) =>
    shared.then(
      (results) => results[index] as Out,
      (error: unknown) =>
        items.length > 1 && mayBeCausedByOneItem(error) ? runAlone(item, run) : Promise.reject(error),
    ),
  );
}

async function runAlone<In, Out>(item: In, run: (items: In[]) => Promise<readonly Out[]>): Promise<Out> {
  return (await run([item]))[0] as Out;
}

/** Runs the calls of one turn of the event loop, or all that have had to wait, as one batch. Their callers' limit bounds it. */
export function createBatcher<In, Out>(
  run: (items: In[]) => Promise<readonly Out[]>,
  { maxSize, concurrency = Infinity, patienceMs = 0, restMs = 0, isolatesFailures = false }: BatcherOptions,
): (item: In) => Promise<Out> {
  const waiting: Waiting<In, Out>[] = [];
  let running = 0;
  let timer: NodeJS.Timeout | undefined;

  async function runBatch(batch: Waiting<In, Out>[]): Promise<void> {
    running++;
    try {
      const results = await run(batch.map(({ item }) => item));
      for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Out);
    } catch (error) {
      if (isolatesFailures && batch.length > 1 && mayBeCausedByOneItem(error))
        await Promise.all(batch.map(({ item, resolve, reject }) => runAlone(item, run).then(resolve, reject)));
      else for (const { reject } of batch) reject(error);
    }
    if (restMs > 0 && waiting.length < maxSize) await sleep(batch.length > 1 ? restMs : restMs * LONE_REST_SHARE);
    running--;
    start();
  }

  function start(isOverdue = false): void {
    const mayStart = (): boolean => running === 0 || isOverdue || patienceMs === 0 || waiting.length >= maxSize;
    while (waiting.length > 0 && running < concurrency && mayStart()) {
      clearTimeout(timer);
      timer = undefined;
      void runBatch(waiting.splice(0, maxSize));
    }
    if (waiting.length === 0 || running >= concurrency) return;
    timer ??= setTimeout(() => {
      timer = undefined;
      start(true);
    }, patienceMs);
  }

  return (item) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ item, resolve, reject }) === 1) setImmediate(start);
    });
}

/**
 * Joins the loads of one turn of the event loop. `load` gives a value for each key, in order, and may be given one twice.
 * It starts after every call that it serves, so none gets an answer older than itself.
 */
export function shareLoads<Key, Value>(
  load: (keys: Key[]) => Promise<Value[]>,
): (keys: readonly Key[]) => Promise<Value[]> {
  const together = createBatcher<readonly Key[], Value[]>(
    async (lists) => {
      const values = await load(flatten(lists));
      let end = 0;
      return lists.map(({ length }) => {
        end += length;
        return values.slice(end - length, end);
      });
    },
    { maxSize: LOADS_A_BATCH, isolatesFailures: true },
  );
  return async (keys) => (keys.length === 0 ? [] : together(keys));
}

/**
 * Runs one load at a time for each key. Calls that arrive meanwhile share the next, which starts after all of them.
 * Calls with one key must pass equivalent `load` functions.
 */
export function coalesceLoads<Value>(): (key: string, load: () => Promise<Value>) => Promise<Value> {
  const entries = new Map<string, { enqueue(item: undefined): Promise<Value>; callCount: number }>();
  return (key, load) => {
    const entry = entries.getOrInsertComputed(key, () => ({
      enqueue: createBatcher((calls: undefined[]) => load().then((value) => calls.map(() => value)), {
        maxSize: Infinity,
        concurrency: 1,
      }),
      callCount: 0,
    }));
    entry.callCount++;
    return entry.enqueue(undefined).finally(() => --entry.callCount === 0 && entries.delete(key));
  };
}

/**
 * Returns a function whose concurrent calls resolve in one turn of the event loop, so that the store requests that
 * follow them are shared. They resolve at most once in `intervalMs`, or as soon as `MAX_GATE_WAITERS` are waiting.
 */
export function createBatchGate(intervalMs: number): () => Promise<void> {
  let waiters: (() => void)[] = [];
  let openedAtMs = -Infinity;
  let timer: NodeJS.Timeout | undefined;
  function open(): void {
    clearTimeout(timer);
    openedAtMs = performance.now();
    for (const resolve of waiters) resolve();
    waiters = [];
  }
  return async () => {
    if (intervalMs === 0) return;
    await new Promise<void>((resolve) => {
      if (waiters.push(resolve) === 1)
        timer = setTimeout(open, Math.max(0, openedAtMs + intervalMs - performance.now()));
      if (waiters.length === MAX_GATE_WAITERS) open();
    });
  };
}
