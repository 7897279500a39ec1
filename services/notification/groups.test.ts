import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { NotificationKind } from '../../gen/feedmesh/v1/notification_pb.ts';
import { newKey } from '../model/key.ts';
import { DAY_MS } from '../model/time.ts';
import { packGroups, unpackGroups } from './group-record.ts';
import { grow, MAX_ARRIVALS, MAX_GROUPS } from './groups.ts';

const { LIKE, MENTION, REPLY } = NotificationKind;
const NOW = Date.now() * 1000;

const subjects = (kind, length) => Array.from({ length }, () => ({ kind, post: newKey(), detail: '' }));
const growth = (subject, action, position) => ({ subject, arrival: { print: action, stamp: NOW + action, position } });

afterEach(() => void vi.useRealTimers());

test('whatever came in is no news when it comes again, also once it is forgotten or pushed out', async () => {
  const all = [...subjects(LIKE, 3), ...subjects(MENTION, 2 * MAX_GROUPS.mentions)];
  const picks = fc.array(fc.oneof(fc.nat(2), fc.nat(all.length - 1)), { minLength: 400, maxLength: 600 });
  await fc.assert(
    fc.property(picks, (picked) => {
      const growths = picked.map((index, action) => growth(all[index], action, 1 + action));
      const groups = grow([], growths);
      expect(Math.max(...groups.map(({ arrivals }) => arrivals.length))).toBe(MAX_ARRIVALS);
      const repeats = growths.map(({ subject, arrival }) => ({ subject, arrival: { ...arrival, position: 1000 } }));
      expect(grow(unpackGroups(packGroups(groups)), repeats.reverse())).toBeUndefined();
    }),
    { seed: 7, numRuns: 20 },
  );
});

test('a flood of mentions pushes out only older mentions, and a full list is small', () => {
  const [liked, mentions] = [subjects(LIKE, 250), subjects(MENTION, 1000)];
  const growths = [...liked, ...mentions].flatMap((subject, index) =>
    Array.from({ length: subject.kind === LIKE ? 10 : 1 }, (_, action) =>
      growth(subject, 10 * index + action, 1 + index),
    ),
  );
  const groups = grow([], growths);
  const kept = [...liked.slice(-MAX_GROUPS.others), ...mentions.slice(-MAX_GROUPS.mentions)].reverse();
  expect(groups.map(({ post }) => post)).toEqual(kept.map(({ post }) => post));
  expect(packGroups(groups).length).toBeLessThan(30_000);
});

test("a mention that its author's later ones evicted is no news when it is repeated", () => {
  const growths = subjects(MENTION, MAX_GROUPS.mentions + 1).map((subject, index) => growth(subject, index, 1 + index));
  const authors = new Map(growths.map(({ subject }, index) => [subject.post, index === 0 ? 'friend' : 'spammer']));
  const groups = grow([], growths, authors);
  const expectedPosts = growths.toSpliced(1, 1).map(({ subject }) => subject.post);
  expect(groups.map(({ post }) => post)).toEqual(expectedPosts.reverse());
  expect(grow(groups, [growth(growths[1].subject, 1, 1000)], authors)).toBeUndefined();
});

test('a record holds any comment id, and drops a group 30 days after its last action', () => {
  const subject = { kind: REPLY, post: '\xff\0'.repeat(8), detail: '😀'.repeat(32) };
  const commenter = { actorHash: 2 ** 32 - 1, commentId: subject.detail, position: 2 ** 47 };
  const groups = grow(
    [],
    [{ ...growth(subject, 2 ** 32 - 1, 2 ** 47), commenter }, growth({ ...subject, detail: '\0' }, 1, 1)],
  );
  const record = packGroups(groups);
  expect(unpackGroups(record)).toEqual(groups);
  vi.useFakeTimers({ now: NOW / 1000 + 30 * DAY_MS + 1000 });
  expect(unpackGroups(record)).toEqual([groups[0]]);
});
