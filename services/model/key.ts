import { randomFillSync } from 'node:crypto';
import { asBuffer, digestOf } from '../platform/bytes.ts';

/**
 * A post's 16 bytes, one to a character, so that `<` gives time order and a Map can hold it.
 * Six bytes of milliseconds; then for a live post a set bit, a sequence number and eight random bytes,
 * and for an imported one a clear bit and a hash.
 */
export type Key = string;

export const KEY_BYTES = 16;
export const MIN_KEY: Key = '\x00'.repeat(KEY_BYTES);
export const MAX_KEY: Key = '\xff'.repeat(KEY_BYTES);

const LIVE_BIT = 0x8000;
let lastTimeMs = 0;
let sequence = 0;

/** Keys made in one millisecond sort in the order they were made. */
export function newKey(nowMs: number = Date.now()): Key {
  sequence = nowMs === lastTimeMs ? (sequence + 1) % LIVE_BIT : 0;
  lastTimeMs = nowMs;
  const bytes = randomFillSync(Buffer.allocUnsafe(KEY_BYTES), 8);
  bytes.writeUInt16BE(LIVE_BIT | sequence, bytes.writeUIntBE(nowMs, 0, 6));
  return keyFrom(bytes);
}

/** The same content always gets the same key, so that an import can run twice. */
export function importedKey(timeMs: number, content: Uint8Array): Key {
  const bytes = digestOf(content);
  bytes.writeUIntBE(timeMs, 0, 6);
  bytes.writeUInt16BE(bytes.readUInt16BE(6) & ~LIVE_BIT, 6);
  return keyFrom(bytes);
}

/** The key of one version of a repost. An odd stamp says that it was made live, and so is news. */
export function repostKey(userId: string, post: Key, stamp: number): Key {
  const bytes = keyBytes(importedKey(Math.floor(stamp / 1000), digestOf(userId, post, String(stamp))));
  if (stamp % 2 === 1) bytes.writeUInt16BE(bytes.readUInt16BE(6) | LIVE_BIT, 6);
  return keyFrom(bytes);
}

/** Imported posts are history, which no poll returns. */
export function isNews(key: Key): boolean {
  return key.charCodeAt(6) >= LIVE_BIT >> 8;
}

export function timeOf(key: Key): number {
  let timeMs = 0;
  for (let index = 0; index < 6; index++) timeMs = timeMs * 256 + key.charCodeAt(index);
  return timeMs;
}

export function firstKeyAt(timeMs: number): Key {
  const bytes = Buffer.allocUnsafe(KEY_BYTES).fill(0);
  bytes.writeUIntBE(Math.max(0, timeMs), 0, 6);
  return keyFrom(bytes);
}

/** Spelt out, which takes half the time of a Buffer's `toString`. */
export function keyFrom(bytes: Uint8Array, at = 0): Key {
  if (bytes.length < at + KEY_BYTES) return asBuffer(bytes).toString('latin1', at);
  const byte = (index: number): number => bytes[at + index] as number;
  // biome-ignore format: eight bytes to a line
  return String.fromCharCode(
    byte(0), byte(1), byte(2), byte(3), byte(4), byte(5), byte(6), byte(7),
    byte(8), byte(9), byte(10), byte(11), byte(12), byte(13), byte(14), byte(15),
  );
}

export function keyBytes(key: Key): Buffer {
  return Buffer.from(key, 'latin1');
}

/** Sorts as the key does. */
export function keyHex(key: Key): string {
  return keyBytes(key).toString('hex');
}

/** Reads the key that the text starts with. */
export function keyFromHex(text: string): Key {
  return keyFrom(Buffer.from(text.slice(0, 2 * KEY_BYTES), 'hex'));
}

export function packKeys(keys: readonly Key[]): Buffer {
  return Buffer.from(keys.join(''), 'latin1');
}

export function unpackKeys(bytes: Uint8Array): Key[] {
  const keys: Key[] = [];
  for (let offset = 0; offset < bytes.length; offset += KEY_BYTES) keys.push(keyFrom(bytes, offset));
  return keys;
}

export const PRINT_BYTES = 5;

/** A key's random end, by which a token remembers it. */
export function printOf(key: Key): string {
  return key.slice(-PRINT_BYTES);
}

export function unpackPrints(prints: string): Set<string> {
  return new Set(prints.match(/[\s\S]{5}/g));
}

export function higherKey(a: Key, b: Key): Key {
  return a > b ? a : b;
}

export function lowerKey(a: Key, b: Key): Key {
  return a > b ? b : a;
}

export function newestFirst(a: Key, b: Key): number {
  return a === b ? 0 : a > b ? -1 : 1;
}
