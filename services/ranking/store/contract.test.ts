// Test projects: embedded, cluster
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { DEPLOYMENTS, EMBEDDED_ONLY, freshIds } from '../../host/testing/deployment.ts';
import { itemsOf } from '../../host/testing/steps.ts';
import { useStores } from '../../host/testing/world.ts';
import { newKey } from '../../model/key.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, startOf } from '../../model/time.ts';
import { digestOf } from '../../platform/bytes.ts';
import { stepsOf } from '../../platform/sections.ts';
import { KEPT_MS, type RankingStore } from './ranking-store.ts';

const { LIKE, COMMENT, COMPLETION } = EngagementKind;
const { LIVE, HOUR, DAY } = BoardPeriod;
const STAMP = Date.now() * 1000;

/** Oldest first. */
const newKeys = (length) => Array.from({ length }, () => newKey());
const row = (userId, post, fields = {}) => ({
  ...{ userId, post, kind: LIKE, commentId: '', stamp: STAMP, isOn: true },
  ...fields,
});
const credit = (minute, name, fields = {}) => ({
  ...{ minute, who: digestOf(name).subarray(0, 12), post: '\xff\0'.repeat(8), kind: LIKE, version: 1, isOn: true },
  ...fields,
});
const sorted = (items) => items.map((item) => JSON.stringify(item, [...Object.keys(item).sort(), 'data'])).sort();
const expectSame = (found, expected) => expect(sorted(found)).toEqual(sorted(expected));

let minutes = Math.floor(Date.now() / MINUTE_MS);
const freshMinute = () => minutes--;

const creditsIn = async (store, minute) => (await Array.fromAsync(stepsOf(store.scanCredits(minute)))).flat();

