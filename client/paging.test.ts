// Test projects: embedded
import { beforeAll, describe, expect, test } from 'vitest';
import { freshIds } from '../services/host/testing/deployment.ts';
import { useLaunched } from '../services/host/testing/launched.ts';
import { SCAN_BUDGET } from '../services/model/fill-page.ts';
import { ErrorReason, items, pages, poll, timestampFromDate } from './index.ts';
import { collect, connect, consume, JWT_SECRET, TRANSPORTS, textsOf } from './testing/clients.ts';
import { answer, loseReply } from './testing/proxy.ts';

const server = useLaunched('embedded', { FEEDMESH_JWT_SECRET: JWT_SECRET });
const photos = { authorId: 'prolific', pageSize: 2, filter: { kinds: ['photo'] } };

beforeAll(async () => {
  // More than two pages can scan lies between the photos.
  const kinds = ['photo', ...Array(SCAN_BUDGET * 2.5).fill('note'), 'photo', 'photo', 'photo'];
  const posts = kinds.map((kind, age) => ({
    authorId: 'prolific',
    kind,
    text: `${age}`,
    createTime: timestampFromDate(new Date(Date.now() - 86_400_000 - age * 1_000)),
  }));
  for (let start = 0; start < posts.length; start += 2_000) {
    await server.api.admin.bulkLoad({ loadId: 'history', posts: posts.slice(start, start + 2_000) });
  }
  await server.api.admin.finishBulkLoad({ loadId: 'history' });
});

describe.each(TRANSPORTS)('through %s', (transport) => {
  test('a walk goes on through short pages, empty pages and a lost reply', async () => {
    const { client, proxy } = await connect(server, transport, 'reader');
    const sizes = (await collect(pages(client.timeline.getUserTimeline, photos))).map((page) => page.items.length);
    expect(sizes.slice(0, 2)).toEqual([1, 0]);
    proxy.plan(loseReply);
    const found = await collect(items(client.timeline.getUserTimeline, photos));
    expect(textsOf(found)).toEqual(['0', '5001', '5002', '5003']);
  });

  test('it fetches no page that is not asked for, and can begin at a token', async () => {
    const { client, proxy } = await connect(server, transport, 'reader');
    const request = { authorId: 'prolific', pageSize: 2 };
    const { value: first } = await pages(client.timeline.getUserTimeline, request).next();
    const rest = items(client.timeline.getUserTimeline, { ...request, pageToken: first.nextPageToken });
    expect(textsOf([(await rest.next()).value, (await rest.next()).value])).toEqual(['2', '3']);
    expect(proxy.arrivals).toHaveLength(2);
  });

  test('items finds the entries of any listing', async () => {
    const { userId, a, b, c } = freshIds();
    const { client } = await connect(server, transport, userId);
    for (const targetId of [a, b, c]) await client.graph.follow({ userId, targetId });
    const following = await collect(items(client.graph.listFollowing, { userId, pageSize: 2 }));
    expect(following.map((entry) => entry.userId).sort()).toEqual([a, b, c]);
  });

  test('a poll gives the newest page, then each new post once, through an outage and a second follow', async () => {
    const { userId, authorId } = freshIds();
    const { client, proxy, backend } = await connect(server, transport, userId, { retry: { attempts: 1 } });
    const publish = (text) => backend.publish.createPost({ authorId, text });
    await backend.graph.follow({ userId, targetId: authorId });
    for (const text of ['old', 'a', 'b']) await publish(text);
    const stop = new AbortController();
    const interruptions = [];
    const options = { intervalMs: 5, signal: stop.signal, onInterruption: (error) => interruptions.push(error) };
    const polled = poll(client.timeline.getHomeTimeline, { userId, pageSize: 2, disableFallback: true }, options);
    const nextTexts = async () => textsOf((await polled.next()).value.items);
    expect(await nextTexts()).toEqual(['b', 'a']);

    for (const text of ['c', 'd', 'e']) await publish(text);
    proxy.plan(answer(503), loseReply);
    expect([await nextTexts(), await nextTexts()]).toEqual([['e', 'd'], ['c']]);
    expect(interruptions).toHaveLength(2);

    await backend.graph.unfollow({ userId, targetId: authorId });
    await backend.admin.rebuildInbox({ userId });
    expect(await nextTexts()).toEqual([]);
    await backend.graph.follow({ userId, targetId: authorId });
    await publish('f');
    const { received, ended } = consume(polled);
    await expect.poll(() => received.at(-1)?.nextPageToken).toBe('');
    stop.abort();
    await ended;
    // The server sends all of them again. Only the one that the first page had no room for is new to this reader.
    expect(textsOf(received.flatMap((page) => page.items))).toEqual(['f', 'old']);
  });

  test('a poll of the past is refused', async () => {
    const { client } = await connect(server, transport, 'reader');
    const request = { authorId: 'prolific', filter: { startTime: timestampFromDate(new Date()) } };
    await expect(poll(client.timeline.getUserTimeline, request).next()).rejects.toMatchObject({
      reason: ErrorReason.INVALID_FIELD,
      field: 'filter',
    });
  });
});
