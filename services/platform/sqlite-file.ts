import { type FileHandle, open } from 'node:fs/promises';

const DEFAULT_CHECKPOINT_PAGES = 1000;

/** Direct access to the main file of a database that is in use. */
export class SqliteFile {
  /** Kept open, as closing any descriptor of a file drops all the process's locks on it. */
  private handle: FileHandle | undefined;
  private lastTask: Promise<unknown> = Promise.resolve();

  constructor(
    readonly path: string,
    readonly exec: (sql: string) => void,
  ) {}

  /**
   * Runs `task` after a checkpoint and with checkpoints disabled, so that the main file has every committed write and
   * SQLite does not change it: new writes go to the WAL only. Tasks run one at a time.
   */
  runWithoutCheckpoints<T>(task: (handle: FileHandle) => Promise<T>): Promise<T> {
    const result = this.lastTask.then(async () => {
      try {
        this.exec('PRAGMA wal_autocheckpoint = 0; PRAGMA wal_checkpoint(TRUNCATE)');
        this.handle ??= await open(this.path, 'r+');
        return await task(this.handle);
      } finally {
        this.exec(`PRAGMA wal_autocheckpoint = ${DEFAULT_CHECKPOINT_PAGES}`);
      }
    });
    this.lastTask = result.catch(() => {});
    return result;
  }

  close(): void {
    void this.handle?.close();
  }
}
