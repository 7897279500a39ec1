// Test projects: cluster
import { finished } from 'node:stream/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { freePort, launchFeedmesh } from '../../../scripts/launch.ts';
import { gatewayAt, inSeconds, JWT_SECRET, outcomeOf, tokenOf, useGateway } from '../../gateway/testing/http.ts';
import { createStorage, freshIds } from '../testing/deployment.ts';

const HOME = '/v1/timeline/home/stream';
const NOTIFICATIONS = '/v1/notifications/stream';

describe('embedded', () => {
  const gateway = useGateway(() => ({
    FEEDMESH_MAX_USER_STREAMS: '2',
    FEEDMESH_SLOW_READER_MS: '1000',
    FEEDMESH_MAX_TEXT_BYTES: '500000',
  }));
  const { call, watch } = gateway;

  test('posts arrive as events, and Last-Event-ID resumes, whatever token the URL has', async () => {
    const { reader, author } = freshIds();
    const text = 'é\n\nevent: error\r\ndata: {}\n\n';
    await gateway.api.follow(reader, author);
    const url = `${HOME}?access_token=${await tokenOf(reader)}`;
    const first = await watch(url);
    expect(first.headers).toMatchObject({ 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
    const seen = await gateway.api.post(author, { text, custom: { resumeToken: 'not this' } });
    await expect.poll(first.postIds).toEqual([seen]);
    first.close();
    const last = first.events.at(-1);
    expect(last).toEqual({ id: last.data.resumeToken, data: expect.any(Object) });
    expect(first.events.flatMap(({ data }) => data.items ?? [])[0].post.text).toBe(text);

    const missed = await gateway.api.post(author);
    const second = await watch(`${url}&resume_token=${first.events[0].id}`, { headers: { 'last-event-id': last.id } });
    await expect.poll(second.postIds).toEqual([missed]);
  });

  test('notifications arrive too, and resume', async () => {
    const { author, fan } = freshIds();
    const kindsIn = ({ events }) => events.flatMap(({ data }) => data.notifications ?? []).map(({ kind }) => kind);
    const first = await watch(NOTIFICATIONS, { as: author });
    await gateway.api.interaction.like({ userId: fan, postId: await gateway.api.post(author) });
    await expect.poll(() => kindsIn(first)).toEqual(['NOTIFICATION_KIND_LIKE']);
    first.close();
    await gateway.api.follow(fan, author);
    await gateway.api.settle();
    const second = await watch(NOTIFICATIONS, { as: author, headers: { 'last-event-id': first.events.at(-1).id } });
    await expect.poll(() => kindsIn(second)).toContain('NOTIFICATION_KIND_FOLLOW');
  });

  test.each([HOME, NOTIFICATIONS])("%s answers another user's event id with a problem", async (path) => {
    const { owner, other } = freshIds();
    const { events } = await watch(path, { as: owner });
    await expect.poll(() => events.length).toBe(1);
    const response = await call(`GET ${path}`, { as: other, headers: { 'last-event-id': events[0].id } });
    expect(outcomeOf(response)).toMatch(/^400 INVALID_PAGE_TOKEN/);
  });

  test('an idle stream ends with an error event when its token expires, and a token for years lasts', async () => {
    const { user } = freshIds();
    const lasting = await watch(HOME, { token: await tokenOf(user, { exp: inSeconds(10 ** 8) }) });
    const brief = await watch(HOME, { token: await tokenOf(user, { exp: inSeconds(4) }) });
    await brief.ended;
    expect(brief.events.at(-1)).toEqual({
      event: 'error',
      data: expect.objectContaining({ status: 401, reason: 'ERROR_REASON_INVALID_TOKEN' }),
    });
    const id = await gateway.api.post(user);
    await expect.poll(lasting.postIds).toEqual([id]);
  });

  test('a user has only so many streams, and closing one frees its place', async () => {
    const { user, other } = freshIds();
    const [first] = [await watch(HOME, { as: user }), await watch(NOTIFICATIONS, { as: user })];
    const refused = await call(`GET ${HOME}`, { as: user });
    expect([outcomeOf(refused), refused.headers['retry-after']]).toEqual(['429 RATE_LIMITED', '10']);
    expect((await call(`GET ${HOME}`, { as: other })).status).toBe(200);
    first.close();
    await expect.poll(async () => (await call(`GET ${HOME}`, { as: user })).status).toBe(200);
  });

  test('a reader who takes nothing is cut off', async () => {
    const { user } = freshIds();
    await watch(NOTIFICATIONS, { as: user });
    const stalled = await gateway.open(`GET ${HOME}`, { as: user });
    // Six bytes of JSON each, to fill the sockets' buffers.
    for (let count = 0; count < 5; count++) await gateway.api.post(user, { text: '\u0001'.repeat(500_000) });
    await expect.poll(async () => (await call(`GET ${HOME}`, { as: user })).status).toBe(200);
    await expect(finished(stalled.resume())).rejects.toThrow('aborted');
  });
});

describe('two gateway processes in front of one with the other roles', () => {
  let storage: Awaited<ReturnType<typeof createStorage>>;
  let processes = [];
  const [first, second] = [1, 2].map((place) => gatewayAt(() => processes[place].httpPort));
  beforeAll(async () => {
    storage = await createStorage('cluster', { FEEDMESH_JWT_SECRET: JWT_SECRET, FEEDMESH_LIKES_PER_MINUTE: '3' });
    const port = await freePort();
    const peers = ['publish', 'graph', 'interaction', 'timeline', 'notification'];
    const urls = Object.fromEntries(
      peers.map((peer) => [`FEEDMESH_${peer.toUpperCase()}_URL`, `http://127.0.0.1:${port}`]),
    );
    const launch = (roles, env) => launchFeedmesh({ env: { ...storage.env, ...env }, args: ['--roles', roles] });
    processes = await Promise.all([
      launch(`${peers},fanout`, { FEEDMESH_GRPC_PORT: String(port) }),
      launch('gateway', urls),
      // The first address is dead, which a stream must get past as a call does.
      launch('gateway', {
        ...urls,
        FEEDMESH_TIMELINE_URL: `http://127.0.0.1:${await freePort()},http://127.0.0.1:${port}`,
      }),
    ]);
  });
  afterAll(async () => {
    await Promise.all(processes.map((process) => process.kill()));
    await storage?.remove();
  });

  test('what is done at one is read, streamed and counted at the other', async () => {
    await first.call('PUT /v1/following/bob', { as: 'ann' });
    const home = await second.watch(HOME, { as: 'ann' });
    const notifications = await first.watch(NOTIFICATIONS, { as: 'bob' });
    const { post } = (await first.call('POST /v1/posts', { as: 'bob', body: { text: 'é' } })).body;
    expect((await second.call('GET /v1/timeline/home', { as: 'ann' })).body.items).toMatchObject([{ post }]);
    await expect.poll(home.postIds).toEqual([post.id]);

    const outcomes = [];
    for (const { call } of [first, second, first, second, first])
      outcomes.push(outcomeOf(await call(`PUT /v1/posts/${post.id}/like`, { as: 'ann' })));
    expect(outcomes).toEqual(['200', '200', '200', '429 RATE_LIMITED', '429 RATE_LIMITED']);
    await expect.poll(() => JSON.stringify(notifications.events)).toContain('NOTIFICATION_KIND_LIKE');
  });

  test("a service's errors pass, a service without an address has no routes, and a service has no gateway", async () => {
    expect(outcomeOf(await first.call('GET /v1/posts/none', { as: 'ann' }))).toBe('404 POST_NOT_FOUND post_id');
    expect((await first.call('GET /v1/users/bob/counts', { as: 'ann' })).status).toBe(200);
    expect(outcomeOf(await first.call('GET /v1/timeline/hot', { as: 'ann' }))).toBe('404 NO_SUCH_ROUTE');
    expect((await gatewayAt(() => processes[0].httpPort).call('GET /v1/bookmarks', { as: 'ann' })).status).toBe(404);
  });

  test('when a gateway or the services go, streams are told to come back, and no token is logged', async () => {
    const token = await tokenOf('ann');
    const streams = await Promise.all([first, second].map(({ watch }) => watch(`${HOME}?access_token=${token}`)));
    await processes[1].stop();
    await processes[0].kill();
    for (const { ended, events } of streams) {
      await ended;
      expect(events.at(-1)).toMatchObject({ event: 'error', data: { status: 503 } });
    }
    expect(outcomeOf(await second.call(`GET ${HOME}?access_token=${token}`))).toBe('503 BACKEND_UNAVAILABLE');
    for (const { output } of processes) expect(output()).not.toContain(token.split('.')[2]);
  });
});
