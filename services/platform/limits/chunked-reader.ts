import { setImmediate as waitForNextTurn } from 'node:timers/promises';
import { Semaphore } from './semaphore.ts';

/** The first chunk covers a page of the default size. Each later one is sized by the rows of the one before. */
const FIRST_CHUNK_KEYS = 32;
const MIN_CHUNK_KEYS = 4;
const MAX_CHUNK_KEYS = 128;
const TARGET_CHUNK_BYTES = 2 ** 20;
const MAX_KEYS_IN_FLIGHT = 512;

export interface ChunkedReaderOptions<Row, Value> {
  /** Returns one row for each key, in order. */
  read(keys: string[]): Promise<Row[]>;
  getBytes(row: Row): number;
  /** Extracts the part of a row that is kept. The rest can be collected before the next chunk is read. */
  project(row: Row): Value;
}

/**
 * Returns a batch read for rows whose size is unknown until they are read. It bounds the rows in memory across all its
 * callers. Each caller has one chunk queued at a time, so a long read does not delay a short one by its whole length.
 */
export function createChunkedReader<Row, Value>({
  read,
  getBytes,
  project,
}: ChunkedReaderOptions<Row, Value>): (keys: readonly string[]) => Promise<Value[]> {
  const keysInFlight = new Semaphore(MAX_KEYS_IN_FLIGHT);

  /** Appends to `values`, and returns the bytes read. */
  async function readChunk(keys: string[], values: Value[]): Promise<number> {
    await keysInFlight.acquire(keys.length);
    try {
      const rows = await read(keys);
      values.push(...rows.map(project));
      const byteCount = rows.reduce((sum, row) => sum + getBytes(row), 0);
      // SQLite reads are synchronous, so consecutive large chunks would otherwise block the event loop.
      if (byteCount > TARGET_CHUNK_BYTES / 2) await waitForNextTurn();
      return byteCount;
    } finally {
      keysInFlight.release(keys.length);
    }
  }

  return async (keys) => {
    const values: Value[] = [];
    for (let startIndex = 0, keyCount = FIRST_CHUNK_KEYS; startIndex < keys.length;) {
      const byteCount = await readChunk(keys.slice(startIndex, startIndex + keyCount), values);
      startIndex += keyCount;
      keyCount = Math.min(
        Math.max(Math.floor((keyCount * TARGET_CHUNK_BYTES) / byteCount), MIN_CHUNK_KEYS),
        MAX_CHUNK_KEYS,
      );
    }
    return values;
  };
}
