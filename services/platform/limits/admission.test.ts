import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { AdmissionController, type CallQueue } from './admission.ts';
import { Lane } from './lane.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

const after = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Makes the calls of one class of one service. */
function createCaller(trafficClass, controller = new AdmissionController(), serviceName = 'Service') {
  let queue = undefined as CallQueue | undefined;
  return {
    admit(timeoutMs) {
      const admitted = controller.admit(serviceName, trafficClass, timeoutMs);
      queue ??= admitted;
      return admitted !== undefined;
    },
    release: (outcome?) => queue.release(outcome),
  };
}

/** A server that ends `capacity` calls a second, oldest first. Returns each second's refusals, and its queue at the end. */
function simulate(capacity: number, arrivals: number[], timeoutMs = 10_000) {
  const caller = createCaller('read');
  let queue = 0;
  return arrivals.map((perSecond) => {
    let refused = 0;
    for (let tick = 0; tick < 100; tick++) {
      for (let call = 0; call < perSecond / 100; call++) caller.admit(timeoutMs) ? queue++ : refused++;
      for (let call = 0; call < capacity / 100 && queue > 0; call++, queue--) caller.release();
      vi.advanceTimersByTime(10);
    }
    return { refused, queue };
  });
}

test('a burst that drains is not shed', () => {
  expect(simulate(1000, [2000, 100, 100, 900, 900]).map(({ refused }) => refused)).toEqual([0, 0, 0, 0, 0]);
});

test('under lasting overload the queue is short and never runs dry, and refusals end with it', () => {
  const seconds = simulate(300, [...Array(20).fill(1500), ...Array(5).fill(100)]);
  for (const { refused, queue } of seconds.slice(12, 20)) {
    expect(refused).toBeCloseTo(1200, -1);
    expect(queue).toBeGreaterThan(0);
    expect(queue).toBeLessThanOrEqual(76);
  }
  expect(seconds.at(-1)).toEqual({ refused: 0, queue: 0 });
});

test('a call is refused at once if the queue would outlast its deadline', () => {
  const [first, second] = simulate(300, [1500, 1500], 1000);
  expect(first.queue).toBeLessThan(330);
  expect(second.queue).toBeLessThanOrEqual(76);
  expect(simulate(300, [1500], 10_000)).toEqual([{ refused: 0, queue: 1200 }]);
});

test('a usual load is served in full again after a stall, though each call stays slower than the target', async () => {
  const caller = createCaller('read');
  const refusals = [];
  for (const latencyMs of [10, 10, 3000, 3000, 3000, ...Array(9).fill(400)]) {
    let refused = 0;
    for (let call = 0; call < 100; call++, await vi.advanceTimersByTimeAsync(10))
      caller.admit(10_000) ? setTimeout(() => caller.release(), latencyMs) : refused++;
    refusals.push(refused);
  }
  expect(Math.max(...refusals)).toBeGreaterThan(50);
  expect(refusals.slice(-2)).toEqual([0, 0]);
});

test('calls that a full lane refuses at once do not hide its queue', async () => {
  const [caller, lane] = [createCaller('timeline'), new Lane('reads', 32)];
  let waitMs = 0;
  for (let call = 0; call < 8000; call++, await vi.advanceTimersByTimeAsync(1)) {
    if (!caller.admit(10_000)) continue;
    const start = performance.now();
    lane
      .run(() => after(200))
      .then(
        () => {
          waitMs = performance.now() - start;
          caller.release();
        },
        () => caller.release('rejected'),
      );
  }
  expect(waitMs).toBeLessThan(600);
});

test('a flood is shed when its calls end late, though they are too few for a queue', () => {
  const caller = createCaller('read');
  const admitted = () => Array.from({ length: 50 }, () => caller.admit(1000)).filter(Boolean);
  for (const _ of admitted()) caller.release('late');
  vi.advanceTimersByTime(1000);
  expect(admitted()).toHaveLength(4);
});

test('a call that has already expired turns no shedding on', () => {
  const caller = createCaller('read');
  caller.admit(-1);
  vi.advanceTimersByTime(1000);
  expect(Array.from({ length: 100 }, () => caller.admit(10_000))).not.toContain(false);
});

test('an event loop that stays late counts as a queue, and one stall does not', () => {
  let lostMs = 0;
  const clock = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => clock() + lostMs);
  const caller = createCaller('timeline');
  /** Each turn brings 100 calls, and ends them all. Returns how many the last one admitted. */
  const turns = (count, lateMs) =>
    Array.from({ length: count }, () => {
      const admitted = Array.from({ length: 100 }, () => caller.admit(10_000)).filter(Boolean);
      lostMs += lateMs;
      vi.advanceTimersByTime(20);
      for (const _ of admitted) caller.release();
      return admitted.length;
    }).at(-1);
  turns(1, 1500);
  expect(turns(60, 0)).toBe(100);
  expect(turns(10, 500)).toBeLessThan(50);
});

/** Timeline's calls end late for 3 s, while each turn takes `delayMs` too long. Returns the admitted calls of each class. */
function countAdmittedDuringOverload(delayMs) {
  let lostMs = 0;
  vi.restoreAllMocks();
  const clock = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => clock() + lostMs);
  const controller = new AdmissionController();
  const [timeline, writer] = [createCaller('timeline', controller, 'Timeline'), createCaller('write', controller)];
  // A class is known to the controller from its first call.
  writer.admit(1000);
  writer.release();
  const admitMany = (caller, outcome) => {
    const admitted = Array.from({ length: 50 }, () => caller.admit(1000)).filter(Boolean);
    for (const _ of admitted) caller.release(outcome);
    return admitted.length;
  };
  for (const endMs = performance.now() + 3000; performance.now() < endMs;) {
    if (timeline.admit(1000)) timeline.release('late');
    lostMs += delayMs;
    vi.advanceTimersByTime(20);
  }
  return { timeline: admitMany(timeline, 'late'), write: admitMany(writer, 'in time') };
}

test('overload of one class limits the others only if the process is busy, and writes most', () => {
  expect(countAdmittedDuringOverload(0)).toEqual({ timeline: 32, write: 50 });
  expect(countAdmittedDuringOverload(20)).toEqual({ timeline: 32, write: 2 });
});
