import { readdirSync, readFileSync } from 'node:fs';

/** An owner's folder of `001-name.cql` and `001-name.sql` files. A released file never changes. */
export interface MigrationFolder {
  owner: string;
  url: URL;
}

export interface Migration {
  /** `owner/001`, as recorded in the store once applied. */
  id: string;
  source: string;
}

export const platformMigrations: MigrationFolder = {
  owner: 'platform',
  url: new URL('./migrations/', import.meta.url),
};

export function readMigrations(folders: readonly MigrationFolder[], extension: '.cql' | '.sql'): Migration[] {
  const migrations = folders.flatMap(({ owner, url }) =>
    readdirSync(url)
      .filter((name) => name.endsWith(extension))
      .sort()
      .map((name) => ({ id: `${owner}/${name.slice(0, 3)}`, source: readFileSync(new URL(name, url), 'utf8') })),
  );
  const duplicate = migrations.find(({ id }, index) => id === migrations[index - 1]?.id);
  if (duplicate) throw new Error(`two ${extension} migrations have the id ${duplicate.id}`);
  return migrations;
}
