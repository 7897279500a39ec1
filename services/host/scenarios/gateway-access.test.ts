// Test projects: embedded
import { exportJWK, exportSPKI, generateKeyPair, UnsecuredJWT } from 'jose';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { GATEWAY_ROUTES, hasBody, isStream, pathFieldsOf } from '../../gateway/route-table.ts';
import { inSeconds, outcomeOf, pathOf, tokenOf, useAppServer, useGateway } from '../../gateway/testing/http.ts';
import { API_KEY, freshIds } from '../testing/deployment.ts';
import { refusalOf } from '../testing/refusal.ts';
import { createServiceClient } from '../testing/transports.ts';

const AUDIENCE = 'feed';
const createToken = (sub, claims = {}, ...signing) => tokenOf(sub, { aud: AUDIENCE, ...claims }, ...signing);
const [published, unpublished] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
const jwks = JSON.stringify({ keys: [await exportJWK(published.publicKey)] });
const provider = useAppServer((response) => response.end(jwks));
const gateway = useGateway(
  () => ({ FEEDMESH_JWKS_URL: provider.url, FEEDMESH_JWT_AUDIENCE: AUDIENCE, FEEDMESH_POSTS_PER_MINUTE: '0' }),
  'node',
);
const { call } = gateway;
afterEach(() => vi.restoreAllMocks());

const [annsHead, , annsSignature] = (await createToken('ann')).split('.');
const BAD_TOKENS = {
  missing: undefined,
  expired: await createToken('ann', { exp: inSeconds(-1) }),
  unsigned: new UnsecuredJWT({ sub: 'ann', aud: AUDIENCE, exp: inSeconds(3600) }).encode(),
  'signed with another secret': await createToken('ann', {}, Buffer.alloc(32, 'x')),
  'signed with another key': await createToken('ann', {}, unpublished.privateKey, { alg: 'ES256' }),
  'with the public key as its secret': await createToken('ann', {}, Buffer.from(await exportSPKI(published.publicKey))),
  "with another token's signature": [annsHead, (await createToken('bob')).split('.')[1], annsSignature].join('.'),
  'for another app': await createToken('ann', { aud: 'other' }, published.privateKey, { alg: 'ES256' }),
  'the API key': API_KEY,
};
const ANNS_TOKENS = [await createToken('ann'), await createToken('ann', {}, published.privateKey, { alg: 'ES256' })];

describe.each(GATEWAY_ROUTES.map((route) => [`${route.verb} ${route.path}`, route]))('%s', (_, route) => {
  const line = `${route.verb} ${pathOf(route, { userId: route.about ? 'ann' : 'some-id' })}`;
  const spyOnService = () =>
    vi.spyOn(
      gateway.server.routes.find(({ method }) => method === route.method),
      isStream(route) ? 'watch' : 'handle',
    );

  test('refuses every bad token before the service hears of it', async () => {
    const service = spyOnService();
    for (const [name, token] of Object.entries(BAD_TOKENS)) {
      const response = await call(line, { token });
      expect([name, outcomeOf(response)]).toEqual([name, '401 INVALID_TOKEN']);
      expect(response.headers['www-authenticate']).toBe('Bearer');
      if (isStream(route)) expect((await call(`${line}?access_token=${token ?? ''}`)).status).toBe(401);
    }
    if (!isStream(route)) expect((await call(`${line}?access_token=${ANNS_TOKENS[0]}`)).status).toBe(401);
    expect(service).not.toHaveBeenCalled();
  });

  test("acts as the token's user, and takes no field but those of the table", async () => {
    const service = spyOnService();
    const inPath = pathFieldsOf(route).map(([, field]) => field);
    const closed = route.method.input.fields.filter((f) => !route.accepts.includes(f.localName) || inPath.includes(f));
    for (const name of new Set(closed.flatMap((field) => [field.name, field.jsonName]))) {
      const inQuery = await call(`${line}?${name}=bob`, { token: ANNS_TOKENS[0] });
      const inBody = await call(line, { token: ANNS_TOKENS[0], body: { [name]: 'bob' } });
      expect([inQuery, inBody].map(outcomeOf)).toEqual(Array(2).fill(`400 INVALID_FIELD ${name}`));
      expect((hasBody(route) ? inBody : inQuery).body.detail).toContain('cannot be given by an end user');
    }
    expect(service).not.toHaveBeenCalled();

    for (const token of ANNS_TOKENS) await call(line, { token });
    expect(service.mock.calls.map(([request]) => request[route.actor ?? route.about])).toEqual(['ann', 'ann']);
  });
});

