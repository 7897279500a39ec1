// Test projects: cluster

import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { MarkRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { MarkKind } from '../../graph/store/graph-store.ts';
import { targetOf } from '../../interaction/reaction-edges.ts';
import { firstKeyAt } from '../../model/key.ts';
import { newest } from '../../model/slice.ts';
import { DAY_MS, MINUTE_MS } from '../../model/time.ts';
import { MIN_SWEPT_ROWS } from '../../platform/cassandra-dead-rows.ts';
import { chunks } from '../../platform/collections.ts';
import { PENDING, REMOVED } from '../../platform/edges/edge-store.ts';
import { KEPT_MS } from '../../ranking/store/ranking-store.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { useKeyspace } from '../testing/cassandra.ts';
import { freshIds } from '../testing/deployment.ts';
import { itemsOf } from '../testing/steps.ts';
import { useWorld } from '../testing/world.ts';

const MAX_TOMBSTONES_PER_READ = 20_000;
/** Cassandra's `tombstone_failure_threshold`, plus 100. */
const FATAL_TOMBSTONE_COUNT = 100_100;

const world = useWorld('cluster');
const keyspace = useKeyspace(world);
const range = (length) => Array.from({ length }, (_, index) => index);

/** A positive offset lasts only until `task` first waits, or the journal's relay would skip the minutes in between. */
async function runWithClockOffset(offsetMs, task) {
  const { now } = Date;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + offsetMs);
  const result = task();
  if (offsetMs > 0) clock.mockRestore();
  await result.finally(() => clock.mockRestore());
}

/** Writes with the clock set back, so that the dead rows are old enough to be swept. */
const writeInThePast = (write, agoMs = 2 * MINUTE_MS) => runWithClockOffset(-agoMs, write);

async function runInChunks(items, task) {
  for (const chunk of chunks(items, 3000)) await Promise.all(chunk.map(task));
}

describe('a scanned partition', () => {
  const baseMs = Math.floor(Date.now() / DAY_MS) * DAY_MS - DAY_MS;
  const toEdge = (targetId, index) => ({
    sourceId: `source ${index}`,
    targetId,
    segment: 0,
    stamp: baseMs * 1000 + index,
  });
  const toKey = (index) => firstKeyAt(baseMs + index);
  const createEdgeCase = (table, getStore, method) => ({
    table,
    condition: 'target_id = ? AND segment = 0',
    add: (owner, index) => getStore().addIncoming([toEdge(owner, index)]),
    remove: (owner, index) => getStore()[method](toEdge(owner, index)),
    read: async (owner) =>
      (await getStore().incoming({ targetId: owner, segment: 0 }, undefined, 10)).map(
        ({ stamp }) => stamp - baseMs * 1000,
      ),
  });
  const toIndexes = ({ keys }) => keys.map((key) => Buffer.from(key, 'latin1').readUIntBE(0, 6) - baseMs);
  const cases = [
    createEdgeCase('followers', () => world.stores.graph.follows, 'removeIncoming'),
    createEdgeCase('post_reactions', () => world.stores.interactions.reactions, 'removeIndexRow'),
    {
      table: 'outboxes',
      condition: `user_id = ? AND bucket = ${Math.floor(baseMs / 2 ** 32)}`,
      add: (owner, index) => world.stores.posts.addToOutbox(owner, toKey(index)),
      remove: (owner, index) => world.stores.posts.erase(owner, toKey(index)),
      read: async (owner) => toIndexes(await world.stores.posts.readOutboxes([owner], newest(10))),
    },
  ];

  test.each(cases)('of $table loses its dead rows to a read, and keeps all others', async (each) => {
    const { owner } = freshIds();
    const [keptIndexes, backdatedIndex] = [[450, 200, 0], 300];
    const removedIndexes = range(500).filter((index) => ![...keptIndexes, backdatedIndex].includes(index));
    await writeInThePast(async () => {
      await runInChunks([...keptIndexes, ...removedIndexes], (index) => each.add(owner, index));
      await runInChunks(removedIndexes, (index) => each.remove(owner, index));
    });
    expect(await each.read(owner)).toEqual(keptIndexes);
    expect(await keyspace.countRows(each.table, each.condition, [owner])).toBeLessThan(10);
    expect(await keyspace.getMaxTombstonesPerRead(each.table)).toBeLessThan(removedIndexes.length);

    await each.add(owner, backdatedIndex);
    expect(await each.read(owner)).toEqual([450, 300, 200, 0]);
  });

  test('is listed and counted within the tombstone limit straight after more removals than that', async () => {
    const [{ add, remove, read }] = cases;
    const { owner } = freshIds();
    await add(owner, -1);
    await runInChunks(range(MAX_TOMBSTONES_PER_READ + 1000), (index) => remove(owner, index));
    expect(await read(owner)).toEqual([-1]);
    expect(await world.stores.graph.follows.countRows([{ targetId: owner, segment: 0 }])).toEqual([1]);
    expect(await keyspace.getMaxTombstonesPerRead('followers')).toBeLessThan(MAX_TOMBSTONES_PER_READ / 2);
  });

  test('loses the tombstones of rows with one stamp to a read, wherever their ids sort', async () => {
    const { follows } = world.stores.graph;
    const { owner } = freshIds();
    const segment = { targetId: owner, segment: PENDING };
    const edges = range(600).map((index) => ({ ...segment, stamp: 1, sourceId: `${'!m用'[index % 3]}${index}` }));
    await writeInThePast(() => runInChunks(edges, (edge) => follows.removeIncoming(edge)));
    expect(await follows.incoming(segment, undefined, 10)).toEqual([]);
    const query = `SELECT stamp FROM followers WHERE target_id = ? AND segment = ${PENDING}`;
    expect((await keyspace.traceRead(query, [owner])).tombstoneCount).toBeLessThan(5);
  });

  test('loses its dead rows when it is only counted', async () => {
    const [{ remove, condition }] = cases;
    const { owner } = freshIds();
    await writeInThePast(() => runInChunks(range(200), (index) => remove(owner, index)));
    expect(await world.stores.graph.follows.countRows([{ targetId: owner, segment: 0 }])).toEqual([0]);
    expect(await keyspace.countRows('followers', condition, [owner])).toBe(2);
  });
});

