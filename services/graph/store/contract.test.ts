// Test projects: embedded, cluster
import { create } from '@bufbuild/protobuf';
import { describe, expect, test } from 'vitest';
import { MarkRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { itemsOf } from '../../host/testing/steps.ts';
import { useStores } from '../../host/testing/world.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import { MarkKind } from './graph-store.ts';

const STAMP = 1_700_000_000_000_000;
const mark = (userId, kind, fields = {}, step = 0) =>
  create(MarkRecordSchema, { userId, kind, isSet: true, stamp: STAMP + step, ...fields });
const oneOfEachKind = (userId) => Object.values(MarkKind).map((kind) => mark(userId, kind, {}, kind));
const byStamp = (marks) => marks.toSorted((a, b) => a.stamp - b.stamp);

describe.each(DEPLOYMENTS)('MarkStore, %s', (kind) => {
  const context = useStores(kind);

  test('of two marks with one name the higher stamp is kept, set or cleared, in any order', async () => {
    const { marks } = context.stores.graph;
    const { user } = freshIds();
    const [first, cleared, renamed] = [{ label: 'a' }, { isSet: false }, { label: 'b' }].map((fields, step) =>
      mark(user, MarkKind.list, { name: 'list', ...fields }, step),
    );
    expect(await marks.get(first)).toBeUndefined();
    expect(await marks.count(user, MarkKind.list, '')).toBe(0);
    for (const [written, kept] of [
      [[first], first],
      [[cleared], cleared],
      [[first], cleared],
      [[renamed, first], renamed],
      [[], renamed],
    ]) {
      await marks.put(written);
      expect(await marks.get(first)).toEqual(kept);
      expect(await marks.getMany([first, { ...first, name: 'other' }])).toEqual([kept, undefined]);
      expect(await marks.ofKind(user, MarkKind.list, '')).toEqual(kept.isSet ? [kept] : []);
      if (kept.isSet) expect(await marks.count(user, MarkKind.list, '')).toBe(1);
    }
  });

  test('each part of a name is compared exactly', async () => {
    const { marks } = context.stores.graph;
    const { user } = freshIds();
    const ids = ['', 'e', 'E', 'e ', 'e\0', 'e\0x', '\u00e9', 'e\u0301', '😀'];
    const all = ids
      .flatMap((listId) => ids.map((name) => ({ listId, name })))
      .map((fields, step) => mark(user, MarkKind.member, fields, step));
    await marks.put([
      ...all,
      mark(`${user}\0`, MarkKind.member, { listId: 'e' }),
      mark(user, MarkKind.list, { listId: 'e' }),
    ]);
    expect(await Promise.all(all.map(marks.get))).toEqual(all);
    expect(byStamp(await marks.ofKind(user, MarkKind.member, 'e'))).toEqual(all.filter(({ listId }) => listId === 'e'));
    expect(await marks.count(user, MarkKind.member, 'e')).toBe(ids.length);
  });

  test('upTo gives the kinds up to the last, for each of many users', async () => {
    const { marks } = context.stores.graph;
    const [other, ...users] = Array.from({ length: 61 }, () => freshIds().user);
    await marks.put([other, ...users].flatMap(oneOfEachKind));
    const found = await marks.upTo([...users, 'unknown'], MarkKind.block);
    const wanted = users.flatMap(oneOfEachKind).filter((each) => each.kind <= MarkKind.block);
    const namesOf = (some) => some.map((each) => `${each.userId} ${each.kind}`).sort();
    expect(namesOf(found)).toEqual(namesOf(wanted));
    expect(await marks.upTo([], MarkKind.block)).toEqual([]);
  });

  test("a scan gives one user's marks or all, once each", async () => {
    const { marks } = context.stores.graph;
    const { user, other } = freshIds();
    const own = Array.from({ length: 2 * ROWS_A_STEP + 1 }, (_, step) =>
      mark(user, step % 2 ? MarkKind.mute : MarkKind.block, { name: `\0😀${step}`, isSet: step % 3 > 0 }, step),
    );
    const foreign = mark(other, MarkKind.private, {}, own.length);
    await marks.put([...own, foreign]);
    expect(byStamp(await itemsOf(marks.scan(user)))).toEqual(own);
    const all = await itemsOf(marks.scan(undefined));
    expect(byStamp(all.filter(({ userId }) => userId === user || userId === other))).toEqual([...own, foreign]);
  });

  test("erase leaves only the mark of the erasure, and all of another's", async () => {
    const { marks } = context.stores.graph;
    const { user, other } = freshIds();
    const fromTheFuture = mark(user, MarkKind.block, { name: other, stamp: Date.now() * 2000 });
    await marks.put([...oneOfEachKind(user), fromTheFuture, ...oneOfEachKind(other)]);
    await marks.erase(user);
    await marks.erase(user);
    expect(await itemsOf(marks.scan(user))).toMatchObject([{ kind: MarkKind.erased }]);
    expect(byStamp(await itemsOf(marks.scan(other)))).toEqual(oneOfEachKind(other));
  });
});
