import { closeSync, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { readChunks } from './file-chunks.ts';
import type { SqliteFile } from './sqlite-file.ts';

// Offsets and sizes are those of SQLite's database file format.
const PAGE_HEADER_BYTES_BY_TYPE = new Map([
  [2, 12],
  [5, 12],
  [10, 8],
  [13, 8],
]);
const CELL_COUNT_OFFSET = 3;
const CONTENT_START_OFFSET = 5;
const CELL_POINTER_BYTES = 2;
const WAL_HEADER_BYTES = 32;
const WAL_FRAME_HEADER_BYTES = 24;
/** Overflow and freelist pages start with a page number. Below this count, its first byte is no b-tree page type. */
const MAX_PAGE_COUNT = 2 ** 25;
const ZEROS = Buffer.alloc(2 ** 16);

export interface PageLayout {
  pageSize: number;
  pageCount: number;
  /** With `auto_vacuum`, pointer-map pages cannot be told from b-tree pages by their first byte. */
  hasPointerMaps: boolean;
}

/**
 * Removes the remains of deleted rows from the main file and the WAL.
 *
 * `secure_delete` zeroes a row where it is deleted, but not the copies that earlier rebalancing left in the unallocated
 * region of b-tree pages. VACUUM removes those, but blocks the process while it rewrites the whole file. This zeroes
 * the unallocated regions in place instead. SQLite never reads them, so an interrupted run leaves a valid file.
 */
export class SqliteScrubber {
  private queuedRun: Promise<void> | undefined;

  constructor(
    private readonly file: SqliteFile,
    private readonly getLayout: () => PageLayout,
  ) {}

  /** Covers every delete that was committed before the call. Calls share a run that has not started yet. */
  scrub(): Promise<void> {
    if (this.queuedRun) return this.queuedRun;
    const run = this.file
      .runWithoutCheckpoints((handle) => {
        this.queuedRun = undefined;
        return this.scrubFile(handle);
      })
      .finally(() => {
        if (this.queuedRun === run) this.queuedRun = undefined;
      });
    this.queuedRun = run;
    return run;
  }

  private async scrubFile(handle: FileHandle): Promise<void> {
    const { pageSize, pageCount, hasPointerMaps } = this.getLayout();
    // Half of the limit, as the file may grow during the scan.
    if (hasPointerMaps || pageCount >= MAX_PAGE_COUNT / 2)
      return this.file.exec('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
    let position = 0;
    for await (const chunk of readChunks(handle)) {
      for (let offset = 0; offset < chunk.length; offset += pageSize)
        zeroUnallocatedRegion(handle, chunk.subarray(offset, offset + pageSize), position + offset);
      position += chunk.length;
    }

    // Pages written during the scan, and cached pages, may derive from unscrubbed ones. No write may intervene here.
    const pageNumbers = readWalPageNumbers(`${this.file.path}-wal`, pageSize);
    this.file.exec('PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory');
    const page = Buffer.alloc(pageSize);
    for (const pageNumber of pageNumbers) {
      const pagePosition = (pageNumber - 1) * pageSize;
      if (readSync(handle.fd, page, 0, pageSize, pagePosition) === pageSize)
        zeroUnallocatedRegion(handle, page, pagePosition);
    }
    await handle.datasync();
  }
}

/** `page` is the content of the file at `position`. Skips other page types, and page 1, which holds only the schema. */
function zeroUnallocatedRegion({ fd }: FileHandle, page: Buffer, position: number): void {
  const headerBytes = PAGE_HEADER_BYTES_BY_TYPE.get(page.readUInt8(0));
  if (headerBytes === undefined) return;
  const start = headerBytes + CELL_POINTER_BYTES * page.readUInt16BE(CELL_COUNT_OFFSET);
  // 0 encodes 65,536.
  const end = page.readUInt16BE(CONTENT_START_OFFSET) || ZEROS.length;
  if (start >= end || end > page.length || page.compare(ZEROS, 0, end - start, start, end) === 0) return;
  writeSync(fd, ZEROS, 0, end - start, position + start);
}

/** SQLite holds no lock on the WAL file, so this descriptor may be closed. */
function readWalPageNumbers(walPath: string, pageSize: number): Set<number> {
  const fd = openSync(walPath, 'r');
  try {
    const pageNumbers = new Set<number>();
    const pageNumber = Buffer.alloc(4);
    const frameBytes = WAL_FRAME_HEADER_BYTES + pageSize;
    for (let offset = WAL_HEADER_BYTES, { size } = fstatSync(fd); offset + frameBytes <= size; offset += frameBytes) {
      readSync(fd, pageNumber, 0, pageNumber.length, offset);
      pageNumbers.add(pageNumber.readUInt32BE());
    }
    return pageNumbers;
  } finally {
    closeSync(fd);
  }
}
