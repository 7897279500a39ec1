import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { digestOf } from './bytes.ts';
import { SetupError } from './errors.ts';
import { Sqlite } from './sqlite.ts';

const FIRST = { '001-notes.sql': 'CREATE TABLE notes (id BLOB PRIMARY KEY)', '001-notes.cql': 'not for SQLite' };
const SECOND = { ...FIRST, '002-seed.sql': "INSERT INTO notes VALUES ('seed')" };

const newPath = async () => join(await scratchDirectory(), 'test.db');
const open = async (path, files = FIRST) =>
  new Sqlite(path, [{ owner: 'test', url: pathToFileURL(`${await scratchDirectory(files)}/`) }]);
const add = (db, id) => db.write(() => db.run('INSERT INTO notes VALUES (?)', id));
const notesOf = (db) => db.rows('SELECT id FROM notes ORDER BY id').map(String);

async function openForTest(path, files = FIRST) {
  const db = await open(path, files);
  onTestFinished(() => db.close());
  return db;
}

test('a write is unseen until it commits, sees earlier ones, and gets its own result', async () => {
  const db = await openForTest(await newPath());
  const writes = [add(db, 'a\0b'), add(db, 'a\0😀'), db.write(() => notesOf(db))];
  expect(notesOf(db)).toEqual([]);
  expect(await Promise.all(writes)).toEqual([undefined, undefined, ['a\0b', 'a\0😀']]);
});

test('a change that fails leaves nothing, and fails no other write', async () => {
  const db = await openForTest(await newPath());
  const broken = db.write(() => {
    db.run('INSERT INTO notes VALUES (?)', 'half');
    db.run('INSERT INTO notes VALUES (?)', 'half');
  });
  const [failed] = await Promise.allSettled([broken, add(db, 'beside')]);
  expect(failed.reason.message).toContain('the database file is unavailable');
  await add(db, 'next');
  expect(notesOf(db)).toEqual(['beside', 'next']);
});

test('the file is locked until it is closed, and closing commits what is pending', async () => {
  const path = await newPath();
  const db = await open(path);
  await expect(open(path)).rejects.toThrow(new SetupError(`cannot open ${path}: another process is using it`));
  const pending = add(db, 'last');
  db.close();
  await pending;
  expect(notesOf(await openForTest(path))).toEqual(['last']);
});

test('each migration is applied once, and a file with unknown ones is refused', async () => {
  const path = await newPath();
  for (const files of [FIRST, SECOND]) (await open(path, files)).close();
  const db = await open(path, SECOND);
  expect(notesOf(db)).toEqual(['seed']);
  db.close();
  await expect(open(path, FIRST)).rejects.toThrow('written by a newer Feedmesh');
});

test('a file that is no database is refused by name', async () => {
  const path = await newPath();
  await writeFile(path, 'plain text '.repeat(100));
  await expect(open(path)).rejects.toThrow(new SetupError(`cannot open ${path}: file is not a database`));
});

const countOnDisk = async (path, text) =>
  (await Promise.all([path, `${path}-wal`].map((file) => readFile(file, 'latin1')))).join().split(text).length - 1;

test('a scrub leaves no copy of a deleted row in the file or the WAL, and no other row changes, during writes', async () => {
  const path = await newPath();
  const db = await open(path, { '001-rows.sql': 'CREATE TABLE rows (id BLOB PRIMARY KEY, text BLOB) WITHOUT ROWID' });
  // Hashed ids split pages in random order. Every 100th row has overflow pages, filled with a b-tree page type.
  const createRow = (index, label) => [
    digestOf(String(index)),
    label + '\r'.repeat(index % 100 === 1 ? 9000 : (index * 37) % 300),
  ];
  const rows = Array.from({ length: 6000 }, (_, index) => createRow(index, index % 3 === 0 ? 'secret' : 'public'));
  await db.writeEach('INSERT INTO rows VALUES (?, ?)', rows);
  await db.writeEach(
    'DELETE FROM rows WHERE id = ?',
    rows.filter((_, index) => index % 3 === 0).map(([id]) => [id]),
  );
  await db.backup.copyTo(`${path}.copy`);
  // secure_delete and a checkpoint are not enough.
  expect(await countOnDisk(path, 'secret')).toBeGreaterThan(0);

  const expectedRows = rows.filter((_, index) => index % 3 !== 0);
  let nextIndex = rows.length;
  const writeToMostPages = () => {
    const addedRows = Array.from({ length: 1000 }, () => createRow(nextIndex++, 'public'));
    expectedRows.push(...addedRows);
    return db.writeEach('INSERT INTO rows VALUES (?, ?)', addedRows);
  };
  await Promise.all([db.scrubber.scrub(), db.scrubber.scrub(), writeToMostPages()]);
  expect(await countOnDisk(path, 'secret')).toBe(0);
  await writeToMostPages();
  expect(await countOnDisk(path, 'secret')).toBe(0);

  const toText = (all) => all.map(([id, text]) => `${id.toString('hex')} ${text}`).sort();
  expect(toText(db.rows('SELECT id, text FROM rows'))).toEqual(toText(expectedRows));
  expect(db.rows('PRAGMA integrity_check')).toEqual([['ok']]);
  db.close();
});

test('rows that were deleted without secure_delete are removed from the file when it is opened', async () => {
  const path = await newPath();
  const oldDb = new DatabaseSync(path);
  oldDb.exec(`CREATE TABLE old (text); INSERT INTO old VALUES ('${'secret'.repeat(5000)}'); DELETE FROM old`);
  oldDb.close();
  expect(await readFile(path, 'latin1')).toContain('secret');
  await openForTest(path);
  expect(await countOnDisk(path, 'secret')).toBe(0);
});
