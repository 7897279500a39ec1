import { type DescMessage, type JsonObject, type JsonValue, type Message, toJson } from '@bufbuild/protobuf';
import { escapeControls } from './report.ts';

export function toJsonObject(schema: DescMessage, message: Message): JsonObject {
  return toJson(schema, message, { useProtoFieldName: true }) as JsonObject;
}

/** One line that is safe to show on a terminal, and that JSON.parse reads back exactly. */
export function toJsonLine(object: JsonObject): string {
  return `${escapeControls(stringify(object))}\n`;
}

/** JSON.stringify, but for -0, which that writes as 0. */
function stringify(value: JsonValue): string {
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  return `{${Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`)}}`;
}
