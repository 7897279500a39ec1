import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { AUTHOR_GAP } from '../../model/ranking.ts';
import { spread } from './spread.ts';

const authors = (maxLength) => fc.array(fc.constantFrom(...'aaabbcdef'), { maxLength });
const lists = authors(40).map((names) => names.map((author, place) => ({ author, place })));
const authorOf = ({ author }) => author;

/** At each step, the first of the items whose author has been away longest, counting no further than the gap. */
function naiveSpread(items, before) {
  const [waiting, order, taken] = [[...items], [...before], []];
  const away = ({ author }) =>
    order.includes(author) ? Math.min(AUTHOR_GAP, order.length - 1 - order.lastIndexOf(author)) : AUTHOR_GAP;
  while (waiting.length > 0) {
    const distances = waiting.map(away);
    const [item] = waiting.splice(distances.indexOf(Math.max(...distances)), 1);
    taken.push(item);
    order.push(item.author);
  }
  return taken;
}

test.each([
  ['aaabcdefg', 'abcdaefga'],
  ['aaabbb', 'ababab'],
  ['aaaab', 'abaaa'],
  ['abcd', 'abcd'],
  ['', ''],
])('%j is spread to %j', (given, expected) => {
  expect(spread([...given], Infinity, String, []).join('')).toBe(expected);
});

test('it takes the best item that keeps the widest gap, and loses none', async () => {
  const property = fc.property(lists, authors(5), fc.nat(45), (items, before, count) => {
    const recent = [...before];
    const taken = spread(Object.freeze(items), count, authorOf, recent);
    expect(taken).toEqual(naiveSpread(items, before).slice(0, count));
    expect(recent).toEqual([...before, ...taken.map(authorOf)]);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('pages that know only their last few authors come in the order of one long page', async () => {
  const property = fc.property(lists, fc.integer({ min: 1, max: 7 }), (items, size) => {
    const walked = [];
    while (walked.length < items.length) {
      const left = items.filter((item) => !walked.includes(item));
      walked.push(...spread(left, size, authorOf, walked.slice(-AUTHOR_GAP).map(authorOf)));
    }
    expect(walked).toEqual(spread(items, Infinity, authorOf, []));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
