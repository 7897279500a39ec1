// Test projects: embedded
import { describe, expect, test, vi } from 'vitest';
import { freePort } from '../scripts/launch.ts';
import { scratchDirectory } from '../scripts/testing/scratch.ts';
import { API_KEY, freshIds } from '../services/host/testing/deployment.ts';
import { launchForTest, useLaunched } from '../services/host/testing/launched.ts';
import { Code, createFeedmesh, ErrorReason, FeedmeshError, items, Visibility } from './index.ts';
import { collect, connect, JWT_SECRET, signToken, TRANSPORTS, textsOf } from './testing/clients.ts';
import { answer, cutReply, hang, loseReply } from './testing/proxy.ts';

const server = useLaunched('embedded', { FEEDMESH_JWT_SECRET: JWT_SECRET, FEEDMESH_LIKES_PER_MINUTE: '1' });
const failureOf = (call) => call.then(expect.unreachable, (error) => error);

describe.each(TRANSPORTS)('through %s', (transport) => {
  test.each([
    ['lost', loseReply],
    ['cut off', cutReply],
  ])('a reply that is %s leaves one post and one comment', async (_, fault) => {
    const { userId } = freshIds();
    const { client, proxy, backend } = await connect(server, transport, userId);
    proxy.plan(fault, fault);
    const { post } = await client.publish.createPost({ authorId: userId, text: 'once' });
    proxy.plan(fault, fault);
    await client.interaction.createComment({ userId, postId: post.id, text: 'once' });
    expect(proxy.arrivals).toHaveLength(6);
    expect(textsOf((await backend.timeline.getUserTimeline({ authorId: userId })).items)).toEqual(['once']);
    expect((await backend.interaction.listComments({ postId: post.id })).comments).toHaveLength(1);
  });

  test('one request sent twice makes two posts, unless it has its own request id', async () => {
    const { authorId } = freshIds();
    const { client } = await connect(server, transport, authorId);
    const [plain, identified] = [
      { authorId, text: 'plain' },
      { authorId, text: 'identified', requestId: 'é 1' },
    ];
    for (const request of [plain, plain, identified, identified]) await client.publish.createPost(request);
    const posts = await collect(items(client.timeline.getUserTimeline, { authorId }));
    expect(textsOf(posts).sort()).toEqual(['identified', 'plain', 'plain']);
  });

  test('an error has its code, reason and field, and is not retried', async () => {
    const { userId } = freshIds();
    const { client, proxy } = await connect(server, transport, userId);
    const error = await failureOf(client.timeline.getHomeTimeline({ userId, pageToken: 'damaged' }));
    expect(error).toBeInstanceOf(FeedmeshError);
    expect(error).toMatchObject({
      code: Code.InvalidArgument,
      reason: ErrorReason.INVALID_PAGE_TOKEN,
      field: 'page_token',
    });
    await expect(client.interaction.like({ userId, postId: 'none' })).rejects.toMatchObject({
      code: Code.NotFound,
      reason: ErrorReason.POST_NOT_FOUND,
    });
    expect(proxy.arrivals).toHaveLength(2);
  });

  test.each([
    ['visiblity', { visiblity: Visibility.PRIVATE }],
    ['media.url', { media: [{ uri: 'https://a.example/1', url: 'x' }] }],
    ['text', { text: 'half a pair: \ud83d' }],
    ['request', { media: [{ uri: 'https://a.example/1', width: -1 }] }],
  ])('a request that encoding would alter is not sent: %s', async (field, fields) => {
    const { client, proxy } = await connect(server, transport, 'ann');
    const error = await failureOf(client.publish.createPost({ authorId: 'ann', ...fields }));
    expect(error).toMatchObject({ code: Code.InvalidArgument, reason: ErrorReason.INVALID_FIELD, field });
    expect(proxy.arrivals).toEqual([]);
  });

  test('it gives up after its attempts, with growing pauses', async () => {
    const { client, proxy } = await connect(server, transport, 'ann', { retry: { attempts: 4, firstDelayMs: 40 } });
    proxy.plan(...[502, 503, 504, 503].map((status) => answer(status, {}, '<h1>down</h1>')));
    await expect(client.graph.getAccount({ userId: 'ann' })).rejects.toMatchObject({ code: Code.Unavailable });
    const [, , third, fourth, fifth] = proxy.arrivals;
    expect(fourth - third).toBeGreaterThan(75);
    expect(fifth).toBeUndefined();
  });

  test('it waits out a short Retry-After, and hands a long one to the caller', async () => {
    const { client, proxy } = await connect(server, transport, 'ann');
    proxy.plan(answer(503, { 'retry-after': '1' }), answer(503, { 'retry-after': '60' }));
    await expect(client.graph.getAccount({ userId: 'ann' })).rejects.toMatchObject({ retryAfterMs: 60_000 });
    expect(proxy.arrivals).toHaveLength(2);
    expect(proxy.arrivals[1] - proxy.arrivals[0]).toBeGreaterThan(1_000);
  });

  test('a call that meets silence is sent again, within its timeout', async () => {
    const { client, proxy } = await connect(server, transport, 'ann', { silenceMs: 300, retry: { attempts: 1_000 } });
    proxy.plan(hang);
    expect((await client.graph.getAccount({ userId: 'ann' })).account.userId).toBe('ann');
    proxy.plan(...Array(1_000).fill(hang));
    const error = await failureOf(client.graph.getAccount({ userId: 'ann' }, { timeoutMs: 400 }));
    expect(error.code).toBe(Code.DeadlineExceeded);
    await expect.poll(proxy.openRequests).toBe(0);
  });

  test.each([
    ['a request', hang],
    ['a pause', answer(503)],
  ])('the signal ends %s', async (_, fault) => {
    const retry = { firstDelayMs: 600_000, maxDelayMs: 600_000 };
    const { client, proxy } = await connect(server, transport, 'ann', { retry, silenceMs: 600_000 });
    const stop = new AbortController();
    proxy.plan(fault);
    const failure = failureOf(client.graph.getAccount({ userId: 'ann' }, { signal: stop.signal }));
    await expect.poll(() => proxy.arrivals).toHaveLength(1);
    stop.abort();
    expect((await failure).code).toBe(Code.Canceled);
    expect(proxy.arrivals).toHaveLength(1);
  });

  test('a page that is not from Feedmesh is an error, and is not retried', async () => {
    const { client, proxy } = await connect(server, transport, 'ann');
    proxy.plan(answer(200, { 'content-type': 'text/html' }, '<h1>Welcome</h1>'));
    await expect(client.graph.getAccount({ userId: 'ann' })).rejects.toMatchObject({ code: Code.Unknown });
  });

  test('a call that marks posts as seen is not repeated', async () => {
    const { client, proxy } = await connect(server, transport, 'ann');
    proxy.plan(loseReply);
    const error = await failureOf(client.timeline.getRankedFeed({ userId: 'ann', markSeen: true }));
    expect(error.code).toBe(Code.Unavailable);
  });
});

