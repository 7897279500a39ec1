import { create } from '@bufbuild/protobuf';
import { expect, test } from 'vitest';
import { GetStatusResponseSchema } from '../../gen/feedmesh/v1/status_pb.ts';
import { sampleBetween } from './samples.ts';

const status = (...reads) =>
  create(GetStatusResponseSchema, { reads, latencyBoundsMs: [10, 20], lanes: [{ name: 'lane', lagSeconds: 3 }] });
const totals = (processId, uptimeSeconds, readsByLatency, rest = {}) => ({
  processId,
  uptimeSeconds,
  readsByLatency,
  ...rest,
});
const UNMEASURED = { p50Ms: null, p99Ms: null, inboxHitPercent: null, postHitPercent: null };

test('rates add up over processes, each by its own clock, and shares are of what is new', () => {
  const before = status(totals('a', 10, [900, 0, 0], { inboxMisses: 900 }), totals('b', 50, [0, 0, 0]));
  const after = status(
    totals('b', 54, [0, 20, 0], { inboxMisses: 25, postHits: 1, postMisses: 9 }),
    totals('a', 12, [980, 0, 0], { inboxMisses: 900, inboxHits: 75 }),
  );
  expect(sampleBetween(before, after, 7)).toEqual({
    ...{ seconds: 7, readsPerSecond: 80 / 2 + 20 / 4, p50Ms: 6.25, p99Ms: 19.5 },
    ...{ inboxHitPercent: 75, postHitPercent: 10, lagSeconds: { lane: 3 } },
  });
});

const before = status(totals('a', 10, [5, 0, 0]));

test.each([
  ['an idle server has no latency', before, totals('a', 11, [5, 0, 0]), { ...UNMEASURED, readsPerSecond: 0 }],
  ['a restart makes no spike', before, totals('b', 11, [900, 0, 0]), { ...UNMEASURED, readsPerSecond: null }],
  ['the first status is a gap', undefined, totals('a', 11, [5, 0, 0]), { ...UNMEASURED, readsPerSecond: null }],
  ['reads past the last bound count as at it', before, totals('a', 11, [5, 0, 4]), { p50Ms: 20, p99Ms: 20 }],
])('%s', (_, first, later, expected) => {
  expect(sampleBetween(first, status(later), 0)).toMatchObject(expected);
});
