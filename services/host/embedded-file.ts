import { constants, copyFileSync, existsSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { Sqlite } from '../platform/sqlite.ts';

const FILE = 'feedmesh.db';

export function openFile(dataDir: string, migrations: readonly MigrationFolder[]): Sqlite {
  makeFolder(dataDir);
  return new Sqlite(join(dataDir, FILE), migrations);
}

export async function backUpFile(db: Sqlite, dataDir: string): Promise<{ path: string; sizeBytes: number }> {
  const folder = resolve(dataDir, 'backups');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const path = join(folder, `feedmesh-${new Date().toISOString().replaceAll(':', '')}.db`);
  return { path, sizeBytes: await db.backup.copyTo(path) };
}

/** Puts a backup in a folder that has no database, once a copy of it has proved sound. */
export function restoreFile(backup: string, dataDir: string, migrations: readonly MigrationFolder[]): void {
  const target = join(dataDir, FILE);
  // A log that was left behind would be applied to the restored file.
  const inTheWay = [target, `${target}-wal`].find((path) => existsSync(path));
  if (inTheWay)
    throw new SetupError(`${inTheWay} exists: stop the server and move it away, or restore to another folder`);
  makeFolder(dataDir);
  const copy = `${target}.restoring`;
  const removeCopy = (): void => {
    for (const path of [copy, `${copy}-wal`]) rmSync(path, { force: true });
  };
  try {
    removeCopy();
    copyFileSync(backup, copy, constants.COPYFILE_EXCL);
    if (statSync(copy).size === 0) throw new Error('it is empty');
    Sqlite.checkFile(copy);
    new Sqlite(copy, migrations).close();
    renameSync(copy, target);
  } catch (error) {
    removeCopy();
    throw new SetupError(`cannot restore ${backup}: ${(error as Error).message}`);
  }
}

function makeFolder(dataDir: string): void {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new SetupError(`${variableOf('dataDir')} cannot be used: ${(error as Error).message}`);
  }
}
