import { expect, test } from 'vitest';
import { createChunkedReader } from './chunked-reader.ts';

const keys = Array.from({ length: 300 }, (_, index) => String(index));

function createReader(rowBytes: number) {
  const stats = { chunkSizes: [] as number[], rowsInMemory: 0, peakRowsInMemory: 0 };
  const read = createChunkedReader({
    async read(chunk) {
      stats.chunkSizes.push(chunk.length);
      stats.rowsInMemory += chunk.length;
      stats.peakRowsInMemory = Math.max(stats.peakRowsInMemory, stats.rowsInMemory);
      return chunk;
    },
    getBytes: () => rowBytes,
    project(row) {
      stats.rowsInMemory--;
      return Number(row);
    },
  });
  return { read, stats };
}

test.each([
  [0, 128],
  [100, 128],
  [200_000, 5],
])('after a first chunk of %i-byte rows, reads %i at a time', async (rowBytes, expectedChunkSize) => {
  const { read, stats } = createReader(rowBytes);
  expect(await read(keys)).toEqual(keys.map(Number));
  expect(stats.chunkSizes.slice(0, 3)).toEqual([32, expectedChunkSize, expectedChunkSize]);
});

test('concurrent callers share one limit on the rows in memory', async () => {
  const { read, stats } = createReader(200_000);
  await Promise.all(Array.from({ length: 50 }, () => read(keys.slice(0, 40))));
  expect(stats.peakRowsInMemory).toBe(512);
});
