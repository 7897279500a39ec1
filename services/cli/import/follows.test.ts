import { describe, expect, test } from 'vitest';
import { follows } from './follows.ts';
import { MAX_ROW_LENGTH } from './lines.ts';
import type { ReadOptions } from './row-kind.ts';
import { read } from './testing/read.ts';

async function edges(file: string | Buffer[], options?: ReadOptions): Promise<[string[], string[]]> {
  const { rows, messages } = await read(follows, file, options);
  return [rows.map((row) => `${row.userId ?? ''}>${row.targetId ?? ''}`), messages];
}

describe('one graph, however it was saved', () => {
  test.each([
    ['no header', '1,007\n3,4'],
    ['a header', 'follower,followed\n1,007\n3,4\n'],
    ['a reversed header', 'Target ID;User ID\n007;1\n4;3\n'],
    ['pipes and padding', 'from | to\n1 | 007\n3 | 4\n'],
    ['a BOM, CRLF and empty rows', '\ufeffSOURCE,TARGET\r\n\r\n1,007\r\n,\r\n3,4\r\n'],
    ['CR', '1,007\r3,4\r'],
    ['quotes', '"follower", "followee"\n"1", "007"\n"3","4"\n'],
    ['tabs and spaces', '# Edges from Ann to Bob\n1  007\n3\t4\n'],
    ['aligning tabs', '1\t\t007\n\t3 \t4\n'],
    ['a header in a comment', '# Nodes: 4\n# FolloweeId\tFollowerId\n007\t1\n4 3\n'],
    ['an index column', ',from,to\n0,1,007\n1,3,4\n'],
    ['JSON Lines', '{"userId":1,"targetId":"007"}\n\n{"to":4,"from":"3"}\n'],
  ])('%s', async (_, file) => {
    expect(await edges(file)).toEqual([['1>007', '3>4'], []]);
  });

  test('a title and an unknown column are noted', async () => {
    expect(await edges('Follows from Ann to Bob\n\nfrom,to,weight\n1,2,9\n')).toEqual([
      ['1>2'],
      [expect.stringContaining('"weight"'), expect.stringContaining('skipping line 1')],
    ]);
  });

  test('chunks may end anywhere', async () => {
    const bytes = [...Buffer.from('from,to\r\nzoë,👩\r\nbad\r\n')].map((byte) => Buffer.of(byte));
    expect(await edges(bytes)).toEqual([['zoë>👩'], ['line 3: expected 2 columns, found 1']]);
  });

  test('the time is optional, and may hold a space in an edge list', async () => {
    const { rows } = await read(follows, '1 2 2024-01-02 10:30:00\n3 4\n5\t6\t1704191400\n');
    expect(rows.map((row) => row.followTime)).toEqual(['2024-01-02T10:30:00Z', undefined, '2024-01-02T10:30:00Z']);
  });
});

describe('ids are exact', () => {
  test.each([
    ['{"from":9007199254740993,"to":"a 9007199254740993"}', '9007199254740993>a 9007199254740993'],
    ['from\tto\nAnn Lee\tBob Ray', 'Ann Lee>Bob Ray'],
    ['from,to\n" a","#b"', ' a>#b'],
    ['from,to\nauth0|1,auth0|2', 'auth0|1>auth0|2'],
  ])('%j', async (file, edge) => {
    expect((await edges(file))[0].at(-1)).toBe(edge);
  });

  test('an empty cell does not shift the others', async () => {
    expect(await edges('1\t2\t1704191400\n\t4\t1704191400')).toEqual([['1>2'], ['line 2: follower is empty or NULL']]);
  });
});

