import { expect, test } from 'vitest';
import { checkCounts, checkRows } from './final-state.ts';
import { History } from './history.ts';

const history = new History();
history.begin({ kept: true, undone: true }, 0).end = 5;
history.begin({ undone: false }, 10).end = 15;
history.begin({ unanswered: true }, 20);

const kindsOf = (violations) => violations.map(({ kind }) => kind);

test.each([
  ['kept', 1, []],
  ['kept', 0, ['lost']],
  ['kept', 2, ['duplicate']],
  ['undone', 0, []],
  ['undone', 1, ['lost']],
  ['unanswered', 0, []],
  ['unanswered', 1, []],
])('a write that was %s, found %i times, gives %j', (fact, found, kinds) => {
  expect(kindsOf(checkRows(history, { rows: [{ fact, found }], counts: [] }))).toEqual(kinds);
});

test('a count is exact, but for writes that were never answered', () => {
  const check = (facts) => (found) =>
    kindsOf(checkCounts(history, { rows: [], counts: [{ name: 'n', facts, found }] }));
  expect([0, 1, 2].map(check(['kept', 'undone']))).toEqual([['count'], [], ['count']]);
  expect([0, 1, 2, 3].map(check(['kept', 'unanswered']))).toEqual([['count'], [], [], ['count']]);
});
