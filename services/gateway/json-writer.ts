import { create, type DescField, type DescMessage, fromBinary, ScalarType, toJsonString } from '@bufbuild/protobuf';
import { LRUCache } from 'lru-cache';
import { NotificationSchema } from '../../gen/feedmesh/v1/notification_pb.ts';
import { ItemSchema, PostSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { toWire, type Wire } from '../model/wire.ts';
import type { Reply } from '../platform/rpc/routes.ts';

/** JSON in UTF-8, a byte to a character. It is sent as `latin1`, which is a plain copy. */
export type JsonBytes = string;

/** These differ for each viewer while their parts do not, so they are taken apart. Other messages are remembered whole. */
const ASSEMBLED: readonly DescMessage[] = [ItemSchema, NotificationSchema];
const VARINT = 0;
const DELIMITED = 2;
const ENTRY_BYTES = 150;
/** Text that JSON takes as it is, such as a page token. */
const PLAIN = /^[\w-]+$/;

interface FieldPlan {
  bit: number;
  /** For a repeated message, whose elements `write` gives one by one: what goes before the first. */
  listStart: JsonBytes | undefined;
  /** Gives `"name":value`, or nothing for a default. The field's tag is at `from`, and its value at `start`. */
  write(wire: Wire, from: number, start: number, end: number): JsonBytes;
}

/**
 * Writes replies as canonical Protobuf JSON. Pages arrive encoded, and decoding one costs more than making it did, so
 * their JSON is joined from pieces that are remembered by their encoded bytes. Equal bytes give equal text, so nothing
 * here can be stale. The pieces are the library's work, and so is any message with something unusual in it.
 */
export class JsonWriter {
  /** By tag. */
  private readonly plans = new Map<DescMessage, (FieldPlan | undefined)[]>();
  private readonly caches = new Map<DescMessage, LRUCache<Wire, JsonBytes>>();

  /** Posts get `cacheBytes`, and each other kind of piece an eighth of that. */
  constructor(private readonly cacheBytes: number) {}

  write(schema: DescMessage, reply: Reply<DescMessage>): JsonBytes {
    if (!(reply instanceof Uint8Array)) return bytesOf(toJsonString(schema, create(schema, reply)));
    return this.assemble(schema, toWire(reply), 0, reply.length);
  }

  private assemble(schema: DescMessage, wire: Wire, start: number, end: number): JsonBytes {
    const plans = this.plans.get(schema) ?? this.plan(schema);
    let json = '';
    let seen = 0;
    let openList: FieldPlan | undefined;
    for (let at = start; at < end;) {
      const from = at;
      const tag = wire.charCodeAt(at++);
      let size = 0;
      for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
        byte = wire.charCodeAt(at++);
        size += (byte & 127) * scale;
      }
      const valueStart = at;
      if ((tag & 7) === DELIMITED) at += size;
      const plan = plans[tag];
      // A field that comes again is merged with its first value.
      if (!plan || !(at <= end) || (seen & plan.bit && plan !== openList))
        return decode(schema, wire.slice(start, end));
      seen |= plan.bit;
      const piece = plan.write(wire, from, valueStart, at);
      if (plan === openList) {
        json += `,${piece}`;
        continue;
      }
      if (openList) json += ']';
      openList = plan.listStart ? plan : undefined;
      if (piece) json += (json && ',') + (plan.listStart ?? '') + piece;
    }
    return openList ? `{${json}]}` : `{${json}}`;
  }

  private plan(schema: DescMessage): (FieldPlan | undefined)[] {
    const plans = new Array<FieldPlan | undefined>(256).fill(undefined);
    for (const field of schema.fields.filter(({ number, oneof }) => number < 16 && !oneof)) {
      const isList = field.fieldKind === 'list';
      if (field.fieldKind === 'map' || (isList && !field.message)) continue;
      const label = `"${field.jsonName}":`;
      const isDelimited = field.message || field.scalar === ScalarType.STRING;
      plans[(field.number << 3) | (isDelimited ? DELIMITED : VARINT)] = {
        bit: 1 << field.number,
        listStart: isList ? `${label}[` : undefined,
        write: field.message ? this.messageWriter(field.message, isList ? '' : label) : scalarWriter(field, label),
      };
    }
    this.plans.set(schema, plans);
    return plans;
  }

  private messageWriter(schema: DescMessage, label: JsonBytes): FieldPlan['write'] {
    if (ASSEMBLED.includes(schema)) return (wire, _, start, end) => label + this.assemble(schema, wire, start, end);
    const maxSize = Math.ceil(schema === PostSchema ? this.cacheBytes : this.cacheBytes / 8);
    const sizeCalculation = (json: JsonBytes, key: Wire): number => json.length + key.length + ENTRY_BYTES;
    const cache = this.caches.getOrInsertComputed(schema, () => new LRUCache({ maxSize, sizeCalculation }));
    return (wire, _, start, end) => {
      const key = wire.slice(start, end);
      let json = cache.get(key);
      if (json === undefined) {
        json = decode(schema, key);
        // A copy, as the slice would keep its whole page alive.
        cache.set(toWire(Buffer.from(key, 'latin1')), json);
      }
      return label + json;
    };
  }
}

function scalarWriter(field: DescField, label: JsonBytes): FieldPlan['write'] {
  const alone = (record: Wire): JsonBytes => decode(field.parent, record).slice(1, -1);
  /** For flags, enums and small numbers, whose value is one byte. */
  const small: JsonBytes[] = [];
  return (wire, from, start, end) => {
    if (end - from === 2) {
      const value = wire.charCodeAt(from + 1);
      small[value] ??= alone(wire.slice(from, end));
      return small[value];
    }
    const text = wire.slice(start, end);
    return PLAIN.test(text) ? `${label}"${text}"` : alone(wire.slice(from, end));
  };
}

function decode(schema: DescMessage, wire: Wire): JsonBytes {
  return bytesOf(toJsonString(schema, fromBinary(schema, Buffer.from(wire, 'latin1'))));
}

function bytesOf(json: string): JsonBytes {
  return Buffer.from(json).toString('latin1');
}
