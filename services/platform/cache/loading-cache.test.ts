import { expect, test, vi } from 'vitest';
import { LoadingCache } from './loading-cache.ts';

/** A cache with room for three values, whose loads end when the test says so. */
function createCache() {
  const loads = [];
  const load = (keys) =>
    new Promise((resolve, reject) => {
      loads.push({ keys, reject, answer: (version) => resolve(keys.map((key) => [key, version])) });
    });
  const cache = new LoadingCache({ load, maxBytes: 30, getBytes: () => 10 });
  const fetch = (keys, version) => {
    const values = cache.getMany(keys);
    loads.at(-1).answer(version);
    return values;
  };
  return { cache, loads, fetch };
}

test('loads only keys that nobody is loading, and keeps them', async () => {
  const { cache, loads } = createCache();
  const reads = [cache.getMany(['a', 'b', 'a']), cache.getMany(['c', 'b'])];
  expect(loads.map(({ keys }) => keys)).toEqual([['a', 'b'], ['c']]);
  loads[1].answer(2);
  loads[0].answer(1);
  expect((await Promise.all(reads)).map((values) => values.join(' '))).toEqual(['a,1 b,1 a,1', 'c,2 b,1']);
  expect(await cache.getMany(['c'])).toEqual([['c', 2]]);
});

test('a load that fails for each who shares it fails them all, and is not kept', async () => {
  const { cache, loads, fetch } = createCache();
  const reads = Promise.allSettled([cache.getMany(['a', 'b']), cache.getMany(['b'])]);
  loads[0].reject(new Error('down'));
  await expect.poll(() => loads[1]?.keys).toEqual(['b']);
  loads[1].reject(new Error('down'));
  expect((await reads).map(({ reason }) => reason.message)).toEqual(['down', 'down']);
  expect(await fetch(['b'], 2)).toEqual([['b', 2]]);
});

test.each(['drop', 'clear'])('%s forgets a value, and a load in flight is neither joined nor kept', async (method) => {
  const { cache, loads, fetch } = createCache();
  await fetch(['a'], 1);
  cache[method]('a');
  const voided = cache.getMany(['a']);
  cache[method]('a');
  expect(await fetch(['a'], 3)).toEqual([['a', 3]]);
  loads[1].answer(2);
  expect(await voided).toEqual([['a', 2]]);
  expect(await cache.getMany(['a'])).toEqual([['a', 3]]);
});

test('dropping one key of a batch keeps the others', async () => {
  const { cache, fetch } = createCache();
  const read = fetch(['a', 'b'], 1);
  cache.drop('a');
  await read;
  expect(await cache.getMany(['b'])).toEqual([['b', 1]]);
  expect(await fetch(['a'], 2)).toEqual([['a', 2]]);
});

test('the least recently used value makes room, and a batch larger than the cache is still answered', async () => {
  const { cache, fetch } = createCache();
  await fetch(['a', 'b', 'c'], 1);
  cache.getMany(['a']);
  await fetch(['d'], 2);
  expect((await fetch(['a', 'b', 'c', 'd', 'e'], 3)).join(' ')).toBe('a,1 b,3 c,1 d,2 e,3');
});

test.each(['drop', 'clear'])(
  '%s raises the version, also for a value that is not held, and a load does not',
  async (method) => {
    const { cache, fetch } = createCache();
    const { version } = cache;
    await fetch(['a', 'b', 'c', 'd'], 1);
    expect(cache.version).toBe(version);
    cache[method]('unknown');
    expect(cache.version).toBeGreaterThan(version);
  },
);

test('hints give no value of another key, and none that was dropped', async () => {
  let version = 0;
  const load = async (keys) => keys.map((key) => ({ key, version }));
  const cache = new LoadingCache({ load, maxBytes: 100, getBytes: () => 1, hasRandomKeys: true });
  const keys = ['a-end', 'b-end'];
  const createExpected = (...versions) => keys.map((key, index) => ({ key, version: versions[index] }));
  for (let round = 0; round < 3; round++) expect(await cache.getMany(keys)).toEqual(createExpected(0, 0));
  version = 1;
  cache.drop('b-end');
  expect((await cache.getMany(keys.toReversed())).reverse()).toEqual(createExpected(0, 1));
  await cache.getMany(['a-end']);
  cache.clear();
  expect(await cache.getMany(keys)).toEqual(createExpected(1, 1));
});

/** A cache over a shared cache that has every key except `absent`. */
function createTieredCache(maxBytes = 1000) {
  const peekShared = vi.fn(async (keys) => keys.map((key) => (key === 'absent' ? undefined : [key, 'shared'])));
  const load = vi.fn(async (keys) => keys.map((key) => [key, 'loaded']));
  return { peekShared, load, cache: new LoadingCache({ peekShared, load, maxBytes, getBytes: () => 1 }) };
}

test('the misses of one turn share one read of the shared cache, and only its misses are loaded', async () => {
  const { cache, peekShared, load } = createTieredCache();
  const reads = await Promise.all([cache.getMany(['a', 'absent']), cache.getMany(['b', 'a'])]);
  expect(reads.map((values) => values.join(' '))).toEqual(['a,shared absent,loaded', 'b,shared a,shared']);
  await cache.getMany(['a', 'b', 'absent']);
  expect([peekShared.mock.calls, load.mock.calls]).toEqual([[[['a', 'absent', 'b']]], [[['absent']]]]);
});

test('a caller whose values are in the shared cache does not wait for the load of another', async () => {
  const { cache, load } = createTieredCache();
  load.mockReturnValue(new Promise(() => {}));
  void cache.getMany(['a', 'absent']);
  expect(await cache.getMany(['a'])).toEqual([['a', 'shared']]);
});

test.each(['drop', 'clear'])('a value from the shared cache is not kept after a %s during its read', async (method) => {
  const { cache, peekShared } = createTieredCache();
  peekShared.mockImplementationOnce(async () => {
    cache[method]('a');
    return [['a', 'stale']];
  });
  await cache.getMany(['a']);
  expect(await cache.getMany(['a'])).toEqual([['a', 'shared']]);
});

test('a scan of the shared cache leaves most of a full cache in place, and a frequent key is admitted', async () => {
  const { cache } = createTieredCache();
  const createKeys = (prefix) => Array.from({ length: 1000 }, (_, index) => `${prefix}${index}`);
  await cache.getMany(createKeys('first'));
  await cache.getMany(createKeys('second'));
  expect(createKeys('first').filter((key) => cache.peek(key)).length).toBeGreaterThan(800);
  for (let readCount = 0; readCount < 1000 && !cache.peek('frequent'); readCount++) await cache.getMany(['frequent']);
  expect(cache.peek('frequent')).toEqual(['frequent', 'shared']);
});

test("a caller who joined a load that fails for another caller's key loads its own keys again", async () => {
  const load = async (keys) => keys.map((key) => (key === 'bad' ? JSON.parse(key) : [key]));
  const cache = new LoadingCache({ load, maxBytes: 30, getBytes: () => 10 });
  const results = await Promise.allSettled([cache.getMany(['bad', 'a']), cache.getMany(['b', 'a'])]);
  expect(results).toMatchObject([{ status: 'rejected' }, { value: [['b'], ['a']] }]);
});
