import { expect, test } from 'vitest';
import { webLink } from './web-link.ts';

test.each([
  ['https://example.org/a b.png', 'https://example.org/a%20b.png'],
  ['HTTP://example.org', 'http://example.org/'],
  ...[
    'javascript:alert(1)',
    ' java\nscript:alert(1)//https://example.org',
    'data:image/png;base64,AAAA',
    'blob:https://example.org/1',
    '//example.org/a.png',
    '/metrics',
    'https://bank.example@example.org/',
    'https://',
    '',
  ].map((uri) => [uri, undefined]),
])('%j gives %j', (uri, expected) => {
  expect(webLink(uri)).toBe(expected);
});
