import { expect, test } from 'vitest';
import { Semaphore } from './semaphore.ts';

test('grants in FIFO order, and exceeds its capacity by at most one request', async () => {
  const semaphore = new Semaphore(10);
  const granted: string[] = [];
  const acquire = (name: string, weight: number) => semaphore.acquire(weight).then(() => granted.push(name));
  await Promise.all([acquire('a', 9), acquire('b', 50)]);
  const [third, fourth] = [acquire('c', 1), acquire('d', 1)];
  semaphore.release(50);
  await third;
  expect(granted).toEqual(['a', 'b', 'c']);
  semaphore.resize(9, 2);
  await fourth;
  expect(granted).toEqual(['a', 'b', 'c', 'd']);
});

test('a request that times out acquires nothing', async () => {
  const semaphore = new Semaphore(1);
  await semaphore.acquire(1);
  expect(await semaphore.acquire(1, 1)).toBe(false);
  semaphore.release(1);
  expect(await semaphore.acquire(1, 1)).toBe(true);
});
