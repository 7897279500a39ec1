// A set of ids that is searched in its packed form. The layout is: the id count and a random hash seed; a hash table
// with open addressing, whose slots hold 0 or the offset of an entry; and the entries, each a length byte and the UTF-8.

import { randomInt } from 'node:crypto';
import type { Ids } from '../model/visibility.ts';
import { decodeUtf8, encodeUint32, encodeUtf8, readUint32, UINT32_BYTES, type Wire } from '../model/wire.ts';

const SLOTS_PER_ID = 1.5;
const SLOTS_OFFSET = 2 * UINT32_BYTES;

export const NO_IDS: Ids = new Set<string>();

/** `ids` must be distinct, and of at most 255 bytes each. */
export function packIds(ids: readonly string[]): Wire {
  if (ids.length === 0) return '';
  // Users cannot choose ids that collide, as they do not know the seed.
  const seed = randomInt(2 ** 30);
  const slots = new Uint32Array(getSlotCount(ids.length));
  let offset = SLOTS_OFFSET + slots.byteLength;
  const entries = ids.map(encodeUtf8).map((id) => {
    let slotIndex = hashId(id, seed) % slots.length;
    while (slots[slotIndex] !== 0) slotIndex = (slotIndex + 1) % slots.length;
    slots[slotIndex] = offset;
    offset += 1 + id.length;
    return String.fromCharCode(id.length) + id;
  });
  return [ids.length, seed, ...slots].map(encodeUint32).join('') + entries.join('');
}

/** Takes constant time. The result iterates in the order that `packIds` was given. */
export function openIds(packed: Wire): Ids {
  return packed === '' ? NO_IDS : new PackedIds(packed);
}

class PackedIds implements Ids {
  readonly size: number;
  private readonly seed: number;

  constructor(private readonly packed: Wire) {
    this.size = readUint32(packed, 0);
    this.seed = readUint32(packed, UINT32_BYTES);
  }

  has(id: string): boolean {
    const { packed } = this;
    const [bytes, slotCount] = [encodeUtf8(id), getSlotCount(this.size)];
    for (let slotIndex = hashId(bytes, this.seed) % slotCount; ; slotIndex = (slotIndex + 1) % slotCount) {
      const offset = readUint32(packed, SLOTS_OFFSET + UINT32_BYTES * slotIndex);
      if (offset === 0) return false;
      if (packed.charCodeAt(offset) === bytes.length && packed.startsWith(bytes, offset + 1)) return true;
    }
  }

  [Symbol.iterator](): Iterator<string> {
    const { packed } = this;
    const ids: string[] = [];
    for (let offset = SLOTS_OFFSET + UINT32_BYTES * getSlotCount(this.size); offset < packed.length;) {
      const end = offset + 1 + packed.charCodeAt(offset);
      ids.push(decodeUtf8(packed.slice(offset + 1, end)));
      offset = end;
    }
    return ids.values();
  }
}

function getSlotCount(idCount: number): number {
  return Math.floor(idCount * SLOTS_PER_ID) + 1;
}

function hashId(id: Wire, seed: number): number {
  let hash = seed;
  for (let index = 0; index < id.length; index++) {
    hash = Math.imul(hash ^ id.charCodeAt(index), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  return hash >>> 2;
}
