// Test projects: cluster
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { askRedis, startRedis } from '../../../scripts/stack/index.ts';
import { ALL_DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { hold, releaseAll } from '../../host/testing/hold.ts';
import { Background } from '../background.ts';
import { createLogger } from '../logger.ts';
import { connectRedis } from '../redis/redis.ts';
import { createEmbeddedCacheStore } from './embedded.ts';
import { createRedisCacheStore } from './redis.ts';
import { SharedCache } from './shared-cache.ts';

const TTL_MS = 60_000;
const background = new Background(createLogger('silent'));
let server: Awaited<ReturnType<typeof startRedis>>;
let redis: Awaited<ReturnType<typeof connectRedis>>;
let store: ReturnType<typeof createRedisCacheStore>;
beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis({ url: server.url, namespace: 'test' });
});
afterEach(releaseAll);
afterAll(() => {
  redis.close();
  return server.stop();
});

const fill = (key, text, token, ttlMs = TTL_MS) => store.fill([key], [Buffer.from(text)], token, ttlMs);
const doubles = (...numbers) => Buffer.from(Float64Array.from(numbers).buffer);
async function put(key, value, ttlMs = TTL_MS) {
  await lookUp(key, 'holder-1');
  await fill(key, value, 'holder-1', ttlMs);
}
async function lookUp(key, token, refreshMs = 0) {
  const [{ value, leased }] = await store.lookUp([key], token, refreshMs);
  return [value?.toString(), leased];
}

/** A SharedCache over `truth`. `get` also waits for the fills that it started. */
function share(truth) {
  const load = vi.fn(async (keys) => keys.map((key) => Buffer.from(truth[key] ?? '')));
  const options = { name: freshIds().cache, ttlMs: TTL_MS, load };
  const cache = new SharedCache(store, background, options);
  const read = async (...keys) => (await cache.getMany(keys)).map(String);
  const get = (...keys) => read(...keys).finally(() => background.idle());
  return { cache, options, read, get, loaded: () => load.mock.calls.flat(2) };
}

