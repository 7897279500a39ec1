// Test projects: cluster
import { connect } from '@nats-io/transport-node';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startNats } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { hold, releaseAll } from '../../host/testing/hold.ts';
import { Background } from '../background.ts';
import { createLogger } from '../logger.ts';
import { createEmbeddedBus } from './embedded.ts';
import { createNatsBus } from './nats.ts';
import { ACK_WAIT_MS } from './nats-streams.ts';

const RETRIES = { maxAttempts: 3, firstDelayMs: 40 };
let server: Awaited<ReturnType<typeof startNats>>;
beforeAll(async () => {
  server = await startNats();
});
afterEach(releaseAll);
afterAll(() => server.stop());

/** One process's bus. Each test has a namespace, which its processes share. */
function open(kind, namespace = freshIds().test) {
  const background = new Background(createLogger('silent'));
  const bus =
    kind === 'cluster'
      ? createNatsBus({ url: server.url, namespace, replicas: 1 }, background, RETRIES)
      : createEmbeddedBus(background, RETRIES);
  const stop = () => background.stop().then(bus.close);
  onTestFinished(stop);
  return {
    bus,
    stop,
    async send(queue, ...jobs) {
      for (const job of jobs) await bus.publish(queue, Buffer.from(job));
    },
    drained: (queue) => expect.poll(() => bus.backlog(queue), { interval: 10 }).toBe(0),
    /** A consumer that notes each job that it starts. */
    work(queue, concurrency, run = async (_job) => {}) {
      const worker = { started: [], run };
      bus.consume(queue, concurrency, (bytes) => {
        const job = Buffer.from(bytes).toString();
        worker.started.push(job);
        return worker.run(job);
      });
      return worker;
    },
  };
}

