import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Lane } from './lane.ts';
import { RateLimit } from './rate-limit.ts';
import { SilenceBreaker } from './silence.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const after = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));

test('a lane runs so many at once, lets eight times as many wait, and refuses the rest until there is room', async () => {
  const lane = new Lane('tasks', 2);
  let [running, most] = [0, 0];
  const task = async () => {
    most = Math.max(most, ++running);
    await after(10);
    running--;
  };
  const outcomes = Promise.allSettled(Array.from({ length: 20 }, () => lane.run(task)));
  await vi.runAllTimersAsync();
  expect((await outcomes).map(({ status }) => status)).toEqual([
    ...Array(18).fill('fulfilled'),
    'rejected',
    'rejected',
  ]);
  expect(most).toBe(2);
  expect(await lane.run(async () => 'again')).toBe('again');
});

test('the tasks of one key hold an eighth of the slots, delay no other key, and have a bounded queue', async () => {
  const lane = new Lane('tasks', 16);
  const { promise: released, resolve: release } = Promise.withResolvers();
  const blockedTask = vi.fn(() => released);
  const outcomes = Promise.allSettled(Array.from({ length: 150 }, () => lane.runForKey('busy', blockedTask)));
  expect(await lane.runForKey('other', async () => 'done')).toBe('done');
  expect(blockedTask).toHaveBeenCalledTimes(2);
  release();
  expect((await outcomes).filter(({ status }) => status === 'fulfilled')).toHaveLength(9 * 16);
});

test("a rate limit gives one second's worth at once, and then its rate", async () => {
  const limit = new RateLimit(100, { pause: after });
  let taken = 0;
  void (async () => {
    while (taken < 1000) await limit.take(10).then(() => (taken += 10));
  })();
  await vi.advanceTimersByTimeAsync(0);
  expect(taken).toBe(100);
  await vi.advanceTimersByTimeAsync(3000);
  expect(taken).toBe(400);
});

test('a silent server gets one request at a time, and all of them again once it answers', async () => {
  const breaker = new SilenceBreaker(100);
  const timeOut = () => breaker.run(() => after(300).then(() => Promise.reject(new Error('late')))).catch(String);
  const answer = () => breaker.run(async () => 'answer').catch(String);
  const first = timeOut();
  await vi.advanceTimersByTimeAsync(150);
  expect(await answer()).toMatch('stopped answering');
  await vi.advanceTimersByTimeAsync(150);
  expect(await first).toMatch('late');

  const probe = timeOut();
  expect(await answer()).toMatch('stopped answering');
  await vi.advanceTimersByTimeAsync(300);
  expect(await probe).toMatch('late');
  expect(await answer()).toBe('answer');
  expect(await Promise.all([answer(), answer()])).toEqual(['answer', 'answer']);
});

test('one request that hangs does not keep the breaker open if the probe is answered', async () => {
  const breaker = new SilenceBreaker(100, () => after(10));
  const answer = () => breaker.run(async () => 'answer').catch(String);
  void breaker.run(() => after(1000));
  await vi.advanceTimersByTimeAsync(150);
  expect(await answer()).toMatch('stopped answering');
  await vi.advanceTimersByTimeAsync(10);
  expect(await answer()).toBe('answer');
});

test('one slow request among prompt ones opens nothing', async () => {
  const breaker = new SilenceBreaker(100);
  void breaker.run(() => after(1000));
  for (let turn = 0; turn < 10; turn++) {
    await vi.advanceTimersByTimeAsync(80);
    expect(await breaker.run(async () => turn)).toBe(turn);
  }
});
