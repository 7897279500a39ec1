import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { follows } from './follows.ts';
import { posts } from './posts.ts';
import type { ReadOptions } from './row-kind.ts';
import { read, startReading } from './testing/read.ts';

// Real servers wrote these files; see generate.sh beside them.
const readDump = (name: string): Buffer => readFileSync(new URL(`testing/dumps/${name}`, import.meta.url));
const toSingleBytes = (file: Buffer): Buffer[] => [...file].map((byte) => Buffer.of(byte));
const omitNotes = (messages: string[]): string[] => messages.filter((message) => !message.startsWith('note: '));

const TIME = '2024-01-31T09:30:00Z';
const EXPECTED_POSTS = [
  ...[
    { id: '1', authorId: '7', text: '"Never closed' },
    { id: '2', authorId: '8', text: 'Private note', visibility: 'VISIBILITY_PRIVATE' },
    { id: '3', authorId: '8', text: 'A screen of 27"' },
    { id: '4', authorId: '7', text: 'One\r\n\n# two\tthree\n' },
    { id: '5', authorId: '7', text: 'C:\\temp\\new, \\N and \\' },
    { id: '6', authorId: '7' },
    { id: '8', authorId: '9', text: '"Zoë 👩"' },
  ].map((post) => ({ ...post, createTime: TIME })),
  { post: { id: '9', authorId: '9', createTime: TIME }, removed: true },
];
const POST_COLUMNS = { columns: 'id,author_id,text,is_private,deleted_at,create_time' };

describe('exports of real servers', () => {
  test.each<[string, ReadOptions?]>([
    ['postgres-posts.tsv', POST_COLUMNS],
    ['postgres-posts-header.tsv'],
    ['postgres-posts.csv'],
    ['mysql-outfile-posts.tsv', POST_COLUMNS],
    ['mysql-outfile-posts.csv', POST_COLUMNS],
    ['mysql-batch-posts.tsv'],
    ['mongo-posts.jsonl'],
    ['mongo-posts-array.txt'],
    ['mongo-posts-array-pretty.txt'],
    ['mongo-posts.csv'],
  ])('%s', async (name, options) => {
    for (const chunks of [[readDump(name)], toSingleBytes(readDump(name))]) {
      const { rows, messages } = await read(posts, chunks, options);
      expect(rows).toEqual(EXPECTED_POSTS);
      expect(omitNotes(messages)).toEqual([expect.stringMatching(/^line \d+: author_id is empty or NULL$/)]);
    }
  });

  test.each(['postgres-follows.tsv', 'postgres-follows.csv', 'mysql-outfile-follows.tsv', 'mysql-batch-follows.tsv'])(
    '%s',
    async (name) => {
      const { rows, messages } = await read(follows, [readDump(name)]);
      expect(rows).toEqual([
        { userId: '7', targetId: '8', followTime: TIME },
        { userId: '8', targetId: '9' },
      ]);
      expect(omitNotes(messages)).toEqual([expect.stringMatching(/^line \d: follower is empty or NULL$/)]);
    },
  );

  test.each([
    ['mongo-follows.jsonl', '01234567-89ab-4def-8123-456789abcdef'],
    ['mongo-follows-canonical.jsonl', '01234567-89ab-4def-8123-456789abcdef'],
    ['mongo-follows-pretty.txt', '01234567-89ab-4def-8123-456789abcdef'],
    ['mongo-follows.csv', '0123456789AB4DEF8123456789ABCDEF'],
  ])('%s', async (name, uuid) => {
    expect((await read(follows, [readDump(name)])).rows).toEqual([
      { userId: '65ba13a800000000000000a1', targetId: '9007199254740993', followTime: '2024-01-31T09:30:00.250Z' },
      { userId: uuid, targetId: '12', followTime: '1970-01-02T00:00:00Z' },
    ]);
  });
});