describe.each(ALL_DEPLOYMENTS)('Bus, %s', (kind) => {
  test("jobs wait for their own queue's consumer", async () => {
    const { bus, send, work, drained } = open(kind);
    await send('one', 'a', 'b\0😀');
    await send('other', 'c');
    expect(await bus.backlog('one')).toBeGreaterThan(0);
    expect(await bus.backlog('unused')).toBe(0);
    const { started } = work('one', 2);
    await drained('one');
    expect(started.sort()).toEqual(['a', 'b\0😀']);
    expect(await bus.backlog('other')).toBeGreaterThan(0);
  });

  test('as many jobs run at once as the concurrency allows', async () => {
    const { bus, send, work, drained } = open(kind);
    const worker = work('jobs', 3);
    const held = hold(worker, 'run', { all: true });
    await send('jobs', ...'abcdefgh');
    await expect.poll(() => worker.started.length).toBeGreaterThanOrEqual(3);
    expect(await bus.backlog('jobs')).toBeGreaterThan(0);
    expect(worker.started).toHaveLength(3);
    held.release();
    await drained('jobs');
    expect(worker.started.sort()).toEqual([...'abcdefgh']);
  });

  test('a failed job is retried with growing delays, and holds up no other', async () => {
    const { bus, send, work, drained } = open(kind);
    const attempts = [];
    await send('jobs', 'flaky', 'sound');
    const { started } = work('jobs', 1, async (job) => {
      if (job === 'flaky' && attempts.push(performance.now()) < 3) throw new Error('not yet');
    });
    await drained('jobs');
    expect(started.toSorted()).toEqual(['flaky', 'flaky', 'flaky', 'sound']);
    expect(started.at(-1)).toBe('flaky');
    expect(attempts[1] - attempts[0]).toBeGreaterThan(35);
    expect(attempts[2] - attempts[1]).toBeGreaterThan(75);
    expect(await bus.deadLetters(10)).toEqual([]);
  });

  test('after its last attempt a job is a dead letter, and the oldest are listed first', async () => {
    const { bus, send, work, drained } = open(kind);
    for (const queue of ['one', 'two']) {
      const { started } = work(queue, 1, () => Promise.reject(new Error('never')));
      await send(queue, `job of ${queue}`);
      await drained(queue);
      expect(started).toHaveLength(RETRIES.maxAttempts);
    }
    const letters = async (limit) =>
      (await bus.deadLetters(limit)).map(({ queue, job }) => `${queue}: ${Buffer.from(job)}`);
    expect(await letters(10)).toEqual(['one: job of one', 'two: job of two']);
    expect(await letters(1)).toEqual(['one: job of one']);
  });

  test('a replay takes the oldest dead letters back to their queues, each with all its attempts', async () => {
    const { bus, send, work, drained } = open(kind);
    expect([await bus.replayDeadLetters(10), await bus.countDeadLetters()]).toEqual([0, 0]);
    const failing = new Set('abc');
    const run = async (job) => {
      if (failing.has(job)) throw new Error('not yet');
    };
    const workers = { one: work('one', 1, run), two: work('two', 1, run) };
    for (const [job, queue] of Object.entries({ a: 'one', b: 'two', c: 'one' })) {
      await send(queue, job);
      await drained(queue);
    }
    expect(await bus.countDeadLetters()).toBe(3);
    for (const { started } of Object.values(workers)) started.length = 0;
    const replay = async (limit) => {
      const replayed = await bus.replayDeadLetters(limit);
      await Promise.all(['one', 'two'].map(drained));
      return [replayed, (await bus.deadLetters(10)).map(({ job }) => Buffer.from(job).toString())];
    };

    failing.delete('a');
    expect(await replay(2)).toEqual([2, ['c', 'b']]);
    expect([workers.one.started, workers.two.started]).toEqual([['a'], ['b', 'b', 'b']]);
    failing.clear();
    expect(await replay(10)).toEqual([2, []]);
    expect([workers.one.started, await bus.countDeadLetters()]).toEqual([['a', 'c'], 0]);
  });

  test('a running job keeps its queue busy, and closing waits for it', async () => {
    const { bus, send, work, stop } = open(kind);
    const events = [];
    const worker = work('jobs', 2, async () => void events.push('done'));
    const held = hold(worker, 'run');
    await send('jobs', 'a');
    await held.reached;
    expect(await bus.backlog('jobs')).toBeGreaterThan(0);
    // Long enough for a close that does not wait to come first.
    setTimeout(held.release, 100);
    await stop();
    expect([...events, 'closed']).toEqual(['done', 'closed']);
  });
});

describe('Bus on NATS', () => {
  test("processes share a queue's jobs", async () => {
    const [first, second] = [open('cluster', 'shared'), open('cluster', 'shared')];
    const stuck = first.work('jobs', 1);
    const held = hold(stuck, 'run');
    await first.send('jobs', ...'abcd');
    await held.reached;
    const { started } = second.work('jobs', 1);
    await expect.poll(() => started).toEqual([...'bcd']);
    held.release();
    await second.drained('jobs');
    expect(stuck.started).toEqual(['a']);
  });

  test('a slow handler reports progress before NATS would give its job to another', async () => {
    const { send, work } = open('cluster', 'slow');
    const watcher = await connect({ servers: server.url });
    onTestFinished(() => watcher.close());
    const reports = [];
    watcher.subscribe('$JS.ACK.slow_jobs.>', { callback: (_, message) => reports.push(message.string()) });
    hold(work('jobs', 1), 'run');
    await send('jobs', 'a');
    await expect.poll(() => reports, { timeout: ACK_WAIT_MS }).toEqual(['+WPI']);
  });

  test('publishing fails while NATS is dead, and work goes on once it is back empty', async () => {
    const { send, work, drained } = open('cluster');
    const { started } = work('jobs', 1);
    await send('jobs', 'before');
    await drained('jobs');
    await server.kill();
    await expect(send('unread', 'refused')).rejects.toThrow('NATS is unavailable');
    await server.restart({ wipe: true });
    await expect.poll(() => send('jobs', 'after').then(() => 'sent')).toBe('sent');
    await expect.poll(() => started).toContain('after');
  });
});
