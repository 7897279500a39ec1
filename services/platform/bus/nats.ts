import type { ConsumerMessages, JsMsg } from '@nats-io/jetstream';
import type { Background } from '../background.ts';
import { type Bus, DEFAULT_RETRIES, type DeadLetter, type JobHandler, type RetryPolicy, retryDelayMs } from './bus.ts';
import { ACK_WAIT_MS, type NatsOptions, NatsStreams } from './nats-streams.ts';

const FETCH_EXPIRY_MS = 2000;
/** For a fetch whose end the server does not announce. The library would wait a second more, and call it a failure. */
const FETCH_PATIENCE_MS = FETCH_EXPIRY_MS + 300;
const RECONNECT_PAUSE_MS = 250;

export function createNatsBus(
  options: NatsOptions,
  background: Background,
  retries: RetryPolicy = DEFAULT_RETRIES,
): Bus {
  const streams = new NatsStreams(options);
  const running = new Set<Promise<void>>();
  const fetches = new Set<ConsumerMessages>();
  background.signal.addEventListener('abort', () => {
    for (const fetch of fetches) fetch.stop();
  });

  async function publishTo(subject: string, job: Uint8Array): Promise<void> {
    await streams.use(({ client }) => client.publish(subject, job));
  }

  async function settleFailure(queue: string, message: JsMsg): Promise<void> {
    const delayMs = background.signal.aborted ? 1 : retryDelayMs(retries, message.info.deliveryCount);
    if (delayMs !== undefined) return message.nak(delayMs);
    await publishTo(`${streams.dead}.${queue}`, message.data);
    message.ack();
  }

  async function runJob(queue: string, message: JsMsg, handler: JobHandler): Promise<void> {
    const heartbeat = setInterval(() => message.working(), ACK_WAIT_MS / 3);
    try {
      await handler(message.data);
      message.ack();
    } catch (error) {
      background.warn(`a ${queue} job`, error);
      // If this fails too, the job comes back when its acknowledgement is overdue.
      await settleFailure(queue, message).catch(() => {});
    } finally {
      clearInterval(heartbeat);
    }
  }

  /** Asks only for as many jobs as can start now: a prefetched job's timer would run while it waited. */
  async function work(queue: string, concurrency: number, handler: JobHandler, own: Set<Promise<void>>): Promise<void> {
    await streams.ensureConsumer(queue);
    const consumer = await streams.use(({ client }) => client.consumers.get(streams.jobs, queue));
    // An empty fetch ends the loop, so that a consumer that was lost with NATS's storage is made again.
    for (let received = true; received;) {
      while (own.size >= concurrency) await Promise.race(own);
      if (background.signal.aborted) return;
      const fetch = await consumer.fetch({ max_messages: concurrency - own.size, expires: FETCH_EXPIRY_MS });
      fetches.add(fetch);
      const overdue = setTimeout(() => fetch.stop(), FETCH_PATIENCE_MS);
      received = false;
      try {
        for await (const message of fetch) {
          received = true;
          const job: Promise<void> = runJob(queue, message, handler).then(() => {
            own.delete(job);
            running.delete(job);
          });
          own.add(job);
          running.add(job);
        }
      } finally {
        clearTimeout(overdue);
        fetches.delete(fetch);
      }
    }
  }

  /** Letters only ever leave from the front, so their numbers have no gaps. */
  function oldestDead(limit: number): Promise<(DeadLetter & { seq: number })[]> {
    return streams.use(async ({ manager }) => {
      const { first_seq, messages } = (await manager.streams.info(streams.dead)).state;
      const sequences = Array.from({ length: Math.min(limit, messages) }, (_, index) => first_seq + index);
      const letters = await Promise.all(sequences.map((seq) => manager.streams.getMessage(streams.dead, { seq })));
      return letters
        .filter((letter) => letter !== null)
        .map(({ subject, data, seq }) => ({
          queue: subject.slice(streams.dead.length + 1),
          job: data,
          seq,
        }));
    });
  }

  return {
    publish: (queue, job) => publishTo(`${streams.jobs}.${queue}`, job),
    consume(queue, concurrency, handler) {
      const own = new Set<Promise<void>>();
      background.repeat(`consuming ${queue}`, 0, () =>
        work(queue, concurrency, handler, own).catch(async (error: unknown) => {
          await background.pause(RECONNECT_PAUSE_MS);
          throw error;
        }),
      );
    },
    backlog: (queue) => streams.ensureConsumer(queue),
    oldest: (queue) =>
      streams.use(async ({ manager }) => {
        // The server takes a subject here too, though the library's types do not say so.
        const query = { seq: 1, next_by_subj: `${streams.jobs}.${queue}` };
        return (await manager.streams.getMessage(streams.jobs, query))?.data;
      }),
    purge: (queue) =>
      streams.use(async ({ manager }) => {
        await manager.streams.purge(streams.jobs, { filter: `${streams.jobs}.${queue}` });
        // Fails if there is none.
        await manager.consumers.delete(streams.jobs, queue).catch(() => {});
      }),
    deadLetters: oldestDead,
    countDeadLetters: () =>
      streams.use(async ({ manager }) => (await manager.streams.info(streams.dead)).state.messages),
    async replayDeadLetters(limit) {
      const letters = await oldestDead(limit);
      await Promise.all(letters.map(({ queue, job }) => publishTo(`${streams.jobs}.${queue}`, job)));
      const last = letters.at(-1);
      if (last) await streams.use(({ manager }) => manager.streams.purge(streams.dead, { seq: last.seq + 1 }));
      return letters.length;
    },
    async close() {
      await Promise.all(running);
      await streams.close();
    },
  };
}
