// Test projects: embedded

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { MAX_REQUESTS_PER_STAMP } from '../../graph/import-records.ts';
import { freshIds } from '../testing/deployment.ts';
import { runClientCommand, useLaunched } from '../testing/launched.ts';

const server = useLaunched('embedded');

async function importFile(what, lines) {
  const file = join(await scratchDirectory({ rows: lines.join('\n') }), 'rows');
  return runClientCommand(server, ['import', what, file]);
}

test('follow requests to one account with the same time are rejected past their limit, by line', async () => {
  const { author } = freshIds();
  const rows = Array.from({ length: MAX_REQUESTS_PER_STAMP + 1 }, (_, index) => `user${index},${author},pending`);
  for (const summary of ['10000 added, 0 unchanged', '0 added, 10000 unchanged']) {
    const result = await importFile('follows', ['from,to,status', ...rows]);
    expect(result.stdout).toBe(`follows: ${summary}, 1 rejected\n`);
    expect(result.stderr).toContain('time is the same in over 10000 follow requests to this account');
  }
});

test('rows that the file restricts are stored with their restrictions', async () => {
  const { api } = server;
  const { author, reader, requester, former, visible, hidden, deleted } = freshIds();
  await api.post(author, { postId: deleted });
  const postRows = Object.entries({ visible, hidden, deleted }).map(
    ([status, id]) => `${id},${author},2024-01-31,${status}`,
  );
  const followRows = [`${reader},${author},accepted`, `${requester},${author},pending`, `${former},${author},deleted`];
  const results = await Promise.all([
    importFile('posts', ['id,author,date,status', ...postRows]),
    importFile('follows', ['from,to,status', ...followRows]),
  ]);
  expect(results.map(({ stdout }) => stdout)).toEqual([
    'posts: 3 added, 0 unchanged, 0 rejected\n',
    'follows: 2 added, 0 unchanged, 0 rejected, 1 skipped as deleted or restricted\n',
  ]);
  expect(await api.walk(reader)).toEqual([visible]);
  expect((await api.graph.listFollowers({ userId: author })).users).toMatchObject([{ userId: reader }]);
  expect((await api.graph.listFollowRequests({ userId: author })).users).toMatchObject([{ userId: requester }]);
});
