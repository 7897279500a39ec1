import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createTokenCipher } from '../platform/token-cipher/token-cipher.ts';
import { FeedCursor, MAX_REMEMBERED } from './feed-cursor.ts';
import { importedKey, keyBytes, newestFirst, newKey } from './key.ts';
import { invalidToken, PageTokens } from './page-token.ts';

const NOW = 1_700_000_000_000;
const cipher = createTokenCipher(Buffer.from('secret'));
const tokens = new PageTokens(cipher, 'home', 'ann');
const keysAt = (timeMs, length) => Array.from({ length }, () => newKey(timeMs)).reverse();

/** One page of `feed`, read as the timeline reads it. */
function readPage(feed, token, size, now = NOW) {
  const cursor = FeedCursor.parse(tokens, token, now);
  const rest = feed.filter((key) => key < cursor.before && key >= cursor.floor).sort(newestFirst);
  const keys = [];
  let position = cursor.before;
  while (rest.length > 0 && keys.length < size) {
    position = rest.shift();
    if (cursor.accepts(position)) keys.push(position);
    cursor.pass(position);
  }
  const floor = cursor.unpassedFloor(position);
  for (const key of rest) if (floor && key >= floor) cursor.pass(key);
  return { keys, isPoll: cursor.isPoll, ...cursor.tokensAfter(tokens, rest.length > 0 ? position : undefined) };
}

test('a walk goes on below its last key, and only its first page starts a poll', () => {
  const feed = [...keysAt(NOW, 2), importedKey(NOW - 1, Buffer.from('old'))];
  const first = readPage(feed, '', 2);
  expect(first.keys).toEqual(feed.slice(0, 2));
  expect(readPage([newKey(NOW + 1), ...feed], first.next, 2)).toEqual({
    keys: feed.slice(2),
    isPoll: false,
    next: '',
    newer: '',
  });
  expect(readPage(feed, first.newer, 2)).toMatchObject({ keys: [], isPoll: true, next: '' });
});

test('polls give each new post once, also if stored a minute late or between pages, and never an import', async () => {
  const steps = fc.array(
    fc.record({
      waitMs: fc.constantFrom(0, 1, 5000, 65_000, 200_000),
      lateByMs: fc.array(fc.constantFrom(0, 1, 30_000, 60_000), { maxLength: 4 }),
      size: fc.integer({ min: 1, max: 4 }),
    }),
    { maxLength: 15, size: 'max' },
  );
  const property = fc.property(steps, (history) => {
    let now = NOW;
    const feed = [...keysAt(NOW - 1000, 4), newKey(NOW - 100_000)];
    let page = readPage(feed, '', 2);
    const [news, polled] = [[], []];
    const poll = (size) => {
      page = readPage([...feed, ...news], page.newer, size, now);
      polled.push(...page.keys);
    };
    for (const { waitMs, lateByMs, size } of history) {
      now += waitMs;
      news.push(...lateByMs.map((lateMs) => newKey(now - lateMs)));
      feed.push(importedKey(now, Buffer.from(`${feed.length}`)));
      poll(size);
    }
    // One to finish a poll that is under way, and one for what came meanwhile.
    poll(100);
    poll(100);
    expect(polled.sort()).toEqual(news.sort());
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a token shrinks again once its keys are too old to matter', () => {
  const feed = keysAt(NOW, 50);
  const { newer } = readPage(feed, '', 5);
  expect(readPage(feed, newer, 5, NOW + 120_000).newer).toHaveLength(readPage([], '', 5).newer.length);
});

test('past the keys that a token can remember, a poll repeats but misses nothing, and its tokens still parse', () => {
  const old = keysAt(NOW, MAX_REMEMBERED + 5);
  const { newer } = readPage(old, '', 20);
  const news = keysAt(NOW + 1, 2 * MAX_REMEMBERED);
  const first = readPage([...news, ...old], newer, 1900);
  expect(first.next).toBe(first.newer);
  const second = readPage([...news, ...old], first.next, 1900);
  expect([...first.keys, ...second.keys]).toEqual([...news, ...old.slice(MAX_REMEMBERED)]);
});

test('a token of any kind is refused if it is cut or extended', () => {
  const feed = keysAt(NOW, 3);
  const { next, newer } = readPage(feed, '', 1);
  const continued = readPage([...keysAt(NOW + 1, 2), ...feed], newer, 1).next;
  for (const token of [next, newer, continued]) {
    const cuts = Array.from(token.slice(2), (_, index) => token.slice(0, index + 1));
    for (const damaged of [...cuts, `${token}xxxx`])
      expect(() => FeedCursor.parse(tokens, damaged, NOW)).toThrow(invalidToken());
  }
});

const before = keyBytes(newKey(NOW));
const since = { floorTime: before.subarray(0, 6) };

test.each([
  ['no field', {}],
  ['a short key', { before: before.subarray(1) }],
  ['a short time', { since: { floorTime: before.subarray(0, 5) } }],
  ['a short fingerprint', { since: { ...since, fingerprints: Buffer.alloc(4) } }],
  ["a poll's later page", { before, since, next: since }],
  ['awaited reposts', { before, awaitedReposts: Buffer.alloc(48) }],
])('a plaintext token with %s is refused', (_, value) => {
  expect(() => FeedCursor.parse(tokens, tokens.writePlaintext({ case: 'feed', value }), NOW)).toThrow(invalidToken());
});

test("a full page's token has its last item in plaintext, and any other position is encrypted", () => {
  const [lastItemKey, hiddenKey] = keysAt(NOW, 2);
  const cursor = FeedCursor.parse(tokens, '', NOW);
  const [full, partial] = [lastItemKey, undefined].map((key) => cursor.tokensAfter(tokens, hiddenKey, key).next);
  expect([full, partial].map((token) => tokens.isEncrypted(token, 'feed'))).toEqual([false, true]);
  expect([full, partial].map((token) => FeedCursor.parse(tokens, token, NOW).before)).toEqual([lastItemKey, hiddenKey]);
  expect(cursor.tokensAfter(tokens, undefined, lastItemKey).next).toBe('');
});