describe.each(DEPLOYMENTS)('RankingStore, %s', (kind) => {
  const context = useStores(kind);
  let store: RankingStore;
  beforeAll(() => {
    store = context.stores.rankings;
  });

  test('every version of an engagement is kept once, and is found by its user and post only', async () => {
    const { ann } = freshIds();
    const [bob, [post, other]] = [`${ann}\0😀`, newKeys(2)];
    const wanted = [
      row(ann, post),
      row(ann, post, { stamp: STAMP + 1, isOn: false }),
      row(ann, post, { kind: COMMENT, commentId: 'a' }),
      row(ann, post, { kind: COMMENT, commentId: 'b' }),
      row(ann, post, { kind: COMPLETION }),
      row(bob, other),
    ];
    await store.addEngagements([...wanted, ...wanted, row(ann, other), row(bob, post), row(ann.toUpperCase(), post)]);
    await store.addEngagements(wanted);
    expectSame(await store.engagementsWith(wanted), wanted);
    expect(await store.engagementsWith([])).toEqual([]);
  });

  test("a full job's pairs are all found, be they of many users or of one", async () => {
    const { busy } = freshIds();
    const rows = newKeys(500).map((post, index) => row(index % 5 ? busy : freshIds().user, post));
    await store.addEngagements(rows);
    expectSame(await store.engagementsWith(rows), rows);
  });

  test("the latest engagements are each user's newest posts, latest version first, with views apart", async () => {
    const { ann, bob, idle } = freshIds();
    const [old, middle, recent] = newKeys(3);
    const anns = [row(ann, recent), row(ann, middle, { stamp: STAMP + 1, isOn: false }), row(ann, middle)];
    const views = [recent, old].map((post) => row(ann, post, { kind: COMPLETION }));
    await store.addEngagements([...views, row(ann, old, { stamp: STAMP + 9 }), ...anns.toReversed(), row(bob, old)]);
    expect(await store.latestEngagements([ann], 3, false)).toEqual(anns);
    expect(await store.latestEngagements([ann, bob], 3, true)).toEqual(views);
    expectSame(await store.latestEngagements([ann, idle, bob], 2, false), [...anns.slice(0, 2), row(bob, old)]);
    expect(await store.latestEngagements([], 2, false)).toEqual([]);
  });

  test("a scan has all of a user's rows, and erasure removes them and the seen marks", async () => {
    const { ann, bob } = freshIds();
    const posts = newKeys(201);
    const rows = posts.flatMap((post) =>
      [LIKE, LIKE, COMPLETION].map((each, later) => row(ann, post, { kind: each, stamp: STAMP + later })),
    );
    await store.addEngagements([...rows, row(bob, posts[0])]);
    for (const userId of [ann, bob]) await store.addSeen(userId, [posts[0]]);
    expectSame(await itemsOf(store.scanEngagements(ann)), rows);

    await store.eraseUser(ann);
    expect(await itemsOf(store.scanEngagements(ann))).toEqual([]);
    expect(await store.seen(ann, 5)).toEqual([]);
    expect(await itemsOf(store.scanEngagements(bob))).toEqual([row(bob, posts[0])]);
    expect(await store.seen(bob, 5)).toEqual([posts[0]]);
  });

  test('seen marks come once each, newest post first', async () => {
    const { ann } = freshIds();
    const [old, middle, recent] = newKeys(3);
    await store.addSeen(ann, [middle, recent, recent]);
    await store.addSeen(ann, [old, middle]);
    expect(await store.seen(ann, 5)).toEqual([recent, middle, old]);
    expect(await store.seen(ann, 2)).toEqual([recent, middle]);
  });

  test.each(['123', '321', '231', '3132'])('of the versions %s of a credit, the highest stays', async (order) => {
    const minute = freshMinute();
    const versionOf = (name, version) => credit(minute, name, { version, isOn: (version === 3) === (name === 'on') });
    for (const version of order) await store.putCredits([versionOf('on', Number(version))]);
    await store.putCredits([...order].map((version) => versionOf('off', Number(version))));
    expectSame(await creditsIn(store, minute), [versionOf('on', 3), versionOf('off', 3)]);
  });

  test("a scan has all of a minute's credits, and no other's", async () => {
    const [later, minute, empty] = [freshMinute(), freshMinute(), freshMinute()];
    const credits = Array.from({ length: 1100 }, (_, index) => credit(minute, `user-${index}`));
    await store.putCredits([...credits, credit(later, 'user-0', { version: 2 })]);
    expectSame(await creditsIn(store, minute), credits);
    expect(await creditsIn(store, empty)).toEqual([]);
  });

  test('a snapshot keeps its first record, and the latest live board is the newest whenever it was stored', async () => {
    const timeMs = startOf(DAY_MS, Date.now() + DAY_MS);
    // A board without posts encodes to nothing.
    const records = { [HOUR]: Buffer.from('hour'), [DAY]: Buffer.alloc(0) };
    for (const period of [HOUR, DAY]) {
      await store.putBoard(period, timeMs, records[period]);
      await store.putBoard(period, timeMs, Buffer.from('second'));
      expect(await store.board(period, timeMs)).toEqual(records[period]);
      expect(await store.board(period, timeMs + HOUR_MS)).toBeUndefined();
    }
    expect(await store.latestLiveTime()).toBe(0);
    expect(await store.board(LIVE, timeMs)).toBeUndefined();

    await store.putBoard(LIVE, timeMs - 1, Buffer.alloc(0));
    await store.putBoard(LIVE, timeMs - 2, Buffer.from('older'));
    expect(await store.latestLiveTime()).toBe(timeMs - 1);
    expect(await store.board(LIVE, timeMs - 1)).toEqual(Buffer.alloc(0));
    expect(await store.board(LIVE, timeMs - 2)).toEqual(Buffer.from('older'));
  });
});

// Cassandra expires rows by its own clock, which a test cannot move.
describe.each(EMBEDDED_ONLY)('expiry in the embedded RankingStore', () => {
  const context = useStores('embedded');

  test('each kind of row goes once it is older than it is kept for, and snapshots stay', async () => {
    const store = context.stores.rankings;
    const now = startOf(HOUR_MS, Date.now());
    const [expired, kept] = newKeys(2);
    const timeOf = (rows, post) => now - KEPT_MS[rows] + (post === kept ? MINUTE_MS : -MINUTE_MS);
    for (const post of [expired, kept]) {
      vi.setSystemTime(timeOf('engagements', post));
      await store.addEngagements([row('ann', post)]);
      vi.setSystemTime(timeOf('seen', post));
      await store.addSeen('ann', [post]);
      await store.putCredits([credit(timeOf('credits', post) / MINUTE_MS, 'ann')]);
      await store.putBoard(LIVE, timeOf('liveBoards', post), Buffer.from('live'));
    }
    await store.putBoard(HOUR, 0, Buffer.from('hour'));
    vi.setSystemTime(now);

    await expect.poll(() => store.seen('ann', 5)).toEqual([kept]);
    expect(await store.latestEngagements(['ann'], 5, false)).toEqual([row('ann', kept)]);
    for (const post of [expired, kept]) {
      expect(await creditsIn(store, timeOf('credits', post) / MINUTE_MS)).toHaveLength(Number(post === kept));
      expect((await store.board(LIVE, timeOf('liveBoards', post))) !== undefined).toBe(post === kept);
    }
    expect(await store.board(HOUR, 0)).toBeDefined();
  });
});