test('the versions of one follow or reaction leave at most a few tombstones, however many there were', async () => {
  const { userId, author } = freshIds();
  const postId = await world.api.post(author);
  for (const _ of range(15)) {
    await Promise.all([world.api.follow(userId, author), world.api.interaction.like({ userId, postId })]);
    await Promise.all([world.api.unfollow(userId, author), world.api.interaction.unlike({ userId, postId })]);
  }
  expect(await world.api.walk(userId)).toEqual([]);
  for (const table of ['following', 'own_reactions'])
    expect(await keyspace.getMaxTombstonesPerRead(table)).toBeLessThanOrEqual(5);
});

test("an erased user's comments leave no tombstone for an export to scan, and in time no index row", async () => {
  const { userId, author } = freshIds();
  const postId = await world.api.post(author);
  const { comment } = await world.api.interaction.createComment({ userId, postId, text: 'text' });
  await world.api.admin.eraseUser({ userId });
  await world.settle();
  const read = await keyspace.traceRead('SELECT stamp FROM own_reactions WHERE source_id = ?', [`c${comment.id}`]);
  expect(read).toEqual({ rows: [], tombstoneCount: 0 });
  await runWithClockOffset(3 * MINUTE_MS, () =>
    world.stores.interactions.reactions.eraseRemovedIndexRows(`C${userId}`),
  );
  expect(await keyspace.countRows('post_reactions', 'target_id = ? AND segment = 0', [`C${userId}`])).toBe(0);
});

test('the tombstones of erased followees are merged', async () => {
  const { follows } = world.stores.graph;
  const { userId } = freshIds();
  const [kept, last, ...erased] = range(60).map((index) => ({
    sourceId: userId,
    targetId: `${100 + index}`,
    segment: 0,
    stamp: 1,
  }));
  await writeInThePast(async () => {
    await follows.addOutgoing([kept, last, ...erased]);
    await Promise.all(erased.map(follows.erasePair));
  }, 3 * MINUTE_MS);
  await follows.erasePair(last);
  const { tombstoneCount, rows } = await keyspace.traceRead('SELECT target_id FROM following WHERE source_id = ?', [
    userId,
  ]);
  expect(rows).toEqual([{ target_id: kept.targetId }]);
  expect(tombstoneCount).toBeLessThanOrEqual(4);
});

