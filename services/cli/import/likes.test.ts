import { expect, test } from 'vitest';
import { likes } from './likes.ts';
import { read } from './testing/read.ts';

const LIKES = [
  { like: { userId: '1', postId: '007' }, time: '2024-01-02T00:00:00Z' },
  { like: { userId: '3', postId: '4' } },
];

test.each([
  ['no header', '1,007,2024-01-02\n3,4'],
  ['an edge list', '1 007 1704153600\n3\t4\n'],
  ['a header', 'user,post,time\n1,007,2024-01-02\n3,4,\n'],
  ['other names in another order', 'Liked At;Status ID;Account ID\n2 Jan 2024;007;1\nNULL;4;3\n'],
  ['JSON Lines', '{"userId":1,"postId":"007","created_at":"2024-01-02"}\n{"post":4,"liker":"3"}\n'],
])('%s', async (_, file) => {
  expect(await read(likes, file)).toEqual({ rows: LIKES, messages: [] });
});

test("a table's own id column is not taken for the post", async () => {
  expect(await read(likes, 'id,user_id,post_id,created_at\n8,1,007,2024-01-02\n9,3,4,')).toEqual({
    rows: LIKES,
    messages: ['note: ignoring the unknown column "id"'],
  });
});

test.each(['follower,followed\n1,2', 'user_id,target_id\n1,2'])('follows are not taken for likes: %j', async (file) => {
  await expect(read(likes, file)).rejects.toThrow('--columns');
});
