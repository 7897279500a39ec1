import { expect, test, vi } from 'vitest';
import { coalesceLoads, createBatcher, shareLoads } from './batcher.ts';
import { overloaded } from './errors.ts';

/** A batcher whose batches run until the test ends them. */
function createHeld(options) {
  const batches = [];
  const run = (items) =>
    new Promise((resolve, reject) => {
      batches.push({ items, reject, finish: () => resolve(items.map((item) => -item)) });
    });
  return { call: createBatcher(run, options), batches, started: () => batches.map(({ items }) => items) };
}

test('the calls of one tick share batches up to the size, and each gets its own result', async () => {
  const { call, batches, started } = createHeld({ maxSize: 2 });
  const results = Promise.all([1, 2, 3, 4, 5].map(call));
  await expect.poll(started).toEqual([[1, 2], [3, 4], [5]]);
  for (const { finish } of batches.toReversed()) finish();
  expect(await results).toEqual([-1, -2, -3, -4, -5]);
});

test('at the limit, calls of later ticks gather for the next batch', async () => {
  const { call, batches, started } = createHeld({ maxSize: 10, concurrency: 1 });
  const results = [];
  for (const item of [1, 2, 3]) {
    results.push(call(item));
    await new Promise(setImmediate);
  }
  expect(started()).toEqual([[1]]);
  batches[0].finish();
  await expect.poll(started).toEqual([[1], [2, 3]]);
  batches[1].finish();
  expect(await Promise.all(results)).toEqual([-1, -2, -3]);
});

test('a failed batch fails its own callers only, and frees its place', async () => {
  const { call, batches, started } = createHeld({ maxSize: 2, concurrency: 1 });
  const results = Promise.all([1, 2, 3].map((item) => call(item).catch(({ message }) => message)));
  await expect.poll(started).toEqual([[1, 2]]);
  batches[0].reject(new Error('down'));
  await expect.poll(started).toEqual([[1, 2], [3]]);
  batches[1].finish();
  expect(await results).toEqual(['down', 'down', -3]);
});

test('with patience, a small batch waits for the running one, but not for ever', async () => {
  const batches = [];
  const call = createBatcher(
    (items) => {
      batches.push(items);
      return items.includes('stuck') ? new Promise(() => {}) : Promise.resolve(items);
    },
    { maxSize: 10, patienceMs: 20 },
  );
  void call('stuck');
  await expect.poll(() => batches.length).toBe(1);
  const first = call('a');
  await new Promise((resolve) => process.nextTick(resolve));
  expect(await Promise.all([first, call('b')])).toEqual(['a', 'b']);
  expect(batches).toEqual([['stuck'], ['a', 'b']]);
});

test('loads of one turn are joined, and each gets its own values', async () => {
  const loads = [];
  const load = shareLoads(async (keys) => {
    loads.push(keys);
    return keys.map((key) => [key]);
  });
  expect(await Promise.all([load([1, 2]), load([]), load([2, 3])])).toEqual([[[1], [2]], [], [[2], [3]]]);
  expect(loads).toEqual([[1, 2, 2, 3]]);
});

test('a load never joins one that was already sent, whose answer may be older than it', async () => {
  let truth = 'old';
  const held = [];
  const load = shareLoads((keys) => {
    const values = keys.map(() => truth);
    return new Promise((resolve) => held.push(() => resolve(values)));
  });
  const first = load(['key']);
  await expect.poll(() => held.length).toBe(1);
  truth = 'new';
  const second = load(['key']);
  await expect.poll(() => held.length).toBe(2);
  for (const answer of held) answer();
  expect([await first, await second]).toEqual([['old'], ['new']]);
});

test('a shared load that fails for one key fails only the caller who asked for it', async () => {
  const load = shareLoads(async (keys) => keys.map((key) => JSON.parse(key)));
  const results = await Promise.allSettled([load(['1']), load(['2', 'bad']), load(['2'])]);
  expect(results).toMatchObject([{ value: [1] }, { status: 'rejected' }, { value: [2] }]);
});

test('a shared load that is shed is not repeated for each caller', async () => {
  const loadAll = vi.fn(() => Promise.reject(overloaded('too many calls')));
  const load = shareLoads(loadAll);
  expect(await Promise.allSettled([load([1]), load([2])])).toMatchObject([
    { status: 'rejected' },
    { status: 'rejected' },
  ]);
  expect(loadAll).toHaveBeenCalledOnce();
});

test('calls that arrive during a load of their key share the next one', async () => {
  const loads = [];
  const coalesce = coalesceLoads();
  const get = (key) => coalesce(key, () => new Promise((resolve) => loads.push(resolve)));
  const first = get('a');
  await expect.poll(() => loads.length).toBe(1);
  const later = [get('a'), get('a'), get('b')];
  await expect.poll(() => loads.length).toBe(2);
  loads[0]('old a');
  loads[1]('b');
  await expect.poll(() => loads.length).toBe(3);
  loads[2]('new a');
  expect(await Promise.all([first, ...later])).toEqual(['old a', 'new a', 'new a', 'b']);
});
