// The codecs for bytes that are held as strings: Protobuf wire format, and the sections of a cached record.

import { create, type DescMessage, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { asBuffer } from '../platform/bytes.ts';

/**
 * Bytes, one to a character. Concatenating two encoded Protobuf messages gives the fields of both.
 * A string is one heap object, so it is much cheaper to keep and to copy than a typed array.
 */
export type Wire = string;

/** From this length, V8's `slice` returns a view that keeps its whole source alive. */
const MIN_SLICED_STRING_LENGTH = 13;
export const UINT32_BYTES = 4;

export function toWire(bytes: Uint8Array): Wire {
  return asBuffer(bytes).toString('latin1');
}

export function encodeWire<Schema extends DescMessage>(schema: Schema, fields: MessageInitShape<Schema>): Wire {
  return toWire(toBinary(schema, create(schema, fields)));
}

/** Encodes a field whose value is the message or the ASCII text in `body`. `fieldNumber` must be under 16. */
export function encodeField(fieldNumber: number, body: Wire): Wire {
  const tag = (fieldNumber << 3) | 2;
  const { length } = body;
  if (length < 0x80) return String.fromCharCode(tag, length) + body;
  if (length < 0x4000) return String.fromCharCode(tag, (length & 127) | 128, length >> 7) + body;
  return String.fromCharCode(tag) + encodeVarint(length) + body;
}

/** `value` must be an integer below 2 ** 32. */
export function encodeVarint(value: number): Wire {
  if (value < 0x80) return String.fromCharCode(value);
  return String.fromCharCode((value & 127) | 128) + encodeVarint(value >>> 7);
}

export function encodeUtf8(text: string): Wire {
  return isAscii(text) ? text : toWire(Buffer.from(text));
}

/** The result holds no reference to the string that `bytes` was sliced from. */
export function decodeUtf8(bytes: Wire): string {
  if (!isAscii(bytes)) return Buffer.from(bytes, 'latin1').toString();
  return bytes.length < MIN_SLICED_STRING_LENGTH ? bytes : ` ${bytes}`.slice(1);
}

/** For ids, a loop is faster than a regular expression. */
function isAscii(text: string): boolean {
  for (let index = 0; index < text.length; index++) if (text.charCodeAt(index) > 127) return false;
  return true;
}

export function encodeUint32(value: number): Wire {
  return String.fromCharCode(value & 255, (value >> 8) & 255, (value >> 16) & 255, value >>> 24);
}

/** The value must be below 2 ** 31. */
export function readUint32(bytes: Wire, offset: number): number {
  const low = bytes.charCodeAt(offset) | (bytes.charCodeAt(offset + 1) << 8);
  return low | (bytes.charCodeAt(offset + 2) << 16) | (bytes.charCodeAt(offset + 3) << 24);
}

/** Packs a record of sections: a header with the end offset of each, and then their bytes. */
export function packSections(sections: readonly Wire[]): Buffer {
  let offset = UINT32_BYTES * sections.length;
  const header = [offset, ...sections.map(({ length }) => (offset += length))];
  return Buffer.from(header.map((end) => encodeUint32(end + UINT32_BYTES)).join('') + sections.join(''), 'latin1');
}

/** Returns one section of the result of `packSections`, without reading the others. */
export function readSection(record: Wire, index: number): Wire {
  return record.slice(readUint32(record, UINT32_BYTES * index), readUint32(record, UINT32_BYTES * (index + 1)));
}
