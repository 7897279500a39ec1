import { createCipheriv, createDecipheriv, createSecretKey, hash, type KeyObject } from 'node:crypto';
import { digestOf } from '../bytes.ts';

const ALGORITHM = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Authenticated encryption under a key that all processes share. */
export interface TokenCipher {
  /** Deterministic. The result can be decrypted only with the same `context`, which must be self-delimiting. */
  encrypt(plaintext: Buffer, context: string): Buffer;
  /** Returns undefined if `encrypted` was modified, or was encrypted with another key or `context`. */
  decrypt(encrypted: Buffer, context: string): Buffer | undefined;
}

export function createTokenCipher(secret: Uint8Array): TokenCipher {
  const key: KeyObject = createSecretKey(digestOf('encryption', secret));
  const nonceKey = digestOf('nonce', secret).toString('hex');
  return {
    encrypt(plaintext, context) {
      // A synthetic nonce: it repeats only with its input, so every replica returns the same token for the same page.
      // Truncation rules out length extension, and this costs a quarter of an HMAC.
      const nonce = hash('sha256', nonceKey + context + plaintext.toString('latin1'), 'buffer').subarray(
        0,
        NONCE_BYTES,
      );
      const cipher = createCipheriv(ALGORITHM, key, nonce).setAAD(Buffer.from(context));
      return Buffer.concat([nonce, cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
    },
    decrypt(encrypted, context) {
      if (encrypted.length < NONCE_BYTES + TAG_BYTES) return undefined;
      const decipher = createDecipheriv(ALGORITHM, key, encrypted.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(context));
      decipher.setAuthTag(encrypted.subarray(-TAG_BYTES));
      const plaintext = decipher.update(encrypted.subarray(NONCE_BYTES, -TAG_BYTES));
      try {
        decipher.final();
      } catch {
        return undefined;
      }
      return plaintext;
    },
  };
}
