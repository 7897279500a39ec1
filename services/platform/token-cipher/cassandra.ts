import type { Background } from '../background.ts';
import type { Cassandra } from '../cassandra.ts';
import { unavailable } from '../errors.ts';
import { createTokenCipher, type TokenCipher } from './token-cipher.ts';

const RETRY_INTERVAL_MS = 100;

/** Reads the key once. If that fails, it retries in the background, and the cipher throws `UNAVAILABLE` until `isLoaded`. */
export async function loadCassandraTokenCipher(
  db: Cassandra,
  background: Background,
): Promise<TokenCipher & { isLoaded(): boolean }> {
  let cipher: TokenCipher | undefined;
  const loadKey = async (): Promise<void> => {
    if (cipher) return;
    const [row] = await db.run<{ first_half: object; second_half: object }>(
      'SELECT first_half, second_half FROM token_key WHERE id = 0',
    );
    if (!row) throw new Error('table token_key is empty: restore it with the rest of the keyspace');
    cipher = createTokenCipher(Buffer.from(`${row.first_half}${row.second_half}`));
  };
  const getCipher = (): TokenCipher => {
    if (!cipher) throw unavailable('Cassandra');
    return cipher;
  };
  await loadKey().catch(() => background.repeat('loading the page token key', RETRY_INTERVAL_MS, loadKey));
  return {
    isLoaded: () => cipher !== undefined,
    encrypt: (plaintext, context) => getCipher().encrypt(plaintext, context),
    decrypt: (encrypted, context) => getCipher().decrypt(encrypted, context),
  };
}
