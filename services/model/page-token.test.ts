import { expect, test } from 'vitest';
import { createTokenCipher } from '../platform/token-cipher/token-cipher.ts';
import { invalidToken, PageTokens } from './page-token.ts';

const createTokens = (secret, ...query) => new PageTokens(createTokenCipher(Buffer.from(secret)), ...query);
const tokens = createTokens('secret', 'home', 'ann');
const toPosition = (bytes) => ({ case: 'scanCursor', value: Buffer.from(bytes) });
const readCursor = (codec, token) => [...codec.read(token, 'scanCursor', { mayBePlaintext: () => true })];

test.each(['write', 'writePlaintext'])('%s is deterministic and URL-safe, and another process reads it', (method) => {
  for (const bytes of [[], [...Array(256).keys()]]) {
    const token = tokens[method](toPosition(bytes));
    expect(encodeURIComponent(token)).toBe(token);
    expect(createTokens('secret', 'home', 'ann')[method](toPosition(bytes))).toBe(token);
    expect(readCursor(createTokens('secret', 'home', 'ann'), token)).toEqual(bytes);
  }
});

test.each([
  [['home', 'Ann']],
  [['user', 'ann']],
  [['ann', 'home']],
  [['homea', 'nn']],
  [['home\0ann']],
  [['home', 'ann', '']],
])('a token is rejected by the query %j', (query) => {
  for (const token of [tokens.write(toPosition([1])), tokens.writePlaintext(toPosition([1]))])
    expect(() => readCursor(createTokens('secret', ...query), token)).toThrow(invalidToken());
});

const plaintextToken = tokens.writePlaintext(toPosition('payload'));

test.each([
  ['empty', ''],
  ['truncated', plaintextToken.slice(0, -2)],
  ['not base64url', `${plaintextToken}!`],
  ['too long', tokens.writePlaintext(toPosition('x'.repeat(20_000)))],
  ['of another position', tokens.write({ case: 'logOffset', value: 1 })],
  ['encrypted with another secret', createTokens('other', 'home', 'ann').write(toPosition([1]))],
])('a token that is %s is rejected', (_, token) => {
  expect(() => readCursor(tokens, token)).toThrow(invalidToken());
});

test('a token of version 0.3.0 is rejected with the advice to start again', () => {
  // The version byte, a query hash, and the position of a timeline's later page.
  const token = Buffer.from(`\x01hashw${'k'.repeat(16)}`, 'latin1').toString('base64url');
  for (const oldToken of [token, `F${token}`])
    expect(() => tokens.read(oldToken, 'feed')).toThrow('issued by an earlier version; start again without it');
});

test('a plaintext token is rejected unless its reader allows one', () => {
  expect(() => tokens.read(plaintextToken, 'scanCursor')).toThrow(invalidToken());
  expect(() => tokens.read(plaintextToken, 'scanCursor', { mayBePlaintext: () => false })).toThrow(invalidToken());
});

test('an encrypted token is rejected if it is truncated or any character is changed', () => {
  // 35 bytes of overhead and 7 of cursor leave no unused bits in base64.
  const token = tokens.write(toPosition('7 bytes'));
  for (let index = 0; index < token.length; index++) {
    const changed = [...token].with(index, token[index] === 'A' ? 'B' : 'A').join('');
    for (const damaged of [changed, token.slice(0, index)])
      expect(() => readCursor(tokens, damaged)).toThrow(invalidToken());
  }
});