describe('with an API key', () => {
  test.each([
    ['replayDeadLetters', {}, 1],
    ['backup', {}, 1],
    ['rebuildInbox', { everyone: true }, 1],
    ['listDeadLetters', {}, 2],
  ])('after a lost reply, admin.%s %j was sent %i time(s)', async (name, request, times) => {
    const { client, proxy } = await connect(server, 'Connect', '');
    proxy.plan(loseReply);
    const [{ status }] = await Promise.allSettled([client.admin[name](request)]);
    expect([status, proxy.arrivals.length]).toEqual([times === 1 ? 'rejected' : 'fulfilled', times]);
  });

  test('exported records can be imported as they are', async () => {
    const { userId } = freshIds();
    const { backend } = await connect(server, 'Connect', '');
    await backend.publish.createPost({ authorId: userId, custom: { any: { name: ['at all'] } } });
    const records = await collect(items(backend.admin.export, { userId }));
    expect((await backend.admin.import({ records })).outcome).toMatchObject({ unchanged: 1, rejected: [] });
  });

  test('a wrong key and a closed port are named', async () => {
    const wrongKey = createFeedmesh({ url: server.httpUrl, apiKey: 'wrong' });
    await expect(wrongKey.admin.getRollout({})).rejects.toMatchObject({ reason: ErrorReason.INVALID_API_KEY });
    const nobody = createFeedmesh({
      url: `http://127.0.0.1:${await freePort()}`,
      apiKey: API_KEY,
      retry: { attempts: 1 },
    });
    await expect(nobody.admin.getRollout({})).rejects.toThrow(/\[unavailable\].*ECONNREFUSED/);
  });

  test('a key that no header can hold is not quoted in the error', async () => {
    const client = createFeedmesh({ url: server.httpUrl, apiKey: 'secret\nsecret' });
    const error = await failureOf(client.admin.getRollout({}));
    expect(error.code).toBe(Code.Unauthenticated);
    expect(error.message).not.toContain('secret');
  });
});

