import { expect, test } from 'vitest';
import { posts } from './posts.ts';
import { read } from './testing/read.ts';

const POST = {
  id: '1234567890123456789',
  authorId: '007',
  kind: 'photo',
  text: ' "Hi",\n\n# all ',
  media: [{ uri: 'https://example.com/a.png', thumbnailUri: 'https://example.com/b.png' }],
  visibility: 'VISIBILITY_FOLLOWERS',
  createTime: '2024-01-02T10:30:00Z',
  custom: { replyTo: '9007199254740993', score: 0.5 },
};
const MEDIA = '[{"uri":"https://example.com/a.png","thumbnail_uri":"https://example.com/b.png"}]';
const CUSTOM = '{"replyTo":9007199254740993,"score":0.5}';

const cell = (text: string): string => `"${text.replaceAll('"', '""')}"`;

test.each([
  ['camelCase JSON Lines', JSON.stringify(POST)],
  [
    'snake_case JSON Lines',
    `{"id":${POST.id},"author_id":"007","kind":"photo","text":${JSON.stringify(POST.text)},"media":${MEDIA},` +
      `"visibility":"followers","create_time":1704191400000,"custom":${CUSTOM}}`,
  ],
  [
    'CSV',
    'ID,Author ID,Kind,Text,Media,Visibility,Created At,Custom\n' +
      `${POST.id},007,photo,${cell(POST.text)},${cell(MEDIA)},Followers,2024-01-02 10:30,${cell(CUSTOM)}`,
  ],
  [
    'TSV',
    'id\tauthor\tkind\ttext\tmedia\tvisibility\ttime\tcustom\n' +
      `${POST.id}\t007\tphoto\t${cell(POST.text)}\t${cell(MEDIA)}\tFOLLOWERS\t1704191400\t${cell(CUSTOM)}`,
  ],
])('%s', async (_, file) => {
  expect(await read(posts, file)).toEqual({ rows: [POST], messages: [] });
});

test('unquoted text keeps its blanks and quotes', async () => {
  const { rows } = await read(posts, 'author,time,text\nann,2024-01-02, a 5" nail \n');
  expect(rows[0]?.text).toBe(' a 5" nail ');
});

test('a JSON cell needs no quotes in TSV', async () => {
  const { rows } = await read(posts, `author\ttime\tcustom\nann\t2024-01-02\t${CUSTOM}`);
  expect(rows[0]?.custom).toEqual(POST.custom);
});

test('a bad row is reported at the line it starts on', async () => {
  const { messages } = await read(posts, 'author,text,time\nann,"a\nb",2024-01-02\nann,"c\nd",soon\n');
  expect(messages).toEqual([expect.stringMatching(/^line 4: "soon" is not a time/)]);
});

test('an unknown column is reported once', async () => {
  const file = '{"author":"a","time":"2024-01-02","likes":1}\n{"likes":2,"author":"a","time":"2024-01-02"}';
  expect((await read(posts, file)).messages).toEqual(['note: ignoring the unknown column "likes"']);
});

test.each([
  { visibility: 'friends' },
  { visibility: '?' },
  { visibility: 0 },
  { visibility: false },
  { media: [{ url: 'a' }] },
  { custom: [1] },
  { custom: JSON.parse(`${'{"a":'.repeat(31)}1${'}'.repeat(31)}`) },
  { text: {} },
])('a post is rejected for %j', async (fields) => {
  const result = await read(posts, JSON.stringify({ author: 'ann', time: '2024-01-02', ...fields }));
  expect(result).toEqual({ rows: [], messages: [expect.stringContaining(`line 1: ${Object.keys(fields)[0]}`)] });
});

test('a row cut off before its visibility is not made public', async () => {
  const result = await read(posts, 'author,time,visibility\nann,2024-01-02\n');
  expect(result).toEqual({ rows: [], messages: ['line 2: expected 3 columns, found 2'] });
});

test('posts need a header or --columns', async () => {
  const file = 'ann,hello,2024-01-02\n';
  await expect(read(posts, file)).rejects.toThrow(/has no header.*--columns/);
  expect((await read(posts, file, { columns: 'author_id,text,create_time' })).rows).toHaveLength(1);
});
