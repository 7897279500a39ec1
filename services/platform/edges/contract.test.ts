// Test projects: embedded, cluster
import { beforeAll, describe, expect, test } from 'vitest';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { itemsOf } from '../../host/testing/steps.ts';
import { useStores } from '../../host/testing/world.ts';
import { ROWS_A_STEP, workThrough } from '../sections.ts';
import { PENDING, REMOVED, segmentName } from './edge-store.ts';
import { incomingOf, pendingOf, sectionOf } from './scan.ts';

const STAMP = 1_700_000_000_000_000;
const edge = (sourceId, targetId, step = 0, segment = 0) => ({ sourceId, targetId, segment, stamp: STAMP + step });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const byStamp = (edges) => edges.toSorted((a, b) => a.stamp - b.stamp);

async function notedIn(store, label) {
  const names = [];
  for await (const batch of store.noted(label)) names.push(...batch.map(segmentName));
  return names.sort();
}

describe.each(DEPLOYMENTS)('EdgeStore, %s', (kind) => {
  const context = useStores(kind);
  const instances = {
    follows: () => context.stores.graph.follows,
    reactions: () => context.stores.interactions.reactions,
  };

  test("one owner's edges, counts and notes are not another's", async () => {
    const [follows, reactions] = [instances.follows(), instances.reactions()];
    const { user, target, label } = freshIds();
    const edges = [edge(user, target)];
    await Promise.all([follows.addOutgoing(edges), follows.addIncoming(edges), follows.note(label, edges)]);
    await follows.storeCounts([{ ...edges[0], size: 1 }]);
    expect(await itemsOf(reactions.scanOutgoing(user))).toEqual([]);
    expect([await reactions.countRows(edges), await reactions.totals([target])]).toEqual([[0], [0]]);
    expect(await notedIn(reactions, label)).toEqual([]);
  });

  test('the order of edges depends only on the rows, and ids are compared exactly', async () => {
    const store = instances.follows();
    const { one, two } = freshIds();
    const targets = ['e', 'E', 'e ', 'e\0', 'e\0x', '\u00e9', 'e\u0301', '😀', '\uffff', '\ufeff"\\\n', '1'];
    for (const target of targets) await store.addOutgoing([edge(one, target)]);
    await store.addOutgoing(targets.toReversed().map((target) => edge(two, target)));
    const targetsOf = async (user) => (await store.listOutgoing(user)).map(({ targetId }) => targetId);
    expect(await targetsOf(one)).toEqual(await targetsOf(two));
    expect((await targetsOf(one)).sort()).toEqual(targets.toSorted());
  });

  test('listOutgoing gives the current version of each live or pending edge', async () => {
    const store = instances.follows();
    const { user } = freshIds();
    const expected = [edge(user, 'again', 2), edge(user, 'pending', 0, PENDING)];
    const replaced = [edge(user, 'again'), edge(user, 'again', 1, REMOVED), edge(user, 'ended')];
    await store.addOutgoing([...expected, ...replaced, edge(user, 'ended', 1, REMOVED)]);
    expect(await store.listOutgoing(user)).toEqual(expected);
    expect(await store.countOutgoingRows(user)).toBeGreaterThanOrEqual(expected.length);
  });

  // Each owner has its own migration, so both sets of tables are held to the contract.
  describe.each(Object.keys(instances))('%s', (name) => {
    let store: ReturnType<typeof instances.follows>;
    beforeAll(() => {
      store = instances[name]();
    });

    test('keeps every version of an edge once, and removes only the one named, or also older ones', async () => {
      const { user, target, other } = freshIds();
      const [followed, ended, again] = [edge(user, target), edge(user, target, 1, REMOVED), edge(user, target, 1, 3)];
      const unrelated = edge(user, other);
      await store.addOutgoing([again, followed, unrelated, edge(other, target)]);
      await store.addOutgoing([ended, followed]);
      expect(await store.versions([{ sourceId: user, targetId: target }])).toEqual([followed, ended, again]);

      await store.removeOutgoing(ended, false);
      expect(await itemsOf(store.scanOutgoing(user))).toEqual([unrelated, followed, again]);
      await store.removeOutgoing(ended, true);
      expect(await itemsOf(store.scanOutgoing(user))).toEqual([unrelated, again]);
      expect(await itemsOf(store.scanOutgoing(target))).toEqual([]);
    });

    test("erasing a pair or a source leaves none of its rows, and all of another's", async () => {
      const { user, other } = freshIds();
      const [first, erased, last] = ['a', 'b', 'c'].map((target) => edge(user, target, 1, REMOVED));
      await store.addOutgoing([first, edge(user, 'b'), erased, last, edge(other, 'b')]);
      await store.erasePair(erased);
      expect(await itemsOf(store.scanOutgoing(user))).toEqual([first, last]);
      await store.eraseOutgoing(user);
      expect(await itemsOf(store.scanOutgoing(user))).toEqual([]);
      expect(await itemsOf(store.scanOutgoing(other))).toEqual([edge(other, 'b')]);
    });

    test('versions finds just the pairs asked for, among many sources and targets', async () => {
      const { user } = freshIds();
      const edges = times(600, (index) => edge(index < 500 ? user : `${user}.${index}`, `target-${index}`, index));
      await store.addOutgoing(edges);
      const wanted = edges.filter((_, index) => index % 10 > 0);
      const found = await store.versions([...wanted, { sourceId: user, targetId: 'nobody' }]);
      expect(byStamp(found)).toEqual(wanted);
    });

    test.each([1, 2, 4])('incoming edges come by stamp and then id, descending, in pages of %i', async (limit) => {
      const { target } = freshIds();
      // Ids sort as UTF-8, in which the emoji is the highest.
      const tied = ['😀', '\uffff', 'b', 'a\0', 'a'].map((user) => edge(user, target, 1));
      const expected = [edge('a', target, 2), ...tied, edge('z', target)];
      await store.addIncoming([...expected.toReversed(), edge('elsewhere', target, 1, 1)]);
      await store.addIncoming(tied);
      for (let start = 0; start < expected.length + limit; start += limit) {
        const after = expected.slice(0, start).at(-1);
        const page = await store.incoming({ targetId: target, segment: 0 }, after, limit);
        expect(page).toEqual(expected.slice(start, start + limit));
      }
    });

    test('removing an incoming edge leaves its other versions, and countRows counts what is left', async () => {
      const { target, other } = freshIds();
      const [old, current] = [edge('a', target), edge('a', target, 1)];
      await store.addIncoming([old, current, edge('b', other), ...times(70, (user) => edge(`${user}`, target, 0, 1))]);
      const indexRow = edge('c', target, 2);
      await store.addIncoming([indexRow]);
      for (const _ of [1, 2]) await Promise.all([store.removeIncoming(old), store.removeIndexRow(indexRow)]);
      expect(await store.incoming({ targetId: target, segment: 0 }, undefined, 10)).toEqual([current]);
      const segments = [edge('', target, 0, 1), edge('', other, 0, 1), edge('', target), edge('', other)];
      expect(await store.countRows(segments)).toEqual([70, 0, 1, 1]);
    });

    test('the last segment is 0 until a higher one is opened, and opening one again keeps its count', async () => {
      const { target, unknown } = freshIds();
      for (const segment of [2, 1]) await store.openSegment({ targetId: target, segment });
      expect(await store.lastSegments([unknown, target])).toMatchObject([
        { targetId: unknown, segment: 0, size: 0 },
        { targetId: target, segment: 2, size: 0 },
      ]);
      await store.storeCounts([{ targetId: target, segment: 2, size: 7, stamp: STAMP }]);
      await store.openSegment({ targetId: target, segment: 2 });
      expect(await store.lastSegments([target])).toMatchObject([{ segment: 2, size: 7 }]);
    });

    test('a count stamped above the stored one replaces it, and the total is the sum', async () => {
      const { target, unknown } = freshIds();
      const [first, second, third] = times(3, (segment) => ({ targetId: target, segment }));
      await store.storeCounts([
        { ...first, size: 10, stamp: STAMP },
        { ...second, size: 5, stamp: STAMP },
      ]);
      const [stored] = await store.storedCounts([first]);
      await store.storeCounts([{ ...first, size: 8, stamp: stored.stamp + 1 }]);
      expect(await store.storedCounts([second, third, first])).toMatchObject([
        { ...second, size: 5 },
        { ...third, size: 0 },
        { ...first, size: 8 },
      ]);
      expect(await store.totals([unknown, target, target])).toEqual([0, 13, 13]);
    });

    test("a label's segments come once each, also after a pass that was cut short", async () => {
      const { load, other } = freshIds();
      const segments = times(2100, (index) => ({
        targetId: `target-${index % 700}`,
        segment: Math.floor(index / 700),
      }));
      await store.note(load, segments);
      await store.note(load, segments.slice(0, 5));
      await store.note(other, [{ targetId: 'foreign', segment: 0 }]);
      for await (const _ of store.noted(load)) break;
      expect(await notedIn(store, load)).toEqual(segments.map(segmentName).sort());
      expect(await notedIn(store, other)).toEqual(['0:foreign']);
    });

    test('versions finds just the pairs asked for, when many sources have one target', async () => {
      const { user, target, other } = freshIds();
      const edges = times(130, (index) => edge(`${user}.${index}`, target, index));
      const newer = edge(`${user}.1`, target, 200, REMOVED);
      await store.addOutgoing([...edges, newer, edge(`${user}.1`, other)]);
      const found = await store.versions([...edges.slice(1), { sourceId: 'nobody', targetId: target }]);
      expect(byStamp(found)).toEqual([...edges.slice(1), newer]);
      expect(await store.versions([])).toEqual([]);
    });

    test('lastOutgoing gives the highest targets first, with their versions together', async () => {
      const { user, other } = freshIds();
      const edges = [edge(user, 'c'), edge(user, 'b', 1), edge(user, 'b', 2, REMOVED), edge(user, 'a', 3)];
      await store.addOutgoing([...edges, edge(other, 'z')]);
      expect((await store.lastOutgoing(user, 10)).map(({ targetId }) => targetId)).toEqual(['c', 'b', 'b', 'a']);
      expect(byStamp(await store.lastOutgoing(user, 3))).toEqual(edges.slice(0, 3));
    });

    test.each([0, ROWS_A_STEP, 2 * ROWS_A_STEP + 1])(
      'scans find each of %i versions once, in bounded steps',
      async (count) => {
        const { user } = freshIds();
        // Three versions a target, so that a step ends among those of one edge.
        const edges = times(count, (index) => edge(user, `\0😀${Math.floor(index / 3)}`, index, (index % 3) + PENDING));
        const neighbour = edge(`${user}\0`, 'a', count);
        await store.addOutgoing([...edges, neighbour]);
        expect(byStamp(await itemsOf(store.scanOutgoing(user)))).toEqual(edges);
        const all = await itemsOf(store.scanOutgoing(undefined));
        expect(byStamp(all.filter(({ sourceId }) => [user, neighbour.sourceId].includes(sourceId)))).toEqual([
          ...edges,
          neighbour,
        ]);
      },
    );

    test('a scan misses nothing while the edges that it has given are removed', async () => {
      const { user } = freshIds();
      await store.addOutgoing(times(ROWS_A_STEP + 5, (index) => edge(user, `${index}`)));
      await itemsOf(workThrough(store.scanOutgoing(user), (edges) => Promise.all(edges.map(store.erasePair))));
      expect(await itemsOf(store.scanOutgoing(user))).toEqual([]);
    });

    test('a listing goes down through the segments, empty ones too, and keeps pending edges apart', async () => {
      const { target } = freshIds();
      const live = [edge('a', target, 1, 3), edge('b', target, 0, 3), edge('c', target, 9, 1), edge('d', target)];
      const pending = [edge('e', target, 1, PENDING), edge('f', target, 0, PENDING)];
      await store.openSegment(live[0]);
      await store.addIncoming([...pending, ...live]);
      for (const limit of [1, 2, 4]) {
        expect(await itemsOf(sectionOf(incomingOf(store, target), limit))).toEqual(live);
        expect(await itemsOf(sectionOf(pendingOf(store, target), limit))).toEqual(pending);
      }
      expect(await incomingOf(store, target)(undefined, 4)).toMatchObject({ hasMore: false });
    });

    test('totals answers for many targets in the order asked, and an open segment counts as empty', async () => {
      const { target } = freshIds();
      const counts = times(120, (size) => ({ targetId: `${target}.${size}`, segment: 0, size, stamp: STAMP }));
      await store.storeCounts(counts.slice(1));
      await Promise.all(counts.slice(0, 2).map(({ targetId }) => store.openSegment({ targetId, segment: 1 })));
      const asked = counts.toReversed();
      expect(await store.totals(asked.map(({ targetId }) => targetId))).toEqual(asked.map(({ size }) => size));
    });
  });
});
