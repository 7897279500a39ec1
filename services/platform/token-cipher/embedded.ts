import type { Sqlite } from '../sqlite.ts';
import { createTokenCipher, type TokenCipher } from './token-cipher.ts';

export function loadEmbeddedTokenCipher(db: Sqlite): TokenCipher {
  const [[secret]] = db.rows('SELECT secret FROM token_key') as [[Buffer]];
  return createTokenCipher(secret);
}
