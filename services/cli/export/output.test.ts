import { execFileSync } from 'node:child_process';
import { lstat, readdir, readFile, stat, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { writeOutput } from './output.ts';

async function* text(afterFirstChunk = async () => {}) {
  yield 'ne';
  await afterFirstChunk();
  yield 'w';
}

test('an older file stays until the new one is whole, which only its owner may read', async () => {
  const directory = await scratchDirectory({ out: 'old' });
  const file = join(directory, 'out');
  await writeOutput(
    file,
    text(async () => expect(await readFile(file, 'utf8')).toBe('old')),
  );
  expect(await readFile(file, 'utf8')).toBe('new');
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  expect(await readdir(directory)).toEqual(['out']);
});

test.each(['out', 'other', 'other.gz'])('a failure in writing %s leaves the folder as it was', async (name) => {
  const directory = await scratchDirectory({ out: 'old' });
  const failing = text(() => Promise.reject(new Error('gone')));
  await expect(writeOutput(join(directory, name), failing)).rejects.toThrow(/^gone$/);
  expect(await readdir(directory)).toEqual(['out']);
  expect(await readFile(join(directory, 'out'), 'utf8')).toBe('old');
});

test('a link and a pipe are written through, not replaced', async () => {
  const directory = await scratchDirectory({ out: 'old' });
  const [link, pipe] = [join(directory, 'link'), join(directory, 'pipe')];
  await symlink('out', link);
  await writeOutput(link, text());
  expect(await readFile(join(directory, 'out'), 'utf8')).toBe('new');

  execFileSync('mkfifo', [pipe]);
  const [piped] = await Promise.all([readFile(pipe, 'utf8'), writeOutput(pipe, text())]);
  expect(piped).toBe('new');
  expect((await lstat(pipe)).isFIFO()).toBe(true);
});

test('a path that cannot be written is named', async () => {
  const file = join(await scratchDirectory(), 'missing', 'out');
  await expect(writeOutput(file, text())).rejects.toThrow(`cannot write ${file}: no such file or directory`);
});