describe.each(ALL_DEPLOYMENTS)('%s', (kind) => {
  beforeEach(() => {
    store = kind === 'cluster' ? createRedisCacheStore(redis) : createEmbeddedCacheStore();
  });

  describe('CacheStore', () => {
    test('an absent key is leased to one caller, and only that caller can fill it, once', async () => {
      const { key } = freshIds();
      await fill(key, 'unleased', 'holder-1');
      expect(await lookUp(key, 'holder-1')).toEqual([undefined, true]);
      await fill(key, 'foreign', 'holder-2');
      expect(await lookUp(key, 'holder-2')).toEqual([undefined, false]);
      await fill(key, 'value', 'holder-1');
      await fill(key, 'again', 'holder-1');
      expect(await lookUp(key, 'holder-2')).toEqual(['value', false]);
    });

    test('a delete removes values and leases, so a slow fill cannot undo it', async () => {
      const { filled, leased } = freshIds();
      await store.lookUp([filled, leased], 'holder-1', 0);
      await fill(filled, 'old', 'holder-1');
      await store.delete([filled, leased]);
      for (const key of [filled, leased]) {
        await fill(key, 'old', 'holder-1');
        expect(await lookUp(key, 'holder-2')).toEqual([undefined, true]);
      }
    });

    test('a value near expiry is leased to one caller, and served meanwhile', async () => {
      const { key } = freshIds();
      await put(key, 'old');
      expect(await lookUp(key, 'holder-2', TTL_MS / 2)).toEqual(['old', false]);
      expect(await lookUp(key, 'holder-2', TTL_MS * 2)).toEqual(['old', true]);
      expect(await lookUp(key, 'holder-3', TTL_MS * 2)).toEqual(['old', false]);
      await fill(key, 'new', 'holder-2', TTL_MS * 3);
      expect(await lookUp(key, 'holder-3', TTL_MS * 2)).toEqual(['new', false]);
    });

    test('peek tells an empty value from none and from a lease, and leases nothing', async () => {
      const { filled, empty, leased, absent } = freshIds();
      await Promise.all([put(filled, 'value'), put(empty, ''), lookUp(leased, 'holder-1')]);
      const found = await store.peek([absent, filled, leased, empty, filled]);
      expect(found.map((value) => value?.toString())).toEqual([undefined, 'value', undefined, '', 'value']);
      expect(await lookUp(absent, 'holder-2')).toEqual([undefined, true]);
      expect(await store.peek([])).toEqual([]);
    });

    test('peek takes more keys than one script can', async () => {
      const { filled } = freshIds();
      await put(filled, 'value');
      const absent = Array.from({ length: 9000 }, (_, index) => `absent-${index}`);
      expect(await store.peek([...absent, filled])).toEqual([...absent.map(() => undefined), Buffer.from('value')]);
    });

    test('add sums place by place, loses no concurrent term, and creates nothing', async () => {
      const { key, leased, absent } = freshIds();
      await Promise.all([put(key, doubles(2 ** 40, 5)), lookUp(leased, 'holder-1')]);
      const [before] = await store.peek([key]);
      const terms = [doubles(7, 7), doubles(1, -6), doubles(7, 7)];
      expect(await store.add([absent, key, leased], terms)).toEqual([false, true, false]);
      await Promise.all(Array.from({ length: 50 }, () => store.add([key], [doubles(1, 0)])));
      expect(await store.peek([key, leased, absent])).toEqual([doubles(2 ** 40 + 51, -1), undefined, undefined]);
      expect(before).toEqual(doubles(2 ** 40, 5));
    });

    test('a value expires however much is added to it', async () => {
      const { key } = freshIds();
      await put(key, doubles(0), 500);
      const add = () => store.add([key], [doubles(1)]);
      expect(await add()).toEqual([true]);
      await expect.poll(add).toEqual([false]);
    });

    test('values and abandoned leases expire', async () => {
      const { filled, abandoned } = freshIds();
      await store.lookUp([filled, abandoned], 'holder-1', 0);
      await fill(filled, 'value', 'holder-1', 50);
      await expect.poll(() => lookUp(filled, 'holder-2')).toEqual([undefined, true]);
      await expect.poll(() => lookUp(abandoned, 'holder-2')).toEqual([undefined, true]);
      await fill(abandoned, 'late', 'holder-1');
      expect(await lookUp(abandoned, 'holder-3')).toEqual([undefined, false]);
    });
  });

  describe('SharedCache', () => {
    test('loads each key once, absent ones too, and keeps apart from other caches', async () => {
      const { get, loaded } = share({ a: 'A', b: 'B\0😀' });
      expect(await get('a', 'none', 'a')).toEqual(['A', '', 'A']);
      expect(await get('none', 'b', 'a')).toEqual(['', 'B\0😀', 'A']);
      expect(await get('b')).toEqual(['B\0😀']);
      expect(loaded()).toEqual(['a', 'none', 'b']);
      expect(await share({ a: 'other' }).get('a')).toEqual(['other']);
    });

    test('concurrent misses share one load', async () => {
      const { get, loaded } = share({ a: 'A' });
      expect(await Promise.all([get('a'), get('a'), get('a')])).toEqual([['A'], ['A'], ['A']]);
      expect(loaded()).toEqual(['a']);
    });

    test('a stuck load holds up nobody, and is not kept if a write overtook it', async () => {
      const truth = { a: 'old' };
      const { cache, options, get } = share(truth);
      const held = hold(options, 'load', { at: 'after' });
      const slow = get('a');
      await held.reached;
      expect(await get('a')).toEqual(['old']);
      truth.a = 'new';
      await store.delete([cache.storeKey('a')]);
      held.release();
      await slow;
      expect(await get('a')).toEqual(['new']);
    });

    test('a key near expiry is served at once, and refreshed in the background', async () => {
      const { cache, options, read, get, loaded } = share({ a: 'new' });
      await put(cache.storeKey('a'), 'old', TTL_MS / 20);
      const held = hold(options, 'load');
      expect([await read('a'), await read('a')]).toEqual([['old'], ['old']]);
      held.release();
      await background.idle();
      expect(await get('a')).toEqual(['new']);
      expect(loaded()).toEqual(['a']);
    });

    test('a value too large to keep is served, and leaves no lease behind', async () => {
      const large = 'x'.repeat(100_001);
      const { cache, get } = share({ large, small: 'S' });
      expect(await get('large', 'small')).toEqual([large, 'S']);
      expect(await lookUp(cache.storeKey('large'), 'holder-1')).toEqual([undefined, true]);
      expect(await lookUp(cache.storeKey('small'), 'holder-1')).toEqual(['S', false]);
    });
  });
});

test('SharedCache reads the truth while Redis is dead, and trusts nothing in a restored snapshot', async () => {
  store = createRedisCacheStore(redis);
  const truth = { a: 'old' };
  const { get } = share(truth);
  await get('a');
  await lookUp('leased', 'holder-1');
  await put('sum', doubles(1));
  await askRedis(server.url, 'save');
  await server.kill();
  truth.a = 'new';
  expect(await get('a')).toEqual(['new']);
  await server.restart();
  await expect.poll(() => lookUp('any', 'holder-1')).toBeDefined();
  expect(await get('a')).toEqual(['new']);
  expect([await store.peek(['sum']), await store.add(['sum'], [doubles(1)])]).toEqual([[undefined], [false]]);
  await fill('leased', 'old', 'holder-1');
  expect(await lookUp('leased', 'holder-2')).toEqual([undefined, true]);
});
