// Test projects: embedded
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { decodeJwt } from 'jose';
import { beforeEach, describe, expect, test } from 'vitest';
import { runFeedmesh } from '../../../scripts/launch.ts';
import { GATEWAY_ROUTES } from '../../gateway/route-table.ts';
import { gatewayAt, outcomeOf, pathOf, useAppServer, useGateway } from '../../gateway/testing/http.ts';
import { readSettings } from '../../platform/config.ts';
import { createLogger } from '../../platform/logger.ts';
import { gatewaySettings } from '../gateway-settings.ts';
import { startServer } from '../server.ts';
import { idsOf } from '../testing/api.ts';
import { createStorageForTest, freshIds } from '../testing/deployment.ts';

describe('by default', () => {
  const gateway = useGateway();
  const { call } = gateway;

  test('a user follows, posts, likes and deletes', async () => {
    const { reader, author } = freshIds();
    const text = 'é 😀 "\\ \n\u0000 <b>';
    const home = async () => (await call('GET /v1/timeline/home?disable_fallback=true', { as: reader })).body.items;
    await call(`PUT /v1/following/${author}`, { as: reader });
    const created = await call('POST /v1/posts', { as: author, body: { text } });
    expect(created).toMatchObject({
      status: 200,
      headers: { 'content-type': 'application/json', 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' },
      body: { post: { authorId: author, text } },
    });
    const { post } = created.body;
    await call(`PUT /v1/posts/${post.id}/like`, { as: reader });
    expect(await home()).toMatchObject([{ post, viewer: { following: true, liked: true } }]);
    await call(`DELETE /v1/posts/${post.id}/like`, { as: reader });
    expect((await home())[0].viewer).toEqual({ following: true });
    expect((await call(`DELETE /v1/posts/${post.id}`, { as: reader })).body).toEqual({
      type: 'about:blank',
      title: 'Forbidden',
      status: 403,
      detail: 'only its author may delete a post',
      code: 'permission_denied',
      reason: 'ERROR_REASON_NOT_AUTHOR',
      field: 'author_id',
    });
    await call(`DELETE /v1/posts/${post.id}`, { as: author });
    expect(await home()).toBeUndefined();
  });

  test('a query has repeated and nested fields, in either spelling', async () => {
    const { user } = freshIds();
    const ids = [];
    for (const kind of ['a b', 'c=&+', 'other']) ids.unshift(await gateway.api.post(user, { kind }));
    const query = 'filter.kinds=a+b&filter.kinds=c=%26%2B&filter.excludeReposts=true&pageSize=1&ids_only=true';
    const first = (await call(`GET /v1/timeline/home?${query}`, { as: user })).body;
    const second = (await call(`GET /v1/timeline/home?${query}&page_token=${first.nextPageToken}`, { as: user })).body;
    expect([first, second].map(idsOf)).toEqual([[ids[1]], [ids[2]]]);
    expect(first.items[0].post.text).toBeUndefined();
  });

  test.each(['a/b', '.', '..', '../blocks', '%2F', 'a+b c?#', '😀\u0000', 'stream', '__proto__'])(
    'the id %j goes in a path',
    async (id) => {
      const { user } = freshIds();
      await gateway.api.post(id, { postId: id });
      const { body } = await call(`GET /v1/posts/${encodeURIComponent(id)}`, { as: user });
      expect(body.item.post).toMatchObject({ id, authorId: id });
    },
  );

  test.each([
    ['GET /v1/nothing', {}, '404 NO_SUCH_ROUTE'],
    ['PUT /v1/posts', {}, '404 NO_SUCH_ROUTE'],
    ['GET /v1/posts/', {}, '404 NO_SUCH_ROUTE'],
    ['GET /v1/posts/none', {}, '404 POST_NOT_FOUND post_id'],
    ['GET /v1/posts/%zz', {}, '400 INVALID_FIELD post_id'],
    ['GET /v1/posts/%ff', {}, '400 INVALID_FIELD post_id'],
    [`GET /v1/users/${'a'.repeat(129)}`, {}, '400 FIELD_TOO_LARGE user_id'],
    ['GET /v1/posts?post_ids=%ed%a0%80', {}, '400 INVALID_FIELD post_ids'],
    ['GET /v1/timeline/home?page_size=many', {}, '400 INVALID_FIELD page_size'],
    ['GET /v1/timeline/home?page_size=1&pageSize=2', {}, '400 INVALID_FIELD page_size'],
    ['GET /v1/timeline/home?page_size.x=1', {}, '400 INVALID_FIELD page_size'],
    ['GET /v1/timeline/home?ids_only=yes', {}, '400 INVALID_FIELD ids_only'],
    ['GET /v1/timeline/home?filter=a&filter.kinds=b', {}, '400 INVALID_FIELD filter'],
    ['GET /v1/timeline/home?filter.__proto__=a', {}, '400 INVALID_FIELD filter.__proto__'],
    ['POST /v1/posts?visibility=VISIBILITY_PRIVATE', {}, '400 INVALID_FIELD visibility'],
    ['POST /v1/posts', { body: { visibilty: 'VISIBILITY_PRIVATE' } }, '400 INVALID_FIELD visibilty'],
    ['POST /v1/posts', { body: { visibility: 'PRIVATE' } }, '400 INVALID_FIELD visibility'],
    ['POST /v1/posts', { body: { media: [{ url: 'a' }] } }, '400 INVALID_FIELD media.url'],
    ['POST /v1/posts', { body: { text: '\ud800' } }, '400 INVALID_FIELD text'],
    ['POST /v1/posts', { body: Buffer.from('{"text":"\xff"}', 'latin1') }, '400 INVALID_FIELD'],
    ['POST /v1/posts', { body: '{"text":' }, '400 INVALID_FIELD'],
    ['POST /v1/posts', { body: 'null' }, '400 INVALID_FIELD'],
    ['POST /v1/posts', { body: `{"media":${'['.repeat(100_000)}${']'.repeat(100_000)}}` }, '400 INVALID_FIELD media'],
    ['POST /v1/posts', { body: '{}', headers: { 'content-type': 'text/plain' } }, '415 INVALID_FIELD'],
    ['POST /v1/posts', { body: { text: 'a'.repeat(20_000) } }, '400 FIELD_TOO_LARGE text'],
    ['POST /v1/posts', { body: ' '.repeat(2 ** 20 + 1) }, '413 FIELD_TOO_LARGE'],
    ['POST /v1/posts', { headers: { 'content-length': 2 ** 30 } }, '413 FIELD_TOO_LARGE'],
    [
      'POST /v1/posts',
      { body: { requestId: 'a' }, headers: { 'idempotency-key': 'b' } },
      '400 INVALID_FIELD request_id',
    ],
  ])('bad input gets a problem that names the cause: %s (%#)', async (line, options, outcome) => {
    const response = await call(line, { as: freshIds().user, ...options });
    expect(outcomeOf(response)).toBe(outcome);
    expect(response.headers).toMatchObject({ 'content-type': 'application/problem+json', 'cache-control': 'no-store' });
  });

  test("one user's Idempotency-Key gives one post, or one comment", async () => {
    const { user, other } = freshIds();
    for (const path of ['posts', `posts/${await gateway.api.post(user)}/comments`]) {
      const create = async (as, key) => {
        const { body } = await call(`POST /v1/${path}`, {
          as,
          body: { text: 'a' },
          headers: { 'idempotency-key': key },
        });
        return (body.post ?? body.comment).id;
      };
      const ids = await Promise.all([create(user, 'a'), create(user, 'a'), create(user, 'b'), create(other, 'a')]);
      expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
    }
  });

  test("a user's 21st like in a minute is refused, and nothing else of theirs or of others", async () => {
    const { user, other } = freshIds();
    const [last, ...first] = await gateway.api.postMany(other, 21);
    for (const id of first) expect((await call(`PUT /v1/posts/${id}/like`, { as: user })).status).toBe(200);
    const refused = await call(`PUT /v1/posts/${last}/like`, { as: user });
    expect(outcomeOf(refused)).toBe('429 RATE_LIMITED');
    expect(Number(refused.headers['retry-after'])).toSatisfy((seconds) => seconds >= 1 && seconds <= 60);
    expect((await call(`GET /v1/posts/${last}`, { as: user })).body.item.viewer).toEqual({});
    expect((await call(`DELETE /v1/posts/${first[0]}/like`, { as: user })).status).toBe(200);
    expect((await call(`PUT /v1/posts/${last}/like`, { as: other })).status).toBe(200);
  });

  test('no web page may call it', async () => {
    const { headers } = await call('OPTIONS /v1/posts', { headers: { origin: 'https://app.example' } });
    expect(Object.keys(headers).filter((name) => name.startsWith('access-control'))).toEqual([]);
  });
});

describe('with a hook, origins and limits of its own', () => {
  const app = useAppServer();
  const { call } = useGateway(() => ({
    FEEDMESH_HOOK_URL: `${app.url}/hook`,
    FEEDMESH_HOOK_KEY: 'hook-key',
    FEEDMESH_HOOK_TIMEOUT_MS: '1500',
    FEEDMESH_CORS_ORIGINS: 'https://app.example, capacitor://localhost',
    FEEDMESH_LIKES_PER_MINUTE: '0',
    FEEDMESH_READS_PER_MINUTE: '2',
  }));
  const reply = (status, body?, headers?) => (response) => response.writeHead(status, headers).end(body);
  beforeEach(() => {
    app.requests.length = 0;
    app.answer = reply(204);
  });

  test("the hook gets the action and its own key, and never the user's token", async () => {
    expect((await call('POST /v1/posts', { as: 'ann', body: { text: 'é' } })).status).toBe(200);
    const [{ url, headers, body }] = app.requests;
    expect([url, headers.authorization]).toEqual(['/hook', 'Bearer hook-key']);
    expect(JSON.parse(body)).toEqual({ user: 'ann', route: 'createPost', request: { authorId: 'ann', text: 'é' } });
  });

  const DOWN = ['503 BACKEND_UNAVAILABLE', "the app's hook is unavailable"];
  test.each([
    ['refuses', reply(403, '{"message":"No spam."}'), '403 REFUSED_BY_APP', 'No spam.'],
    ['refuses with a page', reply(403, '<p>trace</p>'), '403 REFUSED_BY_APP', 'the app does not allow this'],
    ['fails', reply(500, '{"message":"trace"}'), ...DOWN],
    ['redirects', reply(307, '', { location: '/elsewhere' }), ...DOWN],
    ['says too much', reply(200, 'a'.repeat(5000)), ...DOWN],
    ['never ends its answer', (response) => response.write('a'), ...DOWN],
  ])('nothing is added if the hook %s', async (_, answer, outcome, detail) => {
    const { user } = freshIds();
    app.answer = answer;
    const response = await call('POST /v1/posts', { as: user, body: { text: 'a' } });
    expect([outcomeOf(response), response.body.detail, app.requests.length]).toEqual([outcome, detail, 1]);
    expect((await call(`GET /v1/users/${user}/posts`, { as: user })).body.items).toBeUndefined();
  });

  test('reading, removing and protecting oneself do not depend on the hook, and every other write does', async () => {
    app.answer = reply(403);
    const unasked = [];
    for (const route of GATEWAY_ROUTES) {
      const outcome = outcomeOf(await call(`${route.verb} ${pathOf(route)}`, { as: freshIds().user }));
      if (route.verb === 'GET' || route.verb === 'DELETE') expect(outcome).not.toMatch(/REFUSED_BY_APP/);
      else if (outcome !== '403 REFUSED_BY_APP') unasked.push(route.name);
    }
    expect(unasked).toEqual(['updateAccount', 'block', 'mute', 'markSeen', 'markRead']);
  });

  test('a limit can be lowered, or turned off', async () => {
    const { user } = freshIds();
    const repeat = async (times, line) =>
      (await Promise.all(Array.from({ length: times }, () => call(line, { as: user })))).map(({ status }) => status);
    expect((await repeat(3, 'GET /v1/bookmarks')).sort()).toEqual([200, 200, 429]);
    expect(await repeat(21, 'PUT /v1/posts/none/like')).not.toContain(429);
  });

  test('a listed origin passes its preflight and can read errors, and no other can', async () => {
    const origin = 'capacitor://localhost';
    const asked = { origin, 'access-control-request-headers': 'authorization,idempotency-key' };
    expect(await call('OPTIONS /v1/posts', { headers: asked })).toMatchObject({
      status: 204,
      headers: {
        'access-control-allow-origin': origin,
        'access-control-allow-headers': 'authorization,idempotency-key',
        'access-control-allow-methods': expect.stringContaining('PATCH'),
      },
    });
    expect(await call('GET /v1/bookmarks', { headers: { origin } })).toMatchObject({
      status: 401,
      headers: {
        'access-control-allow-origin': origin,
        'access-control-expose-headers': 'Retry-After',
        vary: 'Origin',
      },
    });
    for (const other of ['https://app.example.test', 'http://app.example', 'null']) {
      const { headers } = await call('OPTIONS /v1/posts', { headers: { origin: other } });
      expect([headers['access-control-allow-origin'], headers.vary]).toEqual([undefined, 'Origin']);
    }
  });
});

describe('setting it up', () => {
  async function createEmbedded(env = {}) {
    const storage = await createStorageForTest('embedded', {
      FEEDMESH_GRPC_PORT: '0',
      FEEDMESH_HTTP_PORT: '0',
      ...env,
    });
    return { ...storage, start: () => startServer(storage.settings, createLogger('silent')) };
  }

  test('an embedded server makes and keeps a secret, and `feedmesh token` signs with it', async () => {
    const { env, start } = await createEmbedded({ FEEDMESH_JWT_AUDIENCE: 'feed' });
    expect(await runFeedmesh(['token', 'ann'], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('FEEDMESH_JWT_SECRET'),
    });
    await (await start()).stop();
    expect(statSync(join(env.FEEDMESH_DATA_DIR, 'jwt-secret')).mode & 0o777).toBe(0o600);
    const token = (await runFeedmesh(['token', 'ann', '--expires', '2d'], env)).stdout.trim();
    const { exp, iat } = decodeJwt(token);
    expect(Math.round((exp - iat) / 3600)).toBe(48);

    const server = await start();
    const created = gatewayAt(() => server.httpPort).call('POST /v1/posts', { token });
    expect((await created.finally(server.stop)).body.post.authorId).toBe('ann');
    const { code, stderr } = await runFeedmesh(['token', 'ann', '--expires', 'soon'], env);
    expect([code, stderr]).toEqual([1, expect.stringContaining('--expires must be')]);
  });

  test('turning off a route that does not exist stops start-up', async () => {
    const { start } = await createEmbedded({ FEEDMESH_ROUTES_OFF: 'like,createPots' });
    await expect(start()).rejects.toThrow(/FEEDMESH_ROUTES_OFF names createPots/);
  });

  test.each([
    ['FEEDMESH_JWT_SECRET', 'a'.repeat(31)],
    ['FEEDMESH_HOOK_URL', 'https://user:password@app.example/hook'],
    ['FEEDMESH_JWKS_URL', 'app.example/jwks'],
    ['FEEDMESH_CORS_ORIGINS', 'https://app.example/'],
  ])('%s cannot be %s', (name, value) => {
    expect(() => readSettings(gatewaySettings, { [name]: value })).toThrow(name);
  });
});

describe('a user who asks for too much', () => {
  const gateway = useGateway(() => ({ FEEDMESH_SLOW_READER_MS: '500', FEEDMESH_MAX_TEXT_BYTES: '524288' }));

  test('has a long list refused before it is decoded', async () => {
    const body = { media: Array(100_000).fill({}) };
    const refusal = await gateway.call('POST /v1/posts', { as: 'ann', body });
    expect([outcomeOf(refusal), refusal.body.detail]).toEqual([
      '400 FIELD_TOO_LARGE media',
      expect.stringContaining('1000'),
    ]);
  });

  test('loses an answer that they do not take', async () => {
    const { user } = freshIds();
    for (let turn = 0; turn < 10; turn++) await gateway.api.post(user, { text: '\x01'.repeat(500_000) });
    const response = await gateway.open('GET /v1/timeline/home', { as: user });
    // Only a write shows a reader who is not reading that the other end has gone.
    const { socket } = response.on('error', () => {});
    await expect.poll(() => socket.destroyed || void socket.write('\r\n')).toBe(true);
    expect(response.complete).toBe(false);
  });
});
