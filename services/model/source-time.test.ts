import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { recordVersion, stampOf, stampOfRecord, timeOfStamp, UNDATED } from './source-time.ts';

const TIME = { seconds: 1_700_000_000n, nanos: 123_456_789 };
const STAMP = 1_700_000_000_123_456;

test('a stamp is in microseconds, and is shown to the millisecond', () => {
  expect(stampOf('time', TIME)).toBe(STAMP);
  expect(timeOfStamp(STAMP)).toEqual(timestampFromMs(1_700_000_000_123));
});

test('what has no time is no newer than anything that has, and is shown without one', () => {
  expect(stampOf('time', undefined)).toBe(UNDATED);
  expect(stampOf('time', timestampFromMs(0))).toBe(UNDATED);
  expect(timeOfStamp(UNDATED)).toBeUndefined();
});

test('a removal wins a tie, and needs a time', () => {
  expect(stampOfRecord({ time: TIME, removed: true })).toBeGreaterThan(stampOfRecord({ time: TIME, removed: false }));
  expect(() => stampOfRecord({ removed: true })).toThrow('time is required for a removal');
});

test('an exported version is imported as the same stamp', async () => {
  const stamps = fc.oneof(fc.integer({ min: UNDATED + 1, max: STAMP }), fc.constantFrom(2, 1e6, 1e6 + 1, 1.7e15));
  const property = fc.property(stamps, fc.boolean(), (stamp, removed) => {
    expect(stampOfRecord(recordVersion(stamp, removed))).toBe(stamp);
  });
  await fc.assert(property, { seed: 1 });
  expect(stampOfRecord(recordVersion(UNDATED, false))).toBe(UNDATED);
});

test.each([
  ['is in the future', timestampFromMs(Date.now() + 3_600_000)],
  ['is before 1970', { seconds: -1n, nanos: 0 }],
  ['is not a valid time', { seconds: 1n, nanos: 1e9 }],
])('a time that %s is refused by name', (problem, time) => {
  expect(() => stampOf('follow_time', time)).toThrow(`follow_time ${problem}`);
});
