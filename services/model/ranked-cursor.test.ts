import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createTokenCipher } from '../platform/token-cipher/token-cipher.ts';
import { firstKeyAt, importedKey, keyBytes } from './key.ts';
import { PageTokens } from './page-token.ts';
import { RankedCursor } from './ranked-cursor.ts';
import { AUTHOR_GAP } from './ranking.ts';

const cipher = createTokenCipher(Buffer.from('secret'));
const tokens = new PageTokens(cipher, 'ranked', 'reader', 'default');
const keys = Array.from({ length: 1000 }, (_, index) => importedKey(index, Buffer.from(String(index))));
const walk = { before: firstKeyAt(5000), isOnBoard: false };
const first = RankedCursor.parse(tokens, '');

test('a token remembers all that a walk has shown, and its last posts in full', async () => {
  const property = fc.property(fc.array(fc.nat(8), { maxLength: 12 }), fc.boolean(), (sizes, isOnBoard) => {
    let [cursor, count] = [first, 0];
    for (const size of sizes) {
      const token = cursor.tokenAfter(tokens, keys.slice(count, count + size), { ...walk, isOnBoard });
      [cursor, count] = [RankedCursor.parse(tokens, token), count + size];
      expect(cursor).toMatchObject({ before: walk.before, isOnBoard, isFirst: false });
      expect(cursor.preceding).toEqual(keys.slice(0, count).slice(-AUTHOR_GAP));
    }
    expect(keys.filter((key) => !cursor.accepts(key))).toEqual(keys.slice(0, count));
  });
  await fc.assert(property, { seed: 1 });
});

test('a walk ends at 1,000 posts, and its longest token can be read', () => {
  const cursor = RankedCursor.parse(tokens, first.tokenAfter(tokens, keys.slice(0, 999), walk));
  expect(keys.filter((key) => cursor.accepts(key))).toEqual(keys.slice(999));
  expect(cursor.tokenAfter(tokens, keys.slice(999), walk)).toBe('');
});

test('a token that is not encrypted is refused, so its fields cannot be forged', () => {
  const forged = tokens.writePlaintext({ case: 'ranked', value: { before: keyBytes(walk.before) } });
  expect(() => RankedCursor.parse(tokens, forged)).toThrow(/page_token is damaged/);
});