describe('with a token', () => {
  test('no acting user is needed, and ids with any characters arrive as they are', async () => {
    const { suffix } = freshIds();
    const [userId, authorId] = [`ü ${suffix}`, `a/b?c#d%2F+&$& 😀${suffix}`];
    const { client, backend } = await connect(server, 'the gateway', userId);
    const postId = `../${authorId}`;
    await backend.publish.createPost({ authorId, postId, kind: 'a+b &c', text: 'wanted' });
    await backend.publish.createPost({ authorId, kind: 'other', text: 'unwanted' });
    await client.graph.follow({ targetId: authorId });
    await client.interaction.bookmark({ userId, postId });
    const page = await client.timeline.getHomeTimeline({ filter: { kinds: ['a+b &c', 'x'], excludeReposts: true } });
    expect(page.items).toMatchObject([{ post: { id: postId, authorId }, viewer: { bookmarked: true } }]);
  });

  test('a mask clears a field, and false is sent', async () => {
    const { client } = await connect(server, 'the gateway', freshIds().user);
    await client.graph.updateProfile({ name: 'Ann', avatarUri: 'https://a.example/1' });
    const { profile } = await client.graph.updateProfile({ updateMask: { paths: ['avatar_uri'] } });
    expect(profile).toMatchObject({ name: 'Ann', avatarUri: '' });
    await client.graph.updateAccount({ isPrivate: true });
    expect((await client.graph.updateAccount({ isPrivate: false })).account.isPrivate).toBe(false);
  });

  test.each([
    ['author_id', (client) => client.publish.createPost({ authorId: 'bob' })],
    ['post_id', (client) => client.publish.createPost({ postId: 'mine' })],
    ['custom', (client) => client.publish.createPost({ custom: { verified: true } })],
    ['include_scores', (client) => client.ranking.getHotBoard({ includeScores: true })],
    ['post_id', (client) => client.publish.getPost({})],
  ])('what a route cannot carry is refused, not dropped: %s', async (field, call) => {
    const { client, proxy } = await connect(server, 'the gateway', 'ann');
    await expect(call(client)).rejects.toMatchObject({ reason: ErrorReason.INVALID_FIELD, field });
    expect(proxy.arrivals).toEqual([]);
  });

  test('the ids . and .. can be blocked, and are distinct from their path escapes', async () => {
    const { client } = await connect(server, 'the gateway', freshIds().user);
    const targetIds = ['.', '..', ',.', ',..'];
    for (const targetId of targetIds) await client.graph.block({ targetId });
    const { users } = await client.graph.listBlocked({});
    expect(users.map(({ userId }) => userId).sort()).toEqual(targetIds.toSorted());
  });

  test('it has only the calls that the gateway has', async () => {
    const { client } = await connect(server, 'the gateway', 'ann');
    expect([client.admin, Object.keys(client.ranking)]).toEqual([undefined, ['getHotBoard']]);
  });

  test("a rate limit's Retry-After is in the error", async () => {
    const { client } = await connect(server, 'the gateway', freshIds().user, { retry: { attempts: 1 } });
    const { post } = await client.publish.createPost({});
    // Three, as the minute may turn between two.
    const likes = Promise.all([1, 2, 3].map(() => client.interaction.like({ postId: post.id })));
    const error = await failureOf(likes);
    expect(error).toMatchObject({ code: Code.ResourceExhausted, reason: ErrorReason.RATE_LIMITED });
    expect(error.retryAfterMs).toBeGreaterThanOrEqual(1_000);
  });

  test.each([
    ['fulfilled', 600],
    ['rejected', -60],
  ])('a refused token is replaced once: %s', async (status, lifeSeconds) => {
    const token = vi.fn(({ refresh }) => signToken('ann', refresh ? lifeSeconds : -60));
    const { client } = await connect(server, 'the gateway', 'ann', { token });
    expect(await Promise.allSettled([client.graph.listBlocked({})])).toMatchObject([{ status }]);
    expect(token.mock.calls).toEqual([[{ refresh: false }], [{ refresh: true }]]);
  });

  test('a token function that fails, or never answers, fails the call', async () => {
    const cause = new Error('signed out');
    const signedOut = createFeedmesh({ url: server.httpUrl, token: () => Promise.reject(cause) });
    await expect(signedOut.graph.listBlocked({})).rejects.toMatchObject({ code: Code.Unauthenticated, cause });
    const stuck = createFeedmesh({ url: server.httpUrl, token: () => new Promise(() => {}) });
    await expect(stuck.graph.listBlocked({}, { timeoutMs: 20 })).rejects.toMatchObject({ code: Code.DeadlineExceeded });
  });
});