describe('swept unfollows and unblocks', () => {
  const HISTORY_SIZE = 2 * MIN_SWEPT_ROWS;
  const removedAtMs = Date.now() - DAY_MS;

  async function createSweptHistory() {
    const { userId } = freshIds();
    const targetIds = range(HISTORY_SIZE).map((index) => `${userId} ${1000 + index}`);
    const stamp = removedAtMs * 1000;
    await writeInThePast(async () => {
      const { follows, marks } = world.stores.graph;
      await follows.addOutgoing(targetIds.map((targetId) => ({ sourceId: userId, targetId, stamp, segment: REMOVED })));
      await marks.put(targetIds.map((name) => create(MarkRecordSchema, { userId, kind: MarkKind.block, name, stamp })));
    });
    await world.api.walk(userId);
    expect(await keyspace.countRows('following', 'source_id = ?', [userId])).toBeLessThan(5);
    expect(await keyspace.countRows('marks', 'user_id = ?', [userId])).toBeLessThan(5);
    return { userId, targetIds };
  }
  const importFact = (kind, userId, targetId, timeMs, removed = false) =>
    world.api.admin.import({
      records: [{ fact: { case: kind, value: { userId, targetId } }, time: timestampFromMs(timeMs), removed }],
    });
  const listIds = async (list, userId) => (await list({ userId })).users.map((user) => user.userId);

  test('still overrule older imports, and give way to newer ones', async () => {
    const { userId, targetIds } = await createSweptHistory();
    const [older, followed, blocked] = targetIds.slice(10);
    for (const kind of ['follow', 'block']) await importFact(kind, userId, older, removedAtMs - 1000);
    await importFact('follow', older, userId, removedAtMs - 1000);
    await importFact('follow', userId, followed, removedAtMs + 1000);
    await importFact('block', userId, blocked, removedAtMs + 1000);
    expect(await listIds(world.api.graph.listFollowing, userId)).toEqual([followed]);
    expect(await listIds(world.api.graph.listFollowers, userId)).toEqual([]);
    expect(await listIds(world.api.graph.listBlocked, userId)).toEqual([blocked]);

    await importFact('block', userId, blocked, removedAtMs + 2000, true);
    await world.api.graph.block({ userId, targetId: older });
    expect(await listIds(world.api.graph.listBlocked, userId)).toEqual([older]);
  });

  test('are exported, and erased', async () => {
    const { userId, targetIds } = await createSweptHistory();
    const pages = await walkPages((pageToken) => world.api.admin.export({ userId, pageToken }));
    const exported = pages.flatMap(({ records }) =>
      records.map(({ fact, removed }) => `${fact.case} ${fact.value.targetId} ${removed}`),
    );
    expect(exported.sort()).toEqual(['block', 'follow'].flatMap((kind) => targetIds.map((id) => `${kind} ${id} true`)));

    await world.api.admin.eraseUser({ userId });
    await world.settle();
    expect(await itemsOf(world.stores.graph.scanArchivedRemovals(userId))).toEqual([]);
    expect(await keyspace.countRows('following', 'source_id = ?', [userId])).toBe(0);
  });
});

test('rows expire after their grace period in every table that is scanned past expired rows', async () => {
  const { userId, scope } = freshIds();
  const postId = await world.api.post(freshIds().author);
  await world.api.interaction.like({ userId, postId });
  await world.settle();
  await world.stores.rankings.addSeen(userId, [firstKeyAt(Date.now())]);
  await world.stores.switches.set(scope, 'name', 0);
  const queries = {
    journal: 'SELECT max(ttl(intent)) AS ttl FROM journal',
    switches: `SELECT ttl(value) AS ttl FROM switches WHERE scope = '${scope}'`,
    engagements: 'SELECT max(ttl(is_on)) AS ttl FROM engagements',
  };
  const getGraceSeconds = async (table) => {
    const query = 'SELECT gc_grace_seconds FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?';
    return (await keyspace.db.run(query, [world.storage.settings.namespace, table]))[0].gc_grace_seconds;
  };
  for (const [table, query] of Object.entries(queries))
    expect((await keyspace.db.run(query))[0].ttl, table).toBeGreaterThan(await getGraceSeconds(table));
  expect(KEPT_MS.seen / 1000).toBeGreaterThan(await getGraceSeconds('seen_posts'));
});

describe('a partition that Cassandra refuses to read', () => {
  async function addFatalTombstones(deleteQuery, partitionKey) {
    for (const stamps of chunks(range(FATAL_TOMBSTONE_COUNT), 2000))
      await keyspace.db.run(deleteQuery, [partitionKey, stamps]);
  }

  test("fails only its own user's home timeline", async () => {
    const { victim, author } = freshIds();
    const readers = range(10).map(() => freshIds().reader);
    await Promise.all(readers.map((reader) => world.api.follow(reader, author)));
    const postId = await world.api.post(author);
    await addFatalTombstones(
      "DELETE FROM following WHERE source_id = ? AND target_id = 'a' AND stamp IN ? AND segment = 0",
      victim,
    );
    await world.flushCaches();
    const replica = world.replica();
    const results = await Promise.allSettled(
      [victim, ...readers].map(async (userId) => idsOf(await replica.timeline.getHomeTimeline({ userId }))),
    );
    expect(results.map((result) => result.value ?? result.status)).toEqual([
      'rejected',
      ...readers.map(() => [postId]),
    ]);
  });

  test("does not stop other posts' counts from being saved", async () => {
    const { author, userId } = freshIds();
    const postIds = await world.api.postMany(author, 3);
    const targets = (await world.stores.posts.lookUpIds(postIds)).map(({ claim }) => targetOf(claim.key, 'like'));
    await addFatalTombstones(
      "DELETE FROM post_reactions WHERE target_id = ? AND segment = 0 AND stamp IN ? AND source_id = 'a'",
      targets[0],
    );
    await Promise.all(postIds.map((postId) => world.api.interaction.like({ userId, postId })));
    await expect.poll(() => world.stores.interactions.reactions.totals(targets)).toEqual([0, 1, 1]);
  });
});