describe('an unclear file stops, and an option settles it', () => {
  test.each<[string, RegExp, ReadOptions, string[]]>([
    ['wer,wen\n1,2', /header or data.*--header/, { header: true, columns: 'followed,follower' }, ['2>1']],
    ['user1,user2\n1,2', /header or data/, { header: true, columns: 'follower,followed' }, ['1>2']],
    ['ann,bob\ncy,di', /--no-header/, { header: false }, ['ann>bob', 'cy>di']],
    ['user_id,friend_id\n1,2', /no followed/, { columns: 'followed=friend_id' }, ['1>2']],
    ['user_id,follower_id\n1,2', /--columns/, { columns: 'follower=follower_id,followed=user_id' }, ['2>1']],
    ['1 2 1\n3 4 5', /3 columns.*--columns/, { columns: 'follower,followed,_' }, ['1>2', '3>4']],
    ['a|100,a|200', /--separator/, { separator: 'comma' }, ['a|100>a|200']],
    ['1,2,01/02/2024', /line 1.*01\/02\/2024.*--date-order/, { dateOrder: 'dmy' }, ['1>2']],
  ])('%j', async (file, error, options, expected) => {
    await expect(edges(file)).rejects.toThrow(error);
    expect(await edges(file, options)).toEqual([expected, []]);
  });

  test('--columns overrules a header, and is checked', async () => {
    expect(await edges('from,to\n1,2', { columns: 'followed,follower' })).toEqual([['2>1'], []]);
    await expect(edges('1,2', { columns: 'folower,followed' })).rejects.toThrow('"folower" is not one of');
  });

  test('a first row whose id recurs is data', async () => {
    expect(await edges('ann,bob\nbob,cy')).toEqual([['ann>bob', 'bob>cy'], []]);
  });

  test.each<[string | Buffer[], RegExp]>([
    [[Buffer.from('from,to\nzoë,bob', 'latin1')], /not valid UTF-8/],
    [[Buffer.from('1,2\n3,4', 'utf16le')], /UTF-8/],
    ['[[1,2]]', /one object a line/],
    ['\n', /no rows/],
  ])('unreadable input %#', async (file, error) => {
    await expect(edges(file)).rejects.toThrow(error);
  });
});

describe('a bad row costs only itself', () => {
  test.each([
    ['1.23E+18,9', /spreadsheet/],
    ['8.0,9', /converted to a floating-point number/],
    ['NULL,9', /follower is empty or NULL/],
    ['9', /expected 2 columns/],
    ['8,9,10', /expected 2 columns/],
    ['From,To', /is a header/],
    ['#8,9', /starts with #/],
    ['8,"9', /never closed/],
    ['x'.repeat(MAX_ROW_LENGTH + 1), /longer than/],
    [`8,${'x'.repeat(900_000)}`, /too big for a request/],
  ])('case %#', async (row, reason) => {
    const [kept, messages] = await edges(`from,to\n1,2\n${row}\n3,4\n`);
    expect(kept).toEqual(['1>2', '3>4']);
    expect(messages).toEqual([expect.stringMatching(new RegExp(`^line 3: .*${reason.source}`))]);
  });

  test('an unclosed quote is given up at the row limit', async () => {
    const [kept, messages] = await edges(`from,to\n1,"2\n${`3,${'4'.repeat(100)}\n`.repeat(25_000)}`);
    expect(kept).toHaveLength(25_000);
    expect(messages).toEqual([expect.stringMatching(/^line 2: a quote is not closed/)]);
  });

  test('an unclosed quote does not pair with a later row', async () => {
    expect(await edges('from,to\n1,"2\n3,4\n5,"6"\n')).toEqual([['3>4', '5>6'], [expect.stringMatching(/^line 2/)]]);
  });

  test('an id that spans lines is rejected with all of them', async () => {
    expect(await edges('from,to\n"a\nb",2\n3,4')).toEqual([['3>4'], ['line 2: a quoted id runs on to line 3']]);
  });

  test('JSON Lines', async () => {
    const file = ['{"from":1,"to":', '{"from":1e21,"to":2}', '[]', '{"from":"\\ud800","to":2}', '{"from":3,"to":4}'];
    const [kept, messages] = await edges(file.join('\n'));
    expect(kept).toEqual(['3>4']);
    expect(messages.map((message) => message.split(':')[0])).toEqual(['line 1', 'line 2', 'line 3', 'line 4']);
  });
});
