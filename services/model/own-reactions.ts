import { KEY_BYTES, type Key, MIN_KEY } from './key.ts';

/**
 * A user's reactions to the newest posts that they have reacted to, a byte to a character: the key above which it is
 * whole, then each post's key and flags. It is empty for a user who has none.
 */
export type OwnReactions = string;

export function packOwnReactions(flags: ReadonlyMap<Key, number>, wholeAbove: Key): Buffer {
  const entries = [...flags].map(([key, own]) => key + String.fromCharCode(own));
  return Buffer.from(entries.length > 0 || wholeAbove > MIN_KEY ? wholeAbove + entries.join('') : '', 'latin1');
}

/** Undefined for a post that is too old for `own` to tell. */
export function flagsIn(own: OwnReactions, key: Key): number | undefined {
  if (own === '') return 0;
  // All keys start alike, so the last byte tells them apart soonest.
  const last = key.charCodeAt(KEY_BYTES - 1);
  for (let at = KEY_BYTES; at < own.length; at += KEY_BYTES + 1) {
    if (own.charCodeAt(at + KEY_BYTES - 1) === last && own.startsWith(key, at)) return own.charCodeAt(at + KEY_BYTES);
  }
  return own.charCodeAt(0) < key.charCodeAt(0) || key > own.slice(0, KEY_BYTES) ? 0 : undefined;
}
