// Test projects: embedded
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { GATEWAY_ROUTES } from '../../gateway/route-table.ts';
import { outcomeOf, pathOf, useGateway } from '../../gateway/testing/http.ts';
import { resolve, schemaFaults } from '../../gateway/testing/schema-faults.ts';

const VERBS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];

const operationsIn = (document) =>
  Object.entries(document.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([verb, operation]) => ({ ...operation, path, verb: verb.toUpperCase() })),
  );

describe.each([
  ['with every route on', []],
  ['with some turned off', ['createPost', 'unlike', 'getAccount', 'watchNotifications']],
])('%s', (_, off) => {
  const gateway = useGateway(() => ({ FEEDMESH_ROUTES_OFF: off.join(',') }));
  const { call } = gateway;
  const readDocument = async () => (await call('GET /v1/openapi.json')).body;

  test('what is documented is served, and nothing else is', async () => {
    const operations = operationsIn(await readDocument());
    const on = GATEWAY_ROUTES.map(({ name }) => name).filter((name) => !off.includes(name));
    expect(operations.map(({ operationId }) => operationId).sort()).toEqual(on.sort());
    const served = new Set();
    for (const route of GATEWAY_ROUTES) {
      for (const verb of VERBS)
        if (outcomeOf(await call(`${verb} ${pathOf(route)}`)) !== '404 NO_SUCH_ROUTE') served.add(verb + route.path);
    }
    expect(served).toEqual(new Set(operations.map(({ verb, path }) => verb + path)));
  });

  test('a call made from the document, with every field that it lists, succeeds and is answered as it says', async () => {
    const { api } = gateway;
    const document = await readDocument();
    const media = [{ uri: 'a', type: 'b', width: 1, height: 2, duration: '1.5s', thumbnailUri: 'c', alt: 'd' }];
    const custom = { any: [1, null] };
    for (const userId of ['ann', 'bob']) await api.graph.updateProfile({ userId, name: 'name', custom });
    const postId = await api.post('ann', { kind: 'kind', custom, media: [{ uri: 'a', duration: { seconds: 1n } }] });
    const quote = await api.post('bob', { kind: 'kind', quotedPostId: postId, mentionedUserIds: ['ann'] });
    const { comment } = await api.interaction.createComment({ userId: 'bob', postId, text: 'text' });
    await api.publish.repost({ userId: 'ann', postId: quote });
    await api.graph.updateAccount({ userId: 'ann', isPrivate: true });
    await api.follow('cat', 'ann');
    await api.settle();

    const ids = { posts: postId, comments: comment.id, lists: 'list' };
    const values = {
      ...{ pageSize: 5, pageToken: '', resumeToken: '', idsOnly: false, disableFallback: true, markSeen: true },
      ...{ excludeReposts: false, mediaOnly: false, kinds: ['kind'], startTime: null, time: null, profile: 'default' },
      ...{ period: 'BOARD_PERIOD_LIVE', kind: 'kind', text: 'text', media, visibility: 'VISIBILITY_PUBLIC' },
      ...{ requestId: 'request', quotedPostId: quote, mentionedUserIds: ['bob'], postIds: [postId, quote] },
      ...{ completed: true, parentId: comment.id, excludeReplies: false, userIds: ['bob'], targetIds: ['bob'] },
      ...{
        allowPartial: true,
        outgoing: false,
        isPrivate: true,
        name: 'name',
        avatarUri: 'a',
        updateMask: '',
        notificationIds: [],
        all: true,
      },
    };
    const sampleOf = (name) => values[name.replace(/.*\./, '').replace(/_(.)/g, (_, letter) => letter.toUpperCase())];
    // Things are made before they are read, and removed from the inside out.
    const turnOf = ({ verb, path }) => ({ GET: 1, DELETE: 100 - path.length })[verb] ?? 0;
    for (const operation of operationsIn(document).sort((a, b) => turnOf(a) - turnOf(b))) {
      const { verb, parameters, requestBody, responses, operationId } = operation;
      const user = { 'follow-requests': 'cat', blocks: 'dan', mutes: 'dan' }[operation.path.split('/')[2]] ?? 'bob';
      const path = operation.path
        .replace(/(\w+)\/\{id\}/, (_, kind) => `${kind}/${ids[kind]}`)
        .replace('{user_id}', user);
      const inQuery = parameters.filter((parameter) => parameter.in === 'query');
      const query = inQuery.flatMap(({ name }) => [sampleOf(name)].flat().map((value) => [name, value]));
      const target = `${path}?${new URLSearchParams(query.filter(([, value]) => value !== null))}`;
      const schema = requestBody?.content['application/json'].schema;
      const body = schema && Object.fromEntries(Object.keys(schema.properties).map((name) => [name, sampleOf(name)]));
      const check = (node, value) => expect(schemaFaults(document, node, value), operationId).toEqual([]);
      if (schema) check(schema, body);

      const problem = await call(`${verb} ${target}`, { body });
      check(resolve(document, responses.default).content[problem.headers['content-type']].schema, problem.body);
      const response = await call(`${verb} ${target}`, { as: 'ann', body });
      expect([operationId, outcomeOf(response)]).toEqual([operationId, '200']);
      const described = responses[200].content[response.headers['content-type']].schema;
      if (response.body) check(described, response.body);
      else {
        const { events } = await gateway.watch(target, { as: 'ann' });
        await expect.poll(() => events.length).toBeGreaterThan(0);
        check(described['x-event-data'], events[0].data);
      }
    }
  });
});

test('docs/gateway.md has every route', () => {
  const manual = readFileSync(new URL('../../../docs/gateway.md', import.meta.url), 'utf8');
  const listed = [...manual.matchAll(/^\| `(\/v1\/\S+)` \|(.*)/gm)].flatMap(([, path, cell]) =>
    [...cell.matchAll(/([A-Z]+) `(\w+)`(\\\*)?/g)].map(([, verb, name, mark]) => [verb, path, name, Boolean(mark)]),
  );
  expect(listed.sort()).toEqual(GATEWAY_ROUTES.map(({ verb, path, name, adds }) => [verb, path, name, !!adds]).sort());
});
