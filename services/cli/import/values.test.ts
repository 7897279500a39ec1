import { expect, test } from 'vitest';
import { BadRow, ImportError } from './errors.ts';
import { parseTime } from './values.ts';

test.each([
  '2024-03-15T14:30:00Z',
  '2024-03-15 14:30',
  '2024-03-15 16:30:00.000123+02',
  '2024-03-15T09:00:00-05:30',
  '2024/3/15 14:30:00 UTC',
  '15.03.2024 14:30',
  '15/03/2024 14:30',
  '3/15/2024, 2:30 PM',
  'March 15th, 2024 at 2:30 p.m.',
  '15-Mar-24 14:30',
  'Fri, 15 Mar 2024 14:30:00 GMT',
  'Fri Mar 15 14:30:00 +0000 2024',
  '1710513000',
  '1710513000000',
])('reads %s', (text) => {
  expect(parseTime(text)).toBe(Date.UTC(2024, 2, 15, 14, 30));
});

test('keeps milliseconds, and knows 12 AM', () => {
  expect(parseTime('2024-03-15 12:00:00.25 AM')).toBe(Date.UTC(2024, 2, 15, 0, 0, 0, 250));
  expect(parseTime('1710513000.25')).toBe(1710513000250);
});

test.each(['2024-02-30', '2024-13-01', '2024-03-15 25:00', '2024-03-15 14:30 CST', '45366', '1', '15 March', 'soon'])(
  'rejects %s',
  (text) => expect(() => parseTime(text)).toThrow(BadRow),
);

test('does not guess the order of day and month', () => {
  expect(() => parseTime('01/02/2024')).toThrow(ImportError);
  expect(parseTime('01/02/2024', 'dmy')).toBe(Date.UTC(2024, 1, 1));
  expect(parseTime('01/02/24', 'mdy')).toBe(Date.UTC(2024, 0, 2));
  expect(() => parseTime('15/03/2024', 'mdy')).toThrow(BadRow);
});
