import { hash } from 'node:crypto';

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** The same memory as a Buffer, which the drivers insist on. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** A copy to keep: a small Buffer is a slice of a pool, all of which it would keep alive. */
export function unpooled(bytes: Uint8Array): Buffer {
  return asBuffer(new Uint8Array(bytes));
}

/** SHA-256 of the parts. Each is prefixed with its length, so that no two lists hash the same text. */
export function digestOf(...parts: (string | Uint8Array)[]): Buffer {
  const chunks = parts.flatMap((part) => [Buffer.from(`${Buffer.byteLength(part)}:`), Buffer.from(part)]);
  return hash('sha256', Buffer.concat(chunks), 'buffer');
}

/** FNV-1a, with a value that no character has after each part. Cheap, and only for spreading and for catching mistakes. */
export function hashOf(parts: readonly string[]): number {
  let value = 0x811c9dc5;
  for (const part of parts) {
    for (let index = 0; index <= part.length; index++) {
      value = Math.imul(value ^ (index < part.length ? part.charCodeAt(index) : 0x10000), 0x01000193);
    }
  }
  return value;
}