describe('dialect detection', () => {
  const HEADER = 'author\ttext\ttime\n';
  const toRow = (text: string): string => `7\t${text}\t2024-01-31 09:30:00+00\n`;
  const readTexts = async (file: string, options?: ReadOptions): Promise<unknown[]> =>
    (await read(posts, file, options)).rows.map(({ text }) => text);

  test.each<[string, ReadOptions['dialect'], string | undefined]>([
    ['"Title"', 'csv', 'Title'],
    ['"Title"', 'postgres', '"Title"'],
    ['C:\\temp', 'plain', 'C:\\temp'],
    ['C:\\temp', 'postgres', 'C:\temp'],
    ['\\N', 'csv', '\\N'],
    ['\\N', 'mysql', undefined],
    ['NULL', 'postgres', 'NULL'],
    ['NULL', 'mysql-batch', undefined],
  ])('%s is ambiguous, and --dialect %s settles it', async (cell, dialect, expected) => {
    await expect(readTexts(HEADER + toRow(cell))).rejects.toThrow(new RegExp(`^line 2: .*--dialect:.* ${dialect} \\(`));
    expect(await readTexts(HEADER + toRow(cell), { dialect })).toEqual([expected]);
  });

  test('no batch is produced if only the last line is ambiguous', async () => {
    const chunks = [HEADER, ...Array(30).fill(toRow('Plain').repeat(100)), toRow('"Title"')];
    const { batches } = startReading(posts, chunks);
    await expect(batches[Symbol.asyncIterator]().next()).rejects.toThrow(/^line 3002: .*--dialect/);
  });

  test('evidence after the sample decides the rows before it', async () => {
    const chunks = [HEADER, toRow('a\\nb'), toRow('Plain').repeat(1_100), '\\N\tLast\t2024-01-31\n'];
    const { rows } = await read(posts, chunks);
    expect(rows).toHaveLength(1_101);
    expect(rows[0]?.text).toBe('a\nb');
  });

  test('two quotes do not merge rows', async () => {
    const file = HEADER + ['"Opening', 'Between', 'Closing"'].map(toRow).join('');
    expect(await readTexts(file)).toEqual(['"Opening', 'Between', 'Closing"']);
    // Without PostgreSQL's time format, this may be one quoted text that imitates rows.
    await expect(readTexts(file.replaceAll('+00', ''))).rejects.toThrow('--dialect');
  });

  test.each([
    [`${HEADER}${toRow('C:\\Users')}`, 'C:\\Users'],
    [`${HEADER}${toRow('"A ""b"""')}`, 'A "b"'],
    [`"author"\t"text"\t"time"\n${toRow('"Title"')}`, 'Title'],
    ['author,text,time\n7,C:\\\\temp,2024-01-31', 'C:\\\\temp'],
    ['author,time,text\n7,2024-01-31,\\N\n7,2024-01-31,"a\n"\n7,2024-01-31,"\n\\N\n"', '\\N', 'a\n', '\n\\N\n'],
    ['author,text,time\n7,NULL,2024-01-31', 'NULL'],
    ['author,text,time,deleted_at\n7,NULL,2024-01-31,NULL', undefined],
  ])('%j needs no option', async (file, ...expected) => {
    expect(await readTexts(file)).toEqual(expected);
  });

  test('an escape of another dialect rejects its row', async () => {
    expect((await read(posts, HEADER + toRow('C:\\Users'), { dialect: 'postgres' })).messages).toEqual([
      'line 2: "\\\\U" is not an escape sequence of --dialect postgres',
    ]);
  });
});

describe('errors name the cause', () => {
  test.each<[string, ReadOptions, RegExp]>([
    [
      'Account address,Show boosts\na@example.org,true\nb@example.org,false',
      {},
      /one user's follows, with no follower/,
    ],
    [
      'Account address,Show boosts,Notify on new posts,Languages\na@example.org,true,false,en',
      {},
      /no follower column/,
    ],
    ['Account address,Show boosts\na@example.org,true', { header: true, columns: 'follower,followed' }, /no follower/],
    ['1,2,true\n3,4,false', { header: false, columns: 'follower,_,followed' }, /followed has only true and false/],
    ['--\n-- PostgreSQL database dump\n--\nCOPY follows (follower, followed) FROM stdin;', {}, /SQL script/],
    ['[{"from":1,"to":2},{"from":3,', {}, /truncated.*after object 1/],
    ['[{"from":1,"to":2},5]', {}, /expected a JSON object after object 1/],
  ])('%j', async (file, options, expected) => {
    await expect(read(follows, file, options)).rejects.toThrow(expected);
  });

  test('--columns chooses between _id and id', async () => {
    const file = '{"_id":"a","id":"b","user":7,"date":"2024-01-31"}';
    expect((await read(posts, file)).messages).toEqual([expect.stringMatching(/each be id.*--columns id=NAME/)]);
    expect((await read(posts, file, { columns: 'id=_id' })).rows).toMatchObject([{ id: 'a' }]);
    expect((await read(posts, file, { columns: 'id=id' })).rows).toMatchObject([{ id: 'b' }]);
  });
});
