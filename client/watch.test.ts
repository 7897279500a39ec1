// Test projects: embedded
import { setTimeout as stall } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { launchFeedmesh } from '../scripts/launch.ts';
import { createStorage, freshIds } from '../services/host/testing/deployment.ts';
import { Code, ErrorReason, EventKind, NotificationKind } from './index.ts';
import { connect, consume, JWT_SECRET, signToken, TRANSPORTS, textsOf } from './testing/clients.ts';
import { answer } from './testing/proxy.ts';

const SLOW_READER_MS = 400;
const LONGEST_TEXT = 500_000;

const server = {};
let storage: Awaited<ReturnType<typeof createStorage>>;
const start = async () => void Object.assign(server, await launchFeedmesh({ env: storage.env }));
beforeAll(async () => {
  storage = await createStorage('embedded', {
    FEEDMESH_JWT_SECRET: JWT_SECRET,
    FEEDMESH_SLOW_READER_MS: `${SLOW_READER_MS}`,
    FEEDMESH_MAX_TEXT_BYTES: `${LONGEST_TEXT}`,
  });
  await start();
});
afterAll(async () => {
  await server.kill?.();
  await storage?.remove();
});

/** A reader who follows one author, and whose stream has sent its first message. */
async function watchHome(transport, options = {}, { userId, authorId } = freshIds()) {
  const { client, proxy, backend } = await connect(server, transport, userId, options);
  await backend.graph.follow({ userId, targetId: authorId });
  const stop = new AbortController();
  const onInterruption = vi.fn();
  const stream = client.timeline.watchHomeTimeline({ userId }, { signal: stop.signal, onInterruption });
  await stream.next();
  const publish = (text) => backend.publish.createPost({ authorId, text });
  return { userId, authorId, client, proxy, backend, stop, onInterruption, stream, publish };
}

const textsIn = (updates) => textsOf(updates.flatMap((update) => update.items)).sort();

describe.each(TRANSPORTS)('through %s', (transport) => {
  test.each([
    ['cutStreams', {}],
    ['truncateStreams', {}],
    ['silenceStreams', { silenceMs: 1_000 }],
  ])('after %s, no post is missed or repeated', async (fault, options) => {
    const { proxy, stream, stop, publish, onInterruption } = await watchHome(transport, options);
    const { received, ended } = consume(stream);
    await publish('1 before');
    await expect.poll(() => textsIn(received)).toEqual(['1 before']);
    proxy[fault]();
    const during = publish('2 during');
    // It is kept away until that post is out, so only the token can bring it.
    proxy.plan((response) => during.then(() => response.writeHead(503).end()));
    await expect.poll(() => textsIn(received)).toContain('2 during');
    await publish('3 after');
    await expect.poll(() => textsIn(received)).toEqual(['1 before', '2 during', '3 after']);
    expect(onInterruption).toHaveBeenCalled();
    stop.abort();
    await ended;
    await expect.poll(proxy.openRequests).toBe(0);
  });

  test('it outlasts more failures than a call would', async () => {
    const { proxy, stream, publish } = await watchHome(transport, { retry: { attempts: 2, maxDelayMs: 10 } });
    proxy.plan(...Array(6).fill(answer(502)));
    proxy.cutStreams();
    await publish('at last');
    for await (const { items } of stream) if (textsOf(items).includes('at last')) break;
    expect(proxy.arrivals).toHaveLength(8);
  });

  test('leaving the loop closes the connection', async () => {
    const { proxy, stream, publish } = await watchHome(transport);
    await publish('enough');
    expect(proxy.openRequests()).toBe(1);
    for await (const _ of stream) break;
    await expect.poll(proxy.openRequests).toBe(0);
  });

  test('posts that the server sends again, or that were shown before, are left out', async () => {
    const { userId, authorId } = freshIds();
    const { client, backend } = await connect(server, transport, userId);
    const follow = { userId, targetId: authorId };
    await backend.graph.follow(follow);
    await backend.publish.createPost({ authorId, text: 'shown' });
    const page = await client.timeline.getHomeTimeline({ userId });
    await backend.graph.unfollow(follow);
    await backend.admin.rebuildInbox({ userId });
    const { newerPageToken: resumeToken } = await client.timeline.getHomeTimeline({
      userId,
      pageToken: page.newerPageToken,
    });
    await backend.graph.follow(follow);
    await backend.publish.createPost({ authorId, text: 'new' });
    const firstTexts = async (options) => {
      for await (const { items } of client.timeline.watchHomeTimeline({ userId, resumeToken }, options))
        if (items.length > 0) return textsOf(items);
    };
    expect(await firstTexts({})).toEqual(['new', 'shown']);
    expect(await firstTexts({ shown: page.items })).toEqual(['new']);
  });

  test('a reader who was dropped for being slow catches up', async () => {
    const { stream, stop, publish, onInterruption, proxy } = await watchHome(transport);
    const { received, ended } = consume(stream);
    const published = [];
    while (onInterruption.mock.calls.length === 0) {
      proxy.silenceStreams();
      // More than the sockets' buffers hold, and then a stall of twice the limit.
      for (let count = 0; count < 16; count++) published.push((await publish('.'.repeat(LONGEST_TEXT))).post.id);
      await stall(2 * SLOW_READER_MS);
      proxy.resumeStreams();
      const idsReceived = () => received.flatMap(({ items }) => items.map(({ post }) => post.id)).sort();
      await expect.poll(idsReceived).toEqual(published.sort());
    }
    stop.abort();
    await ended;
  });

  test('it fails on a bad request, at an address that never answers, and at its timeout', async () => {
    const { client, proxy } = await connect(server, transport, 'ann', { retry: { attempts: 2 } });
    const failure = (request, options) =>
      expect(consume(client.timeline.watchHomeTimeline(request, options)).ended).rejects;
    await failure({ userId: 'ann', resumeToken: 'damaged' }).toMatchObject({ reason: ErrorReason.INVALID_PAGE_TOKEN });
    proxy.plan(answer(502), answer(502));
    await failure({ userId: 'ann' }).toMatchObject({ code: Code.Unavailable });
    expect(proxy.arrivals).toHaveLength(3);
    await failure({ userId: 'ann' }, { timeoutMs: 100 }).toMatchObject({ code: Code.DeadlineExceeded });
  });

  test('notifications resume too', async () => {
    const { userId, fan } = freshIds();
    const { client, proxy, backend } = await connect(server, transport, userId);
    const stream = client.notification.watchNotifications({ userId });
    await stream.next();
    proxy.cutStreams();
    await backend.graph.follow({ userId: fan, targetId: userId });
    await backend.admin.waitForDelivery({});
    const news = [];
    for await (const update of stream) if (update.notifications.length > 0 && news.push(update)) break;
    expect(news).toMatchObject([{ unseenCount: 1, notifications: [{ kind: NotificationKind.FOLLOW }] }]);
  });
});

