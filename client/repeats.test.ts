import { expect, test } from 'vitest';
import { REMEMBERED, Repeats } from './repeats.ts';

test('a post, its reposts and a repost made anew each come once', () => {
  const post = { id: 'p' };
  const distinct = [
    { post, repostedBy: '' },
    { post, repostedBy: 'ann', repostTime: { seconds: 1n, nanos: 0 } },
    { post, repostedBy: 'bob', repostTime: { seconds: 1n, nanos: 0 } },
    { post, repostedBy: 'bob', repostTime: { seconds: 2n, nanos: 0 } },
  ];
  expect(new Repeats().newItems([...distinct, ...structuredClone(distinct)])).toEqual(distinct);
});

test('it remembers the latest events, and forgets old ones', () => {
  const events = Array.from({ length: 2 * REMEMBERED + 1 }, (_, index) => ({ id: `${index}` }));
  const repeats = new Repeats();
  expect(repeats.newEvents(events)).toHaveLength(events.length);
  expect(repeats.newEvents([...events.slice(-REMEMBERED), events[0]])).toEqual([events[0]]);
});
