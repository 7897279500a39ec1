import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { itemsOf } from '../host/testing/steps.ts';
import { NO_BYTES } from './bytes.ts';
import { joinSections, mapSection, singleStep, workThrough } from './sections.ts';

/** The first cursor is a zero byte, which must not be taken for none. */
const sectionOf = (steps) => async (cursor) => {
  const index = cursor.length > 0 ? cursor[0] + 1 : 0;
  return { items: steps[index] ?? [], cursor: index + 1 < steps.length ? Buffer.of(index) : NO_BYTES };
};

test('joined sections give every item in order, when nested, and from nothing but the cursor', async () => {
  const sections = fc.array(fc.array(fc.array(fc.nat(), { maxLength: 2 }), { maxLength: 3 }), { maxLength: 3 });
  const property = fc.asyncProperty(fc.array(sections, { maxLength: 3 }), async (groups) => {
    const build = () => joinSections(...groups.map((group) => joinSections(...group.map(sectionOf))));
    expect(await itemsOf((cursor) => build()(cursor))).toEqual(groups.flat(3));
  });
  await fc.assert(property, { seed: 1 });
});

test('a mapped section goes on past a step that maps to nothing', async () => {
  const evens = mapSection(sectionOf([[1], [2, 3], [4]]), async (items) => items.filter((item) => item % 2 === 0));
  expect(await itemsOf(evens)).toEqual([2, 4]);
});

test('work is done a step at a time, in order, and gives no items', async () => {
  const done = [];
  const work = joinSections(
    workThrough(sectionOf([[1, 2], [3]]), async (items) => done.push(items)),
    singleStep(async () => done.push('last')),
  );
  expect(await itemsOf(work)).toEqual([]);
  expect(done).toEqual([[1, 2], [3], 'last']);
});

test('a step whose work fails gives no cursor to go on from', async () => {
  const failing = () => Promise.reject(new Error('down'));
  for (const section of [workThrough(sectionOf([[1], [2]]), failing), singleStep(failing)]) {
    await expect(joinSections(section, sectionOf([]))(NO_BYTES)).rejects.toThrow('down');
  }
});
