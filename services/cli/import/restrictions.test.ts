import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { printRows } from './batches.ts';
import { follows } from './follows.ts';
import { likes } from './likes.ts';
import { posts } from './posts.ts';
import { read, startReading } from './testing/read.ts';

const POST = { id: '1', authorId: '7', createTime: '2024-01-31T00:00:00Z' };
const HIDDEN = { ...POST, status: 'POST_STATUS_HIDDEN' };
const IN_REVIEW = { ...POST, status: 'POST_STATUS_IN_REVIEW' };
const PRIVATE = { ...POST, visibility: 'VISIBILITY_PRIVATE' };
const DELETED = { post: POST, removed: true };

const readPost = (names: string, values: string, columns?: string): ReturnType<typeof read> =>
  read(posts, `id,account_id,create_time,${names}\n1,7,2024-01-31,${values}`, { columns });
const toJsonPost = (fields: object): string => `${JSON.stringify({ ...POST, ...fields })}\n`;

describe('posts', () => {
  test.each([
    ['status', 'published', POST],
    ['Status', 'Hidden', HIDDEN],
    ['moderation_state', 'pending', IN_REVIEW],
    ['post_status', 'draft', PRIVATE],
    ['status', 'deleted', DELETED],
    ['deleted_at', '', POST],
    ['deleted_at', '0001-01-01T00:00:00Z', POST],
    ['DELETED AT', '2024-02-01', DELETED],
    ['deleted_by', '12', DELETED],
    ['isDeleted,hidden', 'FALSE,yes', HIDDEN],
    ['is_private,visibility', '\x01,public', PRIVATE],
    ['followers_only,visibility', 't,private', PRIVATE],
    ['followers_only', '1', { ...POST, visibility: 'VISIBILITY_FOLLOWERS' }],
    ['is_public', '', PRIVATE],
    ['approved', '0', IN_REVIEW],
    ['published_at', 'NULL', PRIVATE],
    ['published_at', '2024-02-01', POST],
    ['quoted_post_id', '5', { ...POST, quotedPostId: '5' }],
  ])('%s = %j', async (names, values, expected) => {
    expect(await readPost(names, values)).toEqual({ rows: [expected], messages: [] });
  });

  test.each([
    ['status', '2', /status "2" is not a known status/],
    ['status', '?', /is not a known status/],
    ['hidden', 'maybe', /hidden "maybe" is not true, false/],
    ['deleted_at', '2999-01-01', /a time in the past/],
    ['text,hidden', 'Truncated', /expected 5 columns/],
  ])('%s = %j rejects the row', async (names, values, expected) => {
    expect(await readPost(names, values)).toEqual({ rows: [], messages: [expect.stringMatching(expected)] });
  });

  test.each(['expires_at', 'localOnly', 'recipient_ids', 'status_id', 'author_suspended', 'access level'])(
    '%s stops the import until it is mapped or skipped',
    async (name) => {
      await expect(readPost(name, '1')).rejects.toThrow(`"${name}" may restrict who sees a row`);
      expect((await readPost(name, '1', `hidden=${name}`)).rows).toEqual([HIDDEN]);
      expect(await readPost(name, '1', `_=${name}`)).toEqual({ rows: [POST], messages: [] });
    },
  );

  test('a positional list, or a second name for visibility, does not drop a restriction', async () => {
    await expect(readPost('discarded', '1', 'id,author_id,create_time,_')).rejects.toThrow('"discarded" may restrict');
    await expect(readPost('visibility,privacy', 'public,private')).rejects.toThrow('"privacy" may restrict');
  });

  test('counts and reply ids are ignored', async () => {
    expect((await readPost('pending_count,in_reply_to_status_id', '1,2')).rows).toEqual([POST]);
  });

  test('a missing JSON key is a null', async () => {
    const [unapproved, approved] = [toJsonPost({}), toJsonPost({ approved: true })];
    expect((await read(posts, unapproved + approved)).rows).toEqual([IN_REVIEW, POST]);
    const lateKey = unapproved.repeat(1_000) + approved;
    await expect(read(posts, lateKey)).rejects.toThrow(/line 1001 is the first .*--columns approved=approved/);
    expect((await read(posts, lateKey, { columns: 'approved=approved' })).rows.slice(-2)).toEqual([IN_REVIEW, POST]);
  });

  test('a nested JSON key stops the import', async () => {
    const file = toJsonPost({ meta: { hidden: true } });
    await expect(read(posts, file)).rejects.toThrow('"meta.hidden" may restrict');
    expect((await read(posts, file, { columns: '_=meta.hidden' })).rows).toEqual([POST]);
  });
});

const FOLLOWS = 'from,to,accepted,deleted_at\n1,2,t,\n1,3,f,\n1,4,t,2024-01-31\n';

test('a pending follow is a request, and a deleted one is skipped', async () => {
  expect((await read(follows, FOLLOWS)).rows).toEqual([
    { userId: '1', targetId: '2' },
    { followRequest: { userId: '1', targetId: '3' } },
  ]);
});

test('a deleted like is skipped, and a private one stops the import', async () => {
  expect((await read(likes, 'user,post,active\n1,2,1\n1,3,0')).rows).toEqual([{ like: { userId: '1', postId: '2' } }]);
  await expect(read(likes, 'user,post,is_private\n1,2,1')).rejects.toThrow('"is_private" may restrict');
});

test.each([
  [follows, FOLLOWS],
  [posts, 'id,user,date,status\n1,7,2024-01-31,hidden\n2,7,2024-01-31,pending\n3,7,2024-01-31,draft\n4,7,,deleted'],
])('the output of a dry run keeps the restrictions %#', async (kind, file) => {
  const { batches, report } = startReading(kind, file);
  const stdout = new PassThrough();
  await printRows(stdout, batches, report);
  expect(await read(kind, await text(stdout.end()))).toEqual(await read(kind, file));
});
