import { fromJson, type JsonObject, type JsonValue, toBinary } from '@bufbuild/protobuf';
import { StructSchema } from '@bufbuild/protobuf/wkt';
import { checkSize, checkText, invalidField } from './fields.ts';

export const MAX_CUSTOM_DEPTH = 16;

/** Whatever passes can be sent to every client, as Protobuf and as JSON. */
export function checkCustom(custom: JsonObject | undefined, maxBytes: number): void {
  if (!custom) return;
  checkValue(custom, 1, maxBytes);
  checkSize('custom', toBinary(StructSchema, fromJson(StructSchema, custom)).length, maxBytes, 'bytes');
}

function checkValue(value: JsonValue, depth: number, maxBytes: number): void {
  if (typeof value === 'string') checkText('custom', value, maxBytes);
  if (typeof value === 'number' && !Number.isFinite(value))
    throw invalidField('custom', 'has a number that is not finite');
  if (typeof value !== 'object' || value === null) return;
  checkSize('custom', depth, MAX_CUSTOM_DEPTH, 'levels');
  for (const [name, member] of Object.entries(value)) {
    checkText('custom', name, maxBytes);
    checkValue(member, depth + 1, maxBytes);
  }
}
