import { expect, test } from 'vitest';
import { compileFormula } from './formula.ts';
import { customNumbers } from './variables.ts';

const variables = {
  ...{ age_hours: 12, likes: 3, comments: 0, followed: true, has_media: false, source: 'home', kind: 'video' },
  custom: customNumbers({ quality: 0.25, 'two words': 2, label: '7', flag: true, nothing: null, nested: { a: 1 } }),
};

test.each([
  ['7', 7],
  ['-age_hours', -12],
  ['2 * likes + 1', 7],
  ['1 - likes / 2', -0.5],
  ['6 / likes', 2],
  ['pow(0.5, age_hours / 12)', 0.5],
  ['ln(1) + exp(0) + sqrt(likes + 1)', 3],
  ['min(likes, 2) + max(1, comments)', 3],
  ['likes > 2 ? 1 : 0', 1],
  ['comments == 0 ? 1 : 0', 1],
  ['likes != 3 ? 1 : 0', 0],
  ['followed && !has_media ? 1.5 : 0.0', 1.5],
  ['source == "home" && kind in ["video", "clip"] ? 2 : 0', 2],
  ['4 * custom.quality + custom["two words"]', 3],
  ['custom.quality != 0 && custom.absent == 0 ? 1 : 0', 1],
])('%s gives %d', (source, expected) => {
  expect(compileFormula(source)(variables)).toBe(expected);
});

test.each(['absent', 'label', 'flag', 'nothing', 'nested', 'constructor', '__proto__', 'size', 'get'])(
  'the custom field %s, which is no number, reads as 0',
  (name) => {
    expect(compileFormula(`1 + custom.${name} + custom["${name}"]`)(variables)).toBe(1);
  },
);

test.each([
  ['likes +', /likes \+/],
  ['1 + lieks', /lieks/],
  ['log(likes)', /log/],
  ['likes + kind', /string/],
  ['followed', /bool, not a number/],
  ['kind', /string, not a number/],
  ['has(custom.absent) ? 1 : 0', /custom has every field/],
  ['"absent" in custom ? 1 : 0', /custom has every field/],
  ['process.pid', /process/],
  ['', /./],
])('%j is refused before any post is scored', (source, message) => {
  expect(() => compileFormula(source)).toThrow(message);
});
