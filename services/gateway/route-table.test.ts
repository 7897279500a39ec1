import { expect, test } from 'vitest';
import { GATEWAY_ROUTES, pathFieldsOf } from './route-table.ts';

const namesOf = (routes) => routes.map(({ name }) => name).sort();

test("every call of the end users' services has one route, and of the others only the hot board has", () => {
  const services = [...new Set(GATEWAY_ROUTES.map(({ method }) => method.parent))];
  expect(namesOf(services)).toEqual(
    ['Graph', 'Interaction', 'Notification', 'Publish', 'Ranking', 'Timeline'].map((name) => `${name}Service`),
  );
  const calls = services.flatMap(({ methods }) => methods.map(({ localName }) => localName));
  expect(namesOf(GATEWAY_ROUTES)).toEqual(calls.filter((name) => name !== 'rank').sort());
  expect(new Set(GATEWAY_ROUTES.map(({ verb, path }) => verb + path)).size).toBe(GATEWAY_ROUTES.length);
});

test('the actor is the viewer if the call has one, and otherwise the user or author whom the call trusts', () => {
  for (const route of GATEWAY_ROUTES) {
    const trusted = ['viewerId', 'userId', 'authorId'].find((name) => name in route.method.input.field);
    expect(route.actor ?? route.about, route.name).toBe(trusted);
    expect(route.accepts, route.name).not.toContain(route.actor);
    for (const [, field] of pathFieldsOf(route)) expect(route.accepts, route.name).toContain(field.localName);
  }
  expect(namesOf(GATEWAY_ROUTES.filter(({ actor }) => !actor))).toEqual(['getAccount', 'getFollowCounts']);
});

test("these fields, and the actor's, are for backends only", () => {
  const closed = GATEWAY_ROUTES.flatMap(({ name, method, actor, accepts }) =>
    method.input.fields
      .filter(({ localName }) => localName !== actor && !accepts.includes(localName))
      .map((field) => `${name} ${field.name}`),
  );
  expect(closed).toEqual([
    'getRankedFeed include_scores',
    'getHotBoard include_scores',
    'createPost post_id',
    'createPost custom',
    'createPost in_review',
    'updatePost custom',
    'updateProfile custom',
  ]);
});
