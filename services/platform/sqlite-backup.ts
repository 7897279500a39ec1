import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { overloaded, unavailable } from './errors.ts';
import { readChunks } from './file-chunks.ts';
import type { SqliteFile } from './sqlite-file.ts';

/**
 * Copies the database while it is in use. SQLite's own ways would block the process for as long as that takes, or need
 * a second connection.
 */
export class SqliteBackup {
  private isRunning = false;

  constructor(private readonly file: SqliteFile) {}

  /** The copy has every write that was committed before the call. It appears whole or not at all. Returns its size. */
  async copyTo(target: string): Promise<number> {
    if (this.isRunning) throw overloaded('a backup is in progress');
    this.isRunning = true;
    const partial = `${target}.partial`;
    try {
      return await this.file.runWithoutCheckpoints(async (source) => {
        await pipeline(readChunks(source), createWriteStream(partial, { mode: 0o600, flush: true }));
        await rename(partial, target);
        return (await source.stat()).size;
      });
    } catch (error) {
      await rm(partial, { force: true });
      throw unavailable(`the disk (${(error as NodeJS.ErrnoException).code})`, error);
    } finally {
      this.isRunning = false;
    }
  }
}
