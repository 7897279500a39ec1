import type { FieldMask, Timestamp } from '@bufbuild/protobuf/wkt';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { Failure } from '../platform/errors.ts';
import { MAX_CLOCK_SKEW_MS } from '../platform/stamp.ts';

export const MAX_ID_BYTES = 128;
export const MAX_URI_BYTES = 2048;

export interface PageLimits {
  pageSize: number;
  maxPageSize: number;
}

export function invalidField(field: string, problem: string): Failure {
  return new Failure(ErrorReason.INVALID_FIELD, `${field} ${problem}`, field);
}

export function checkSize(field: string, size: number, limit: number, unit: string): void {
  if (size > limit) {
    throw new Failure(
      ErrorReason.FIELD_TOO_LARGE,
      `${field} has ${size} ${unit}; the limit is ${limit} ${unit}`,
      field,
    );
  }
}

/** Any Unicode is kept exactly, control characters included. */
export function checkText(field: string, text: string, maxBytes: number): void {
  if (!text.isWellFormed()) throw invalidField(field, 'is not valid Unicode');
  checkSize(field, Buffer.byteLength(text), maxBytes, 'bytes');
}

export function checkOptionalId(field: string, id: string): void {
  checkText(field, id, MAX_ID_BYTES);
}

export function checkId(field: string, id: string): void {
  if (id === '') throw invalidField(field, 'is required');
  checkOptionalId(field, id);
}

export function isId(id: string): boolean {
  return id !== '' && id.isWellFormed() && Buffer.byteLength(id) <= MAX_ID_BYTES;
}

export function checkIds(field: string, ids: readonly string[], limit: number): void {
  checkSize(field, ids.length, limit, 'ids');
  for (const [index, id] of ids.entries()) checkId(`${field}[${index}]`, id);
}

export function checkEveryoneOrOne(userId: string, everyone: boolean): void {
  checkOptionalId('user_id', userId);
  if (everyone === (userId !== '')) throw invalidField('user_id', 'or everyone is required, and not both');
}

/** Those that the mask names, or without one those that are given. */
export function partsToChange<Part extends string>(mask: FieldMask | undefined, given: Record<Part, unknown>): Part[] {
  const all = Object.keys(given) as Part[];
  const parts = mask?.paths.length ? ([...new Set(mask.paths)] as Part[]) : all.filter((part) => given[part]);
  if (parts.length === 0 || !parts.every((part) => all.includes(part)))
    throw invalidField('update_mask', `must name some of ${all.join(', ')}`);
  return parts;
}

export function listNotFound(): Failure {
  return new Failure(ErrorReason.LIST_NOT_FOUND, 'the user has no such list', 'list_id');
}

export function pageSizeOf(asked: number, limits: PageLimits): number {
  if (asked < 0) throw invalidField('page_size', 'is negative');
  return Math.min(asked || limits.pageSize, limits.maxPageSize);
}

/** Rounded down, where the library's `timestampMs` rounds to the nearest. */
export function wholeMs({ seconds, nanos }: Timestamp): number {
  return Number(seconds) * 1000 + Math.floor(nanos / 1e6);
}

/** An imported time in milliseconds. One in the future would pin a post to the top of every feed. */
export function pastTimeMs(field: string, time: Timestamp): number {
  if (time.nanos < 0 || time.nanos >= 1e9) throw invalidField(field, 'is not a valid time');
  const timeMs = wholeMs(time);
  if (timeMs < 0) throw invalidField(field, 'is before 1970');
  if (timeMs > Date.now() + MAX_CLOCK_SKEW_MS) throw invalidField(field, 'is in the future');
  return timeMs;
}

/** An id of the server's making, from 16 bytes or more of randomness or hash. */
export function madeId(bytes: Buffer): string {
  return bytes.toString('hex', 0, 16);
}
