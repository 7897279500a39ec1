import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Background } from '../background.ts';
import { unavailable } from '../errors.ts';
import {
  type Bus,
  DEFAULT_RETRIES,
  type DeadLetter,
  type JobHandler,
  MAX_DEAD_LETTERS,
  type RetryPolicy,
  retryDelayMs,
} from './bus.ts';

const MAX_JOBS_A_QUEUE = 100_000;

interface Queue {
  unfinished: Set<{ job: Uint8Array }>;
  consumer: Promise<{ limit: LimitFunction; handler: JobHandler }>;
  attach(limit: LimitFunction, handler: JobHandler): void;
}

/** Queues in memory. What a restart loses, the relay finds in the journal and sends again. */
export function createEmbeddedBus(background: Background, retries: RetryPolicy = DEFAULT_RETRIES): Bus {
  const queues = new Map<string, Queue>();
  const dead: DeadLetter[] = [];
  const running = new Set<Promise<void>>();

  function queueNamed(name: string): Queue {
    let queue = queues.get(name);
    if (!queue) {
      let attach: Queue['attach'] = () => {};
      const consumer: Queue['consumer'] = new Promise((resolve) => {
        attach = (limit, handler) => resolve({ limit, handler });
      });
      queue = { unfinished: new Set(), consumer, attach };
      queues.set(name, queue);
    }
    return queue;
  }

  async function attempt(handler: JobHandler, job: Uint8Array): Promise<void> {
    // Embedded stores answer at once, so a backlog would otherwise keep requests waiting.
    await nextTurn();
    if (background.signal.aborted) return;
    const run = handler(job);
    running.add(run);
    await run.finally(() => running.delete(run));
  }

  async function deliver(name: string, job: Uint8Array): Promise<void> {
    const { limit, handler } = await queueNamed(name).consumer;
    for (let attempts = 1; ; attempts++) {
      try {
        return await limit(attempt, handler, job);
      } catch (error) {
        background.warn(`a ${name} job`, error);
        const delayMs = retryDelayMs(retries, attempts);
        if (delayMs === undefined) break;
        await background.pause(delayMs);
      }
    }
    if (dead.push({ queue: name, job }) > MAX_DEAD_LETTERS) dead.shift();
  }

  async function publish(name: string, job: Uint8Array): Promise<void> {
    const queue = queueNamed(name);
    if (queue.unfinished.size >= MAX_JOBS_A_QUEUE) throw unavailable(`the ${name} queue`);
    const entry = { job };
    queue.unfinished.add(entry);
    void deliver(name, job).finally(() => queue.unfinished.delete(entry));
  }

  return {
    publish,
    consume: (name, concurrency, handler) => queueNamed(name).attach(pLimit(concurrency), handler),
    backlog: async (name) => queueNamed(name).unfinished.size,
    oldest: async (name) => queueNamed(name).unfinished.values().next().value?.job,
    purge: async (name) => void queues.delete(name),
    deadLetters: async (limit) => dead.slice(0, limit),
    countDeadLetters: async () => dead.length,
    async replayDeadLetters(limit) {
      const letters = dead.slice(0, limit);
      for (const letter of letters) {
        await publish(letter.queue, letter.job);
        if (dead[0] === letter) dead.shift();
      }
      return letters.length;
    },
    async close() {
      await Promise.allSettled(running);
    },
  };
}