test('events resume too', async () => {
  const { authorId } = freshIds();
  const { client, proxy, backend } = await connect(server, 'Connect', '');
  const stop = new AbortController();
  const stream = client.admin.watchEvents({ kinds: [EventKind.POST_CREATED] }, { signal: stop.signal });
  await stream.next();
  proxy.cutStreams();
  const { post } = await backend.publish.createPost({ authorId });
  await backend.admin.waitForDelivery({});
  const { received, ended } = consume(stream);
  const own = () => received.flatMap(({ events }) => events).filter(({ userId }) => userId === authorId);
  await expect.poll(own).toMatchObject([{ postId: post.id }]);
  stop.abort();
  await ended;
});

test('a stream outlives its token if it can get another, and otherwise says why it ended', async () => {
  const [ids, others] = [freshIds(), freshIds()];
  const token = vi.fn(({ refresh }) => signToken(ids.userId, refresh ? 600 : 3));
  const [renewed, fixed] = await Promise.all([
    watchHome('the gateway', { token }, ids),
    watchHome('the gateway', { token: await signToken(others.userId, 3) }, others),
  ]);
  const { received, ended } = consume(renewed.stream);
  await expect(consume(fixed.stream).ended).rejects.toMatchObject({ reason: ErrorReason.INVALID_TOKEN });
  await expect.poll(() => token.mock.calls).toEqual([[{ refresh: false }], [{ refresh: true }]]);
  await renewed.publish('still here');
  await expect.poll(() => textsIn(received)).toEqual(['still here']);
  renewed.stop.abort();
  await ended;
});

test('streams go on after a restart of the server', async () => {
  const readers = await Promise.all(
    TRANSPORTS.map((transport) => watchHome(transport, { retry: { maxDelayMs: 100 } })),
  );
  for (const { publish } of readers) await publish('before');
  await server.stop();
  await start();
  const { backend } = await connect(server, 'Connect', '');
  for (const { authorId, stream, stop } of readers) {
    await backend.publish.createPost({ authorId, text: 'after' });
    const { received, ended } = consume(stream);
    await expect.poll(() => textsIn(received)).toEqual(['after', 'before']);
    stop.abort();
    await ended;
  }
});
