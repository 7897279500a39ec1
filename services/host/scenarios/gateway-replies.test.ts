// Test projects: embedded
import { beforeAll, describe, expect, test } from 'vitest';
import { outcomeOf, useGateway } from '../../gateway/testing/http.ts';

const LARGE_PAGE = 'GET /v1/users/author/posts';

describe('large gateway responses', () => {
  const gateway = useGateway(() => ({
    FEEDMESH_MAX_TEXT_BYTES: '500000',
    FEEDMESH_SLOW_READER_MS: '600000',
    FEEDMESH_DEADLINE_MS: '1500',
  }));
  const postIds: string[] = [];

  // JSON escapes each character to 6 bytes, so a page of two posts is 6 MB, and a batch of eight is 24 MB.
  beforeAll(async () => {
    while (postIds.length < 8) postIds.push(await gateway.api.post('author', { text: '\x01'.repeat(500_000) }));
  });

  test("that a user does not read delay only that user's requests, until the connection closes", async () => {
    const batchQuery = postIds.map((postId) => `post_ids=${postId}`).join('&');
    const unreadResponse = await gateway.open(`GET /v1/posts?${batchQuery}`, { as: 'slow' });
    expect(unreadResponse.statusCode).toBe(200);

    const outcomes: string[] = [];
    const requests = Array.from({ length: 8 }, async () =>
      outcomes.push(outcomeOf(await gateway.call('GET /v1/bookmarks', { as: 'slow' }))),
    );
    expect(outcomeOf(await gateway.call(LARGE_PAGE, { as: 'other' }))).toBe('200');
    await expect.poll(() => outcomes).toEqual(Array(2).fill('429 RATE_LIMITED'));
    unreadResponse.destroy();
    await Promise.all(requests);
    expect(outcomes.slice(2)).toEqual(Array(6).fill('200'));
  });
});
