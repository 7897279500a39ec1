import { expect, test } from 'vitest';
import { follows } from './follows.ts';
import { likes } from './likes.ts';
import { posts } from './posts.ts';
import { records } from './records.ts';
import { read } from './testing/read.ts';

const FOLLOW = '{"follow":{"user_id":"ann","target_id":"bob"},"time":"2024-01-02T03:04:05.000006Z"}';
const PARSED = { follow: { userId: 'ann', targetId: 'bob' }, time: '2024-01-02T03:04:05.000006Z' };

test('a BOM, CRLF, comments, camel case and no final newline change nothing', async () => {
  const file = `\ufeff# backup\r\n${FOLLOW}\r\n\r\n${JSON.stringify(PARSED)}`;
  expect(await read(records, file)).toEqual({ rows: [PARSED, PARSED], messages: [] });
});

test.each([
  ['{"follow":', 'not valid JSON'],
  ['[]', 'not a JSON object'],
  ['{"removed":true}', 'states no fact'],
  ['{"follow":{},"remove":true}', '"remove"'],
  ['{"follow":{},"like":{}}', 'multiple'],
  ['{"follow":{},"time":"yesterday"}', 'Timestamp'],
  ['{"post":{"visibility":"VISIBILITY_FRIENDS"}}', 'VISIBILITY_FRIENDS'],
  ['{"post":{"text":"\\ud800"}}', 'surrogate'],
  [`{"post":{"custom":${'{"a":'.repeat(17)}1${'}'.repeat(17)}}}`, '16 levels'],
])('%s is a bad row, and the rest is read', async (row, reason) => {
  const { rows, messages } = await read(records, `${row}\n${FOLLOW}\n`);
  expect(rows).toEqual([PARSED]);
  expect(messages).toEqual([expect.stringMatching(`^line 1: .*${reason}`)]);
});

test.each([
  [`${FOLLOW}\n${FOLLOW.slice(0, -1)}`, 'line 2 is cut off'],
  [FOLLOW.slice(0, -1), 'line 1 is cut off'],
])('a file that ends inside a record fails %#', async (file, message) => {
  await expect(read(records, file)).rejects.toThrow(message);
});

test.each([follows, posts, likes])('import $name names the command for an export', async (kind) => {
  await expect(read(kind, `${FOLLOW}\n`)).rejects.toThrow('"feedmesh import records"');
});

test.each(['follower,followed\n1,2', '{"user":"ann","post":"p1"}\n'])(
  '%j is sent to the other commands',
  async (file) => {
    await expect(read(records, file)).rejects.toThrow('"feedmesh import follows"');
  },
);
