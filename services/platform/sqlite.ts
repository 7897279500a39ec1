import { DatabaseSync, type StatementSync } from 'node:sqlite';
import { asBuffer, NO_BYTES } from './bytes.ts';
import { SetupError, unavailable } from './errors.ts';
import { type MigrationFolder, readMigrations } from './migration-files.ts';
import { ROWS_A_STEP, type Section } from './sections.ts';
import { SqliteBackup } from './sqlite-backup.ts';
import { SqliteFile } from './sqlite-file.ts';
import { SqliteScrubber } from './sqlite-scrubber.ts';

const SQLITE_BUSY = 5;
/** The `user_version` of a file that has no free space written without `secure_delete`. */
const SECURE_DELETE_VERSION = 1;

/** Strings are bound as UTF-8 blobs: SQLite's functions cut text at a NUL, and ids may hold one. */
export type SqlValue = string | number | Uint8Array;

interface PendingWrite {
  change(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The embedded deployment's one file, locked to this process. */
export class Sqlite {
  readonly backup: SqliteBackup;
  readonly scrubber: SqliteScrubber;
  private readonly file: SqliteFile;
  private readonly db: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();
  private readonly pending: PendingWrite[] = [];

  constructor(path: string, folders: readonly MigrationFolder[]) {
    this.db = new DatabaseSync(path);
    this.file = new SqliteFile(path, (sql) => void (this.db.isOpen && this.db.exec(sql)));
    this.backup = new SqliteBackup(this.file);
    this.scrubber = new SqliteScrubber(this.file, () => ({
      pageSize: this.readPragma('page_size'),
      pageCount: this.readPragma('page_count'),
      hasPointerMaps: this.readPragma('auto_vacuum') !== 0,
    }));
    try {
      this.db.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
      this.db.exec('PRAGMA cache_size = -65536; PRAGMA secure_delete = ON');
      const isNewFile = this.rows('SELECT 1 FROM sqlite_schema').length === 0;
      if (this.readPragma('user_version') < SECURE_DELETE_VERSION) {
        if (!isNewFile) this.vacuum();
        this.db.exec(`PRAGMA user_version = ${SECURE_DELETE_VERSION}; PRAGMA wal_checkpoint(TRUNCATE)`);
      }
      this.migrate(folders);
    } catch (error) {
      this.db.close();
      const { errcode, message } = error as { errcode?: number; message: string };
      throw new SetupError(`cannot open ${path}: ${errcode === SQLITE_BUSY ? 'another process is using it' : message}`);
    }
  }

  /** Throws unless the file is a sound database of Feedmesh's. */
  static checkFile(path: string): void {
    const db = new DatabaseSync(path);
    try {
      db.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL');
      const verdict = db.prepare('PRAGMA integrity_check(1)').get()?.integrity_check;
      if (verdict !== 'ok') throw new Error(`it is damaged: ${verdict}`);
      db.exec('SELECT count(*) FROM migrations, journal');
    } finally {
      db.close();
    }
  }

  /** Rows as tuples. Sees committed data only, or inside `write` that transaction's too. */
  rows<Row extends unknown[]>(sql: string, ...params: SqlValue[]): Row[] {
    const rows = this.prepared(sql).all(...bind(params)) as unknown as unknown[][];
    return rows.map((row) => row.map((value) => (value instanceof Uint8Array ? asBuffer(value) : value)) as Row);
  }

  /** Walks a table by its primary key, or only where the key's first column is `first`. A row is the key, then `others`. */
  scan<Row extends unknown[]>(
    table: string,
    key: string[],
    others: string[],
    first?: SqlValue,
    rowsAStep: number = ROWS_A_STEP,
  ): Section<Row> {
    return async (cursor) => {
      const last: (number | { data: number[] })[] = cursor.length > 0 ? JSON.parse(asBuffer(cursor).toString()) : [];
      const after = last.map((value) => (typeof value === 'number' ? value : Buffer.from(value.data)));
      const [where, params] = [['true'], [] as SqlValue[]];
      if (first !== undefined) {
        where.push(`${key[0]} = ?`);
        params.push(first);
      }
      // Without the column that is fixed, or SQLite would not seek to the cursor.
      const moving = key.slice(params.length);
      if (after.length > 0) {
        where.push(`(${moving}) > (${moving.map(() => '?')})`);
        params.push(...after.slice(-moving.length));
      }
      const sql = `SELECT ${[...key, ...others]} FROM ${table} WHERE ${where.join(' AND ')} ORDER BY ${key} LIMIT ?`;
      const items = this.rows<Row>(sql, ...params, rowsAStep);
      const end = items[rowsAStep - 1]?.slice(0, key.length);
      return { items, cursor: end ? Buffer.from(JSON.stringify(end)) : NO_BYTES };
    };
  }

  /** For use inside `write`. */
  run(sql: string, ...params: SqlValue[]): void {
    this.prepared(sql).run(...bind(params));
  }

  /** Resolves once the change is on disk. Changes made in one turn of the event loop share a transaction and its fsync. */
  write<T>(change: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.pending.push({ change, resolve, reject }) === 1)
        setImmediate(() => this.commitTogether(this.pending.splice(0)));
    });
  }

  /** Runs a statement for each row of values, as one write. */
  async writeEach(sql: string, rows: readonly SqlValue[][]): Promise<void> {
    if (rows.length === 0) return;
    await this.write(() => {
      for (const row of rows) this.run(sql, ...row);
    });
  }

  close(): void {
    this.commitTogether(this.pending.splice(0));
    this.db.exec('PRAGMA journal_mode = DELETE');
    this.db.close();
    this.file.close();
  }

  /** If their transaction fails, each write gets one of its own, so that only the faulty write is rejected. */
  private commitTogether(writes: PendingWrite[]): void {
    if (writes.length === 0) return;
    try {
      const results = this.transaction(() => writes.map(({ change }) => change()));
      for (const [index, { resolve }] of writes.entries()) resolve(results[index]);
    } catch (error) {
      if (writes.length === 1) writes[0]?.reject(unavailable('the database file', error));
      else for (const write of writes) this.commitTogether([write]);
    }
  }

  private transaction<T>(task: () => T): T {
    this.db.exec('BEGIN IMMEDIATE');
    try {
      const result = task();
      this.db.exec('COMMIT');
      return result;
    } catch (error) {
      if (this.db.isTransaction) this.db.exec('ROLLBACK');
      throw error;
    }
  }

  private migrate(folders: readonly MigrationFolder[]): void {
    this.transaction(() => {
      this.db.exec('CREATE TABLE IF NOT EXISTS migrations (id BLOB PRIMARY KEY)');
      const applied = new Set(this.rows<[Buffer]>('SELECT id FROM migrations').map(([id]) => id.toString()));
      for (const { id, source } of readMigrations(folders, '.sql')) {
        if (applied.delete(id)) continue;
        this.db.exec(source);
        this.run('INSERT INTO migrations VALUES (?)', id);
      }
      if (applied.size > 0) throw new Error('it was written by a newer Feedmesh');
    });
  }

  /** Rewrites the file without the free space in which deleted rows may remain. */
  private vacuum(): void {
    try {
      this.db.exec('VACUUM');
    } catch (error) {
      // VACUUM attaches a temporary database, which Deno allows only with every permission.
      if (!(error as Error).message.includes('too many attached databases')) throw error;
      throw new Error(
        'its upgrade needs VACUUM: run "feedmesh migrate" once with Node, or with "deno run --allow-all"',
      );
    }
  }

  private readPragma(name: string): number {
    return this.db.prepare(`PRAGMA ${name}`).get()?.[name] as number;
  }

  private prepared(sql: string): StatementSync {
    return this.statements.getOrInsertComputed(sql, () => {
      const statement = this.db.prepare(sql);
      statement.setReturnArrays(true);
      return statement;
    });
  }
}

function bind(params: SqlValue[]): (number | Uint8Array)[] {
  return params.map((value) => (typeof value === 'string' ? Buffer.from(value) : value));
}