test("an end user's token reaches no RPC, public, admin or internal, and no metrics", async () => {
  const [token] = ANNS_TOKENS;
  const methods = gateway.server.routes.map(({ method }) => method);
  expect(methods.map(({ parent }) => parent.name)).toEqual(
    expect.arrayContaining(['AdminService', 'GraphInternalService']),
  );
  for (const { parent, name, localName, methodKind } of methods) {
    const path = `/${parent.typeName}/${name}`;
    expect(outcomeOf(await call(`POST /v1/..${path}`, { token, body: {} }))).toBe('404 NO_SUCH_ROUTE');
    expect((await call(`POST ${path}`, { token, body: {} })).status, path).toBe(401);
    const answer = createServiceClient('gRPC', gateway.server, parent, token)[localName]({});
    const first = methodKind === 'unary' ? answer : answer[Symbol.asyncIterator]().next();
    expect((await refusalOf(first)).reason, path).toBe('INVALID_API_KEY');
  }
  expect((await call('GET /metrics', { token })).status).toBe(401);
});

test("no route shows a user's private data to another, or lets them change it", async () => {
  const { api } = gateway;
  const { owner, other, author, blocked, muted, member, asker, liker } = freshIds();
  const [bookmarked, open] = [await api.post(author), await api.post(owner)];
  const postId = await api.post(owner, { text: 'private text', visibility: Visibility.PRIVATE });
  const { comment } = await api.interaction.createComment({ userId: owner, postId, text: 'private comment' });
  await api.interaction.like({ userId: owner, postId });
  await api.interaction.like({ userId: liker, postId: open });
  await api.interaction.bookmark({ userId: owner, postId: bookmarked });
  await api.graph.block({ userId: owner, targetId: blocked });
  await api.graph.mute({ userId: owner, targetId: muted });
  await api.graph.setList({ userId: owner, listId: 'list', name: 'private name' });
  await api.graph.addListMember({ userId: owner, listId: 'list', memberId: member });
  await api.graph.updateAccount({ userId: owner, isPrivate: true });
  await api.follow(asker, owner);
  await api.settle();

  const secrets = ['private text', 'private comment', 'private name', bookmarked, blocked, muted, member, asker, liker];
  const ids = { userId: owner, authorId: owner, postId, commentId: comment.id, listId: 'list' };
  const queries = {
    batchGetPosts: `?post_ids=${postId}`,
    batchGetProfiles: `?user_ids=${owner}`,
    batchGetRelationships: `?target_ids=${owner}`,
    getHomeTimeline: '?disable_fallback=true',
  };
  const readAll = async (as) => {
    const bodies = [];
    // What is recommended is public, and may be the post that was bookmarked.
    const reads = GATEWAY_ROUTES.filter(({ verb, path }) => verb === 'GET' && !/ranked|hot|stream/.test(path));
    for (const route of reads) {
      const query = queries[route.name] ?? '';
      bodies.push((await call(`GET ${pathOf(route, ids)}${query}`, { as })).body);
    }
    return JSON.stringify(bodies, (key, value) => (/Token$/.test(key) ? undefined : value));
  };
  const [owners, others] = [await readAll(owner), await readAll(other)];
  expect(secrets.filter((secret) => !owners.includes(secret))).toEqual([]);
  expect(secrets.filter((secret) => others.includes(secret))).toEqual([]);
  for (const { path } of GATEWAY_ROUTES.filter(({ path }) => /ranked|hot/.test(path))) {
    const shown = JSON.stringify((await call(`GET ${path}`, { as: other })).body);
    expect(secrets.filter((secret) => secret !== bookmarked && shown.includes(secret))).toEqual([]);
  }

  const bodies = { updatePost: { text: 'defaced' }, createComment: { text: 'hello' }, markRead: { all: true } };
  for (const route of GATEWAY_ROUTES.filter(({ verb }) => verb !== 'GET')) {
    for (const targetId of [blocked, muted]) {
      const path = pathOf(route, { ...ids, targetId, followerId: asker, memberId: member });
      await call(`${route.verb} ${path}`, { as: other, body: bodies[route.name] });
    }
  }
  await call(`DELETE /v1/posts/${bookmarked}/bookmark`, { as: other });
  await api.settle();
  expect(await readAll(owner)).toBe(owners);
});

