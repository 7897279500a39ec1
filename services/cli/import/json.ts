import type { JsonObject, JsonValue } from '@bufbuild/protobuf';
import { MAX_CUSTOM_DEPTH } from '../../model/custom.ts';
import { messageOf } from '../report.ts';
import { BadRow } from './errors.ts';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const SURROGATE_ESCAPE = /\\ud[89a-f]/i;

/** JSON.parse, but an integer that a double cannot hold comes back as a string of its digits. */
export function parseJson(text: string, what: string): JsonValue {
  return parseJsonDoubles(/\d{16}/.test(text) ? text.replace(STRING_OR_NUMBER, quoteUnsafeInteger) : text, what);
}

/** JSON.parse, for text in which every number is a double. */
export function parseJsonDoubles(text: string, what: string): JsonValue {
  try {
    return JSON.parse(text, SURROGATE_ESCAPE.test(text) ? refuseLoneSurrogates : undefined);
  } catch (error) {
    throw new BadRow(`${what} is not valid JSON: ${messageOf(error)}`);
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function quoteUnsafeInteger(token: string): string {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
}

/** UTF-8 cannot carry one, so encoding would silently replace it. */
function refuseLoneSurrogates(key: string, value: unknown): unknown {
  if (key.isWellFormed() && (typeof value !== 'string' || value.isWellFormed())) return value;
  throw new Error('a string holds half of a surrogate pair');
}

/** The server checks it too, but much deeper data would fail the decoding of its whole batch. */
export function checkCustomDepth(custom: unknown): void {
  if (nestsDeeperThan(MAX_CUSTOM_DEPTH, custom)) throw new BadRow(`custom nests over ${MAX_CUSTOM_DEPTH} levels deep`);
}

function nestsDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => nestsDeeperThan(levels - 1, child));
}

const UUID_SUBTYPE = '04';

/**
 * Replaces the type wrappers of MongoDB Extended JSON, relaxed or canonical, with plain values. Other wrappers stay
 * objects, which an id or a time rejects. So does whatever is nested deeper than any column allows.
 */
export function unwrapExtendedJson(value: JsonValue, depth = 0): JsonValue {
  if (depth > MAX_CUSTOM_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item) => unwrapExtendedJson(item, depth + 1));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, member]) => [key, unwrapExtendedJson(member, depth + 1)] as const);
  const [only] = entries.length === 1 ? entries : [];
  return (only && unwrapValue(...only)) ?? Object.fromEntries(entries);
}

function unwrapValue(type: string, content: JsonValue): JsonValue | undefined {
  if (type === '$date' && typeof content === 'number') return new Date(content).toJSON() ?? undefined;
  if (type === '$binary' && isJsonObject(content) && content.subType === UUID_SUBTYPE) {
    const hex = Buffer.from(String(content.base64), 'base64').toString('hex');
    return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }
  if (typeof content !== 'string') return undefined;
  switch (type) {
    case '$oid':
    case '$uuid':
    case '$date':
    case '$numberDecimal':
      return content;
    case '$numberInt':
    case '$numberLong':
      return /^-?\d+$/.test(content) && Number.isSafeInteger(Number(content)) ? Number(content) : content;
    case '$numberDouble':
      return Number.isFinite(Number(content)) ? Number(content) : undefined;
    default:
      return undefined;
  }
}
