import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { newKey } from '../../model/key.ts';
import { MINUTE_MS } from '../../model/time.ts';
import { creditsOf, standing, withdrawalsOf } from './credits.ts';

const { LIKE, COMMENT, REPOST } = EngagementKind;
const RUNS = { seed: 20_270_104, numRuns: 500 };
const POSTS = [newKey(), newKey()];

/** Rows in the order that they happened, over a few minutes. */
const histories = fc
  .array(
    fc.record({
      userId: fc.constantFrom('ann', 'bob'),
      post: fc.constantFrom(...POSTS),
      kind: fc.constantFrom(LIKE, COMMENT, REPOST),
      commentId: fc.constantFrom('first', 'second'),
      isOn: fc.boolean(),
      afterMs: fc.constantFrom(1, 20_000, MINUTE_MS),
    }),
    { maxLength: 40, size: 'max' },
  )
  .map((steps) => {
    let timeMs = 0;
    return steps.map(({ afterMs, commentId, ...row }) => {
      timeMs += afterMs;
      return { ...row, commentId: row.kind === COMMENT ? commentId : '', stamp: timeMs * 1000 };
    });
  });

/** Every item at least once, in any order. */
const deliveriesOf = (gen, items) =>
  gen(fc.shuffledSubarray, [...items, ...gen(fc.subarray, items)]).concat(
    gen(fc.shuffledSubarray, items, { minLength: items.length }),
  );

/** Plays the rows in their true order. */
function expectedOf(rows) {
  const engagements = new Map();
  for (const { userId, post, kind, commentId, stamp, isOn } of rows) {
    const name = `${userId} ${POSTS.indexOf(post)} ${kind}`;
    const engagement = engagements.getOrInsert(name, { userId, post, kind, live: new Set() });
    if (isOn) engagement.minute ??= Math.floor(stamp / 60e6);
    engagement.live[isOn ? 'add' : 'delete'](commentId);
  }
  return [...engagements.values()].filter(({ live }) => live.size > 0);
}

/** What a worker would write after each arrival, from the rows stored by then. */
function writesFor(arrivals) {
  const stored = new Set();
  return arrivals.flatMap((row) =>
    creditsOf([...stored.add(row)].filter(({ userId, post }) => userId === row.userId && post === row.post)),
  );
}

/** The credits that are on, in a store where the highest version wins. */
function heatAfter(writes) {
  const kept = new Map();
  for (const credit of writes) {
    const name = `${credit.minute} ${credit.who.toString('hex')}`;
    if (credit.version > (kept.get(name)?.version ?? 0)) kept.set(name, credit);
  }
  return labels([...kept.values()].filter(({ isOn }) => isOn));
}

const labels = (items, field = 'minute') =>
  items.map((item) => `${POSTS.indexOf(item.post)} ${item.kind} ${item[field]}`).sort();

test('in whatever order rows arrive and credits land, what stands is credited once, to its first minute', async () => {
  const property = fc.property(histories, fc.gen(), (rows, gen) => {
    const writes = deliveriesOf(gen, writesFor(deliveriesOf(gen, rows)));
    expect(heatAfter(writes)).toEqual(labels(expectedOf(rows)));
  });
  await fc.assert(property, RUNS);
});

test("withdrawals overrule all of a user's credits, also when made from a part of the rows at a time", async () => {
  const property = fc.property(histories, fc.gen(), (rows, gen) => {
    const withdrawals = rows.filter(({ userId }) => userId === 'ann').flatMap((row) => withdrawalsOf([row]));
    const writes = deliveriesOf(gen, [...writesFor(deliveriesOf(gen, rows)), ...withdrawals]);
    expect(heatAfter(writes)).toEqual(labels(expectedOf(rows).filter(({ userId }) => userId !== 'ann')));
  });
  await fc.assert(property, RUNS);
});

test('standing gives one row for each engagement that stands, whatever the order of the rows', async () => {
  const property = fc.property(histories, fc.gen(), (rows, gen) => {
    expect(labels(standing(deliveriesOf(gen, rows)), 'userId')).toEqual(labels(expectedOf(rows), 'userId'));
  });
  await fc.assert(property, RUNS);
});