test("a stream carries nothing of another user's", async () => {
  const { api } = gateway;
  const { owner, other, liker, fan } = freshIds();
  await api.follow(other, owner);
  const paths = GATEWAY_ROUTES.map(({ path }) => path).filter((path) => path.endsWith('/stream'));
  const streams = await Promise.all(paths.map((path) => gateway.watch(path, { as: other })));
  await api.post(owner, { text: 'private text', visibility: Visibility.PRIVATE, mentionedUserIds: [other] });
  await api.interaction.like({ userId: liker, postId: await api.post(owner) });
  await api.settle();
  const last = await api.post(other);
  await api.interaction.like({ userId: fan, postId: last });
  for (const { events } of streams) {
    await expect.poll(() => JSON.stringify(events)).toContain(last);
    for (const secret of ['private text', liker]) expect(JSON.stringify(events)).not.toContain(secret);
  }
});

test("another user's page token opens nothing", async () => {
  const { owner, other } = freshIds();
  for (const postId of await gateway.api.postMany(owner, 2)) {
    await gateway.api.interaction.bookmark({ userId: owner, postId });
    await gateway.api.interaction.like({ userId: other, postId });
  }
  await gateway.api.settle();
  for (const path of ['/v1/timeline/home', '/v1/bookmarks', '/v1/notifications']) {
    const { nextPageToken } = (await call(`GET ${path}?page_size=1`, { as: owner })).body;
    const readAs = async (as) => outcomeOf(await call(`GET ${path}?page_token=${nextPageToken}`, { as }));
    expect([await readAs(owner), await readAs(other)]).toEqual(['200', '400 INVALID_PAGE_TOKEN page_token']);
  }
});

test('an account that is blocked either way, suspended or erased has no settings and no counts for others', async () => {
  const { viewer, blocker, blocked, suspended, erased, shy } = freshIds();
  const { graph, admin } = gateway.api;
  await graph.block({ userId: blocker, targetId: viewer });
  await graph.block({ userId: viewer, targetId: blocked });
  await admin.setAccountStatus({ userId: suspended, status: AccountStatus.SUSPENDED });
  await admin.eraseUser({ userId: erased });
  await graph.updateAccount({ userId: shy, isPrivate: true });
  for (const path of [blocker, blocked, suspended, erased].flatMap((id) => [id, `${id}/counts`]))
    expect(outcomeOf(await call(`GET /v1/users/${path}`, { as: viewer }))).toBe('404 ACCOUNT_NOT_FOUND user_id');
  expect((await call(`GET /v1/users/${shy}`, { as: viewer })).body.account.isPrivate).toBe(true);
  const own = await call(`GET /v1/users/${suspended}`, { as: suspended });
  expect(own.body.account.status).toBe('ACCOUNT_STATUS_SUSPENDED');
});

test("an end user's edits leave the app's custom data as it is", async () => {
  const { user } = freshIds();
  const custom = { verified: true };
  const postId = await gateway.api.post(user, { custom });
  await gateway.api.graph.updateProfile({ userId: user, custom });
  for (const [path, field] of [
    [`posts/${postId}`, 'text'],
    ['profile', 'name'],
  ]) {
    const edit = (updateMask) => call(`PATCH /v1/${path}`, { as: user, body: { [field]: 'new', updateMask } });
    for (const mask of ['custom', `${field},custom`, 'custom.verified'])
      expect(outcomeOf(await edit(mask))).toBe('400 INVALID_FIELD update_mask');
    for (const mask of [field, undefined])
      expect(Object.values((await edit(mask)).body)).toMatchObject([{ [field]: 'new', custom }]);
  }
});
