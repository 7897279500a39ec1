// Test projects: embedded
import { beforeAll, expect, test } from 'vitest';
import { useGateway } from '../services/gateway/testing/http.ts';
import { connect, JWT_SECRET, TRANSPORTS } from './testing/clients.ts';

const gateway = useGateway(() => ({ FEEDMESH_JWT_SECRET: JWT_SECRET, FEEDMESH_MAX_TEXT_BYTES: '500000' }));
const postIds: string[] = [];

beforeAll(async () => {
  while (postIds.length < 9) postIds.push(await gateway.api.post('author', { text: 'x'.repeat(500_000) }));
});

test.each(TRANSPORTS)('batchGetPosts returns over 4 MiB of posts through %s', async (transport) => {
  const { client } = await connect(gateway.server, transport, 'reader');
  const { items, remainingPostIds } = await client.publish.batchGetPosts({ postIds });
  expect([items.map(({ post }) => post?.id), remainingPostIds]).toEqual([postIds, []]);
  const partial = await client.publish.batchGetPosts({ postIds, allowPartial: true });
  expect(partial.remainingPostIds).toEqual(postIds.slice(2));
});
