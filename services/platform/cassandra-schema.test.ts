// Test projects: cluster
import { randomBytes } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { dropNamespace } from '../../scripts/drop-namespace.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { migrateCassandra, openKeyspace } from './cassandra-schema.ts';
import { SetupError } from './errors.ts';

const options = {
  contactPoints: inject('stack').FEEDMESH_CASSANDRA,
  dataCenter: 'datacenter1',
  keyspace: `test_${randomBytes(6).toString('hex')}`,
  replication: 1,
};
const folderOf = async (owner, files) => [{ owner, url: pathToFileURL(`${await scratchDirectory(files)}/`) }];
const notReady = (keyspace) => new SetupError(`keyspace ${keyspace} is missing or out of date: run "feedmesh migrate"`);

let db: Awaited<ReturnType<typeof openKeyspace>>;
beforeAll(async () => {
  await migrateCassandra(options, []);
  db = await openKeyspace(options, []);
});
afterAll(async () => {
  await db.close();
  await dropNamespace(inject('stack'), options.keyspace);
});

test('migrations are applied in order and once, and a server opens only a keyspace that has them all', async () => {
  const folders = await folderOf('notes', {
    '002-seed.cql': "INSERT INTO notes (id) VALUES ('a');\nINSERT INTO notes (id) VALUES ('b');",
    '001-table.cql': '-- A comment; with a semicolon.\nCREATE TABLE notes (id text PRIMARY KEY);\n',
    '001-table.sql': 'not for Cassandra',
  });
  await expect(openKeyspace(options, folders)).rejects.toThrow(notReady(options.keyspace));
  expect(await migrateCassandra(options, folders)).toEqual(['notes/001', 'notes/002']);
  expect(await migrateCassandra(options, folders)).toEqual([]);
  const opened = await openKeyspace(options, folders);
  expect(await opened.run('SELECT id FROM notes').finally(opened.close)).toHaveLength(2);
});

test('with several copies, reads try another node soon, unless an operator has chosen otherwise', async () => {
  await db.run("ALTER TABLE migration_lock WITH speculative_retry = 'ALWAYS'");
  await migrateCassandra({ ...options, replication: 3 }, []);
  const query = 'SELECT table_name, speculative_retry FROM system_schema.tables WHERE keyspace_name = ?';
  const rows = await db.run(query, [options.keyspace]);
  expect(Object.fromEntries(rows.map((row) => [row.table_name, row.speculative_retry]))).toMatchObject({
    migrations: '25ms',
    migration_lock: 'ALWAYS',
  });
});

test('a failed migration is not recorded, and frees the lock', async () => {
  const sound = { '001-first.cql': 'SELECT id FROM migrations', '002-second.cql': 'SELECT id FROM migrations' };
  const broken = { ...sound, '002-second.cql': 'NONSENSE' };
  await expect(migrateCassandra(options, await folderOf('mended', broken))).rejects.toThrow('NONSENSE');
  expect(await migrateCassandra(options, await folderOf('mended', sound))).toEqual(['mended/002']);
});

test("a migration is refused while another holds the lock, and leaves that one's lock alone", async () => {
  await db.run("INSERT INTO migration_lock (id, holder) VALUES (1, 'other') IF NOT EXISTS");
  const outcome = await migrateCassandra(options, []).catch((error) => error.message);
  const [released] = await db.run("DELETE FROM migration_lock WHERE id = 1 IF holder = 'other'");
  expect(outcome).toContain('another migration is running');
  expect(released['[applied]']).toBe(true);
});

test('a keyspace that does not exist is refused with what to do', async () => {
  const keyspace = `${options.keyspace}_absent`;
  await expect(openKeyspace({ ...options, keyspace }, [])).rejects.toThrow(notReady(keyspace));
});

test('a wrong data centre is a set-up error that names the nodes', async () => {
  const opening = openKeyspace({ ...options, dataCenter: 'nowhere' }, []);
  await expect(opening).rejects.toThrow(SetupError);
  await expect(opening).rejects.toThrow(`cannot use Cassandra at ${options.contactPoints}`);
});
