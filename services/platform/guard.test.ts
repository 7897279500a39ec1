import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Background } from './background.ts';
import { malformed, unavailable } from './errors.ts';
import { GIVE_UP_MS, Guard } from './guard.ts';
import { createLogger } from './logger.ts';

const BUDGET_MS = 50;
const ANSWER = { isAnswer: true };
const answer = async () => ANSWER;
const answerAfter = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms, ANSWER));
const failure = () => Promise.reject(unavailable('the peer'));
const hang = () => new Promise(() => {});

let guard: Guard;
beforeEach(() => {
  vi.useFakeTimers();
  guard = new Guard('calling', new Background(createLogger('silent')));
});
afterEach(() => vi.useRealTimers());

/** Makes the calls in turn, and lets each run until it has counted for or against the peer. */
async function repeat(count, task) {
  for (let made = 0; made < count; made++) {
    const result = guard.call(BUDGET_MS, task);
    await vi.advanceTimersByTimeAsync(BUDGET_MS + GIVE_UP_MS);
    expect(await result).toBeUndefined();
  }
}

async function isCalled() {
  const task = vi.fn(answer);
  await guard.call(BUDGET_MS, task);
  return task.mock.calls.length > 0;
}

test('an answer within the budget is returned, and leaves no timer', async () => {
  const result = guard.call(BUDGET_MS, answerAfter(BUDGET_MS - 1));
  await vi.advanceTimersByTimeAsync(BUDGET_MS - 1);
  expect(await result).toBe(ANSWER);
  expect(vi.getTimerCount()).toBe(0);
});

test('the caller waits for the budget and no longer', async () => {
  const done = vi.fn();
  guard.call(BUDGET_MS, hang).then(done);
  await vi.advanceTimersByTimeAsync(BUDGET_MS - 1);
  expect(done).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(done).toHaveBeenCalledWith(undefined);
});

test('a budget above the time to give up is kept', async () => {
  const result = guard.call(3 * GIVE_UP_MS, answerAfter(2 * GIVE_UP_MS));
  await vi.advanceTimersByTimeAsync(2 * GIVE_UP_MS);
  expect(await result).toBe(ANSWER);
});

test.each([
  ['failures', failure],
  ['hangs', hang],
])('five %s in a row stop the calls, until a trial succeeds', async (_, task) => {
  await repeat(4, task);
  expect(await isCalled()).toBe(true);
  await repeat(5, task);
  expect(await isCalled()).toBe(false);

  await vi.advanceTimersByTimeAsync(2000);
  const trial = vi.fn(task);
  await repeat(1, trial);
  expect(trial).toHaveBeenCalledOnce();
  expect(await isCalled()).toBe(false);

  await vi.advanceTimersByTimeAsync(2000);
  expect([await isCalled(), await isCalled()]).toEqual([true, true]);
});

test('answers that are only late do not stop the calls', async () => {
  await repeat(5, answerAfter(BUDGET_MS + GIVE_UP_MS - 1));
  expect(await isCalled()).toBe(true);
});

test('a wrong request is thrown to its caller, and does not count against the peer', async () => {
  const error = malformed('Request', 'no such profile');
  for (let made = 0; made < 10; made++)
    await expect(guard.call(BUDGET_MS, () => Promise.reject(error))).rejects.toBe(error);
  expect(await isCalled()).toBe(true);
});

test('calls within their budget are not limited, but none is made while 16 are past it', async () => {
  const slow = vi.fn(answerAfter(2 * BUDGET_MS));
  for (let made = 0; made < 16; made++) guard.call(BUDGET_MS, slow);
  await vi.advanceTimersByTimeAsync(BUDGET_MS - 1);
  expect(await isCalled()).toBe(true);
  await vi.advanceTimersByTimeAsync(1);
  expect(await isCalled()).toBe(false);
  await vi.advanceTimersByTimeAsync(BUDGET_MS);
  expect(await isCalled()).toBe(true);
});
