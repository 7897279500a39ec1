import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { walkPages } from '../host/testing/api.ts';
import { createTokenCipher } from '../platform/token-cipher/token-cipher.ts';
import { SCAN_BUDGET } from './fill-page.ts';
import { listingOf, NO_ENTRIES, parseListingQuery, readListing } from './listing.ts';
import { PageTokens } from './page-token.ts';

const LIMITS = { pageSize: 20, maxPageSize: 100 };
const cipher = createTokenCipher(Buffer.from('secret'));
const tokens = new PageTokens(cipher, 'listing');

/** Latest first, three to a stamp. */
const entriesOf = (count) =>
  Array.from({ length: count }, (_, index) => ({
    index,
    segment: 0,
    stamp: 10_000 - Math.floor(index / 3),
    sourceId: `😀${9 - (index % 3)}`,
  }));

function read(listing, isShown, pageSize, pageToken = '') {
  const show = async (entries) => entries.map(({ index }) => (isShown(index) ? index : undefined));
  return readListing(parseListingQuery({ pageSize, pageToken }, LIMITS, tokens), listing, show);
}
const walk = async (listing, isShown, pageSize, from = '') =>
  (await walkPages((token) => read(listing, isShown, pageSize, token), from)).map(({ items }) => items);

test('a walk gives what is shown once each, in order, and every page but the last is full', async () => {
  const flags = fc.array(fc.boolean(), { maxLength: 60, size: 'max' });
  const property = fc.asyncProperty(flags, fc.integer({ min: 1, max: 8 }), async (shown, size) => {
    const pages = await walk(listingOf(entriesOf(shown.length).reverse()), (index) => shown[index], size);
    expect(pages.flat()).toEqual([...shown.keys()].filter((index) => shown[index]));
    expect(pages.slice(0, -1).filter((page) => page.length !== size)).toEqual([]);
    expect(pages.at(-1).length).toBeLessThanOrEqual(size);
  });
  await fc.assert(property, { seed: 1 });
});

test('a listing that ends with its page gives no token', async () => {
  expect(await walk(listingOf(entriesOf(2)), () => true, 2)).toEqual([[0, 1]]);
  expect(await walk(NO_ENTRIES, () => true, 2)).toEqual([[]]);
});

test('a hidden run longer than the scan budget gives an empty page, not the end', async () => {
  const last = 1.5 * SCAN_BUDGET;
  expect(await walk(listingOf(entriesOf(last + 1)), (index) => index === last, 5)).toEqual([[], [last]]);
});

test('the token of a page that ends on a hidden entry reveals neither its id nor the length of its id', async () => {
  const tokenLengths = new Set();
  for (const sourceId of ['hidden-account', 'hidden-account'.padEnd(128, '\x01')]) {
    const entries = entriesOf(SCAN_BUDGET * 1.5).map((entry) => ({ ...entry, stamp: 10_000 - entry.index, sourceId }));
    const { nextPageToken } = await read(listingOf(entries), () => false, 5);
    for (const offset of [0, 1])
      expect(Buffer.from(nextPageToken.slice(offset), 'base64url').includes('hidden-account')).toBe(false);
    expect(parseListingQuery({ pageSize: 0, pageToken: nextPageToken }, LIMITS, tokens).after.sourceId).toBe(sourceId);
    tokenLengths.add(nextPageToken.length);
  }
  expect(tokenLengths.size).toBe(1);
});

test('a walk goes on from an entry that has vanished', async () => {
  const entries = entriesOf(4);
  const { nextPageToken } = await read(listingOf(entries), () => true, 2);
  expect(await walk(listingOf(entries.toSpliced(1, 1)), () => true, 2, nextPageToken)).toEqual([[2, 3]]);
});

test.each([
  ['is of another position', tokens.write({ case: 'logOffset', value: 1 })],
  ["is another query's", new PageTokens(cipher, 'other').write({ case: 'listing', value: {} })],
  [
    'is not encrypted',
    tokens.writePlaintext({ case: 'listing', value: { paddedEdge: Buffer.alloc(13), edgeLength: 13 } }),
  ],
])('a token that %s is refused', (_, pageToken) => {
  expect(() => parseListingQuery({ pageSize: 0, pageToken }, LIMITS, tokens)).toThrow('page_token is damaged');
});
