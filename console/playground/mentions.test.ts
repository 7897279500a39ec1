import { expect, test } from 'vitest';
import { mentionsIn, splitAtMentions } from './mentions.ts';

test.each([
  ['@ferry, @bakery and @ferry again', ['ferry', 'bakery']],
  ['Ask @town.library-2. Or (@図書館)!', ['town.library-2', '図書館']],
  ['desk@library.example, https://example.org/@ferry, @ 5 and @@', []],
])('mentions in %j', (text, expected) => {
  expect(mentionsIn(text)).toEqual(expected);
  expect(splitAtMentions(text).join('')).toBe(text);
});