test('calls that an overloaded server refuses go through once it has room', async () => {
  const small = await launchForTest({
    FEEDMESH_DATA_DIR: await scratchDirectory(),
    FEEDMESH_API_KEY: API_KEY,
    FEEDMESH_JWT_SECRET: JWT_SECRET,
    FEEDMESH_MAX_CALLS: '1',
  });
  const retry = { attempts: 1_000, maxDelayMs: 1_000 };
  const callers = await Promise.all(TRANSPORTS.map((transport) => connect(small, transport, 'ann', { retry })));
  const [{ backend }] = callers;
  await backend.admin.pauseDelivery({});
  await backend.publish.createPost({ authorId: 'ann' });
  const release = new AbortController();
  const holding = failureOf(backend.admin.waitForDelivery({}, { signal: release.signal }));
  await expect.poll(() => small.api.admin.getRollout({}).catch(({ code }) => code)).toBe(Code.ResourceExhausted);
  const calls = callers.map(({ client }) => client.timeline.getHomeTimeline({ userId: 'ann' }));
  await expect.poll(() => callers.every(({ proxy }) => proxy.arrivals.length > 1)).toBe(true);
  release.abort();
  await holding;
  expect((await Promise.all(calls)).map((page) => page.items.length)).toEqual([1, 1]);
});

test.each([
  [{ url: 'http://a.example' }, /either apiKey/],
  [{ url: 'http://a.example', apiKey: 'k', token: 't' }, /either apiKey/],
  [{ url: 'a.example:8080', apiKey: 'k' }, /url must be/],
  [{ url: 'http://user:password@a.example', apiKey: 'k' }, /url must be/],
  [{ url: 'http://a.example', apiKey: 'k', retry: { attempts: 0 } }, /attempts must be/],
])('the options %j are refused', (options, message) => {
  expect(() => createFeedmesh(options)).toThrow(message);
});
