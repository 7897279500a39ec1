// Test projects: cluster
import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { dropNamespace } from '../../scripts/drop-namespace.ts';
import { migrateCassandra, openKeyspace } from './cassandra-schema.ts';

const options = {
  contactPoints: inject('stack').FEEDMESH_CASSANDRA,
  dataCenter: 'datacenter1',
  keyspace: `test_${randomBytes(6).toString('hex')}`,
  replication: 1,
};
const range = (length) => Array.from({ length }, (_, index) => index);

let db: Awaited<ReturnType<typeof openKeyspace>>;
beforeAll(async () => {
  await migrateCassandra(options, []);
  db = await openKeyspace(options, []);
  await db.run('CREATE TABLE notes (owner text, line int, body blob, PRIMARY KEY (owner, line))');
});
afterAll(async () => {
  await db.close();
  await dropNamespace(inject('stack'), options.keyspace);
});

const write = (owner, line, body) =>
  db.write('INSERT INTO notes (owner, line, body) VALUES (?, ?, ?)', [owner, line, body]);
const lookUp = (...owners) => db.lookUp('SELECT owner, line, body FROM notes WHERE owner IN ?', owners);

test("concurrent writes that together pass Cassandra's limit for a batch are all stored", async () => {
  const bodies = range(200).map((index) => randomBytes(index % 20 === 0 ? 30_000 : 1000));
  await Promise.all(bodies.map((body, index) => write(`large ${index}`, 0, body)));
  const found = await lookUp(...range(200).map((index) => `large ${index}`));
  expect(found.filter(([row], index) => !row?.body.equals(bodies[index]))).toEqual([]);
});

test('concurrent look-ups get their own rows once each, however they overlap', async () => {
  const owners = ['é', 'e', '東京', ...range(60).map(String)];
  await Promise.all(owners.flatMap((owner) => [1, 2].map((line) => write(owner, line, Buffer.from(owner)))));
  const asked = [owners, ['nobody', '東京', '東京'], owners.toReversed()];
  const found = await Promise.all(asked.map((some) => lookUp(...some)));
  expect(found.map((lists) => lists.map((rows) => rows.map(({ body }) => String(body))))).toEqual(
    asked.map((some) => some.map((owner) => (owner === 'nobody' ? [] : [owner, owner]))),
  );
});

test('a write that Cassandra rejects fails no write that shared its request', async () => {
  const results = await Promise.allSettled(['before', '', 'after'].map((owner) => write(owner, 0, Buffer.of(1))));
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect((await lookUp('before', 'after')).map((rows) => rows.length)).toEqual([1, 1]);
});
