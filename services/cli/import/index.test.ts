import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { runCommand } from '../testing/run-command.ts';
import { createImportCommand } from './index.ts';
import { createFakeAdmin } from './testing/admin.ts';

async function importFollows(content: string | Buffer | undefined, ...flags: string[]) {
  const file = join(await scratchDirectory(), 'follows');
  if (content !== undefined) await writeFile(file, content);
  const connect = vi.fn(() => createFakeAdmin().client);
  const result = await runCommand(createImportCommand(connect), ['follows', file, ...flags]);
  return { ...result, connections: connect.mock.calls.length };
}

test('a gzipped file with a bad row succeeds, whatever its name', async () => {
  expect(await importFollows(gzipSync('1 2\n3 3\n'))).toMatchObject({
    stdout: 'follows: 1 added, 0 unchanged, 1 rejected\n',
    stderr: 'line 2: self-follow\n',
    code: 0,
  });
});

test('a dry run prints rows and needs no server', async () => {
  expect(await importFollows('ann,bob\ncy,di', '--dry-run', '--no-header')).toEqual({
    stdout: '{"user_id":"ann","target_id":"bob"}\n{"user_id":"cy","target_id":"di"}\n',
    stderr: 'follows: 2 parsed, 0 rejected\n',
    code: 0,
    connections: 0,
  });
});

test.each([
  ['no such file', undefined],
  ['truncated gzip', gzipSync('1 2\n3 4\n').subarray(0, -10)],
  ['damaged gzip', gzipSync('1 2\n3 4\n').fill(0xff, 10)],
  ['every row was rejected', '1 1\n'],
  ['no rows', '# nothing\n'],
])('fails with "%s"', async (cause, content) => {
  expect(await importFollows(content)).toMatchObject({ stderr: expect.stringContaining(cause), code: 1 });
});
