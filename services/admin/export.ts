import { toBinary } from '@bufbuild/protobuf';
import type { ExportRequest } from '../../gen/feedmesh/v1/admin_pb.ts';
import { type Record, RecordSchema } from '../../gen/feedmesh/v1/record_pb.ts';
import { checkEveryoneOrOne } from '../model/fields.ts';
import { readStep } from '../model/listing.ts';
import { PageTokens } from '../model/page-token.ts';
import { ByteBudget, MAX_REPLY_BYTES } from '../model/reply-size.ts';
import { asBuffer, digestOf } from '../platform/bytes.ts';
import { joinSections, type Section } from '../platform/sections.ts';
import { OWNED_FACTS } from './import.ts';
import { BATCH_TIMEOUT, type Parts } from './parts.ts';

export async function exportPage(
  { owners, tokenCipher }: Parts,
  { userId, everyone, pageToken }: ExportRequest,
): Promise<{ records: Record[]; nextPageToken: string }> {
  checkEveryoneOrOne(userId, everyone);
  const sections = OWNED_FACTS.map(
    ([owner]): Section<Record> =>
      async (cursor) => {
        const page = await owners[owner].exportRecords({ userId, cursor }, BATCH_TIMEOUT);
        return { items: page.records, cursor: page.cursor };
      },
  );
  const { items, nextPageToken } = await readStep(
    splitExportSteps(joinSections(...sections)),
    new PageTokens(tokenCipher, 'export', userId),
    pageToken,
  );
  return { records: items, nextPageToken };
}

/** Larger than other pages, because each part of a split step reads the whole step again. */
const MAX_EXPORT_PAGE_BYTES = MAX_REPLY_BYTES / 2;
/** The first byte of a cursor inside a step. That of a `joinSections` cursor is a section index. */
const SPLIT_CURSOR_TAG = 0xff;
const HEADER_BYTES = 3;
const FINGERPRINT_BYTES = 12;

/**
 * Splits each step of `section` whose posts and comments exceed `MAX_EXPORT_PAGE_BYTES`. A step's other records total
 * under 1 MiB. The cursor of a split step lists the records already returned by fingerprint and not by index, so that
 * a concurrent deletion causes no gap.
 */
function splitExportSteps(section: Section<Record>): Section<Record> {
  return async (cursor) => {
    const { stepCursor, fingerprints } = decodeCursor(asBuffer(cursor));
    const step = await section(stepCursor);
    const returned = new Set(fingerprints);
    const pending = returned.size > 0 ? step.items.filter((item) => !returned.has(getFingerprint(item))) : step.items;
    const items = new ByteBudget(MAX_EXPORT_PAGE_BYTES).takePrefix(pending, getContentBytes);
    if (items.length === pending.length) return { items, cursor: step.cursor };
    return { items, cursor: encodeCursor(stepCursor, [...fingerprints, ...items.map(getFingerprint)]) };
  };
}

function getContentBytes(record: Record): number {
  return record.fact.case === 'post' || record.fact.case === 'comment' ? toBinary(RecordSchema, record).length : 0;
}

/** A post is identified by its id, so that an edit between two pages does not repeat it. */
function getFingerprint(record: Record): string {
  const identity = record.fact.case === 'post' ? record.fact.value.id : toBinary(RecordSchema, record);
  return digestOf(record.fact.case ?? '', identity).toString('latin1', 0, FINGERPRINT_BYTES);
}

function encodeCursor(stepCursor: Uint8Array, fingerprints: readonly string[]): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, SPLIT_CURSOR_TAG);
  header.writeUInt16BE(fingerprints.length, 1);
  return Buffer.concat([header, Buffer.from(fingerprints.join(''), 'latin1'), stepCursor]);
}

function decodeCursor(cursor: Buffer): { stepCursor: Buffer; fingerprints: string[] } {
  if (cursor[0] !== SPLIT_CURSOR_TAG) return { stepCursor: cursor, fingerprints: [] };
  const getOffset = (index: number): number => HEADER_BYTES + index * FINGERPRINT_BYTES;
  const fingerprints = Array.from({ length: cursor.readUInt16BE(1) }, (_, index) =>
    cursor.toString('latin1', getOffset(index), getOffset(index + 1)),
  );
  return { stepCursor: cursor.subarray(getOffset(fingerprints.length)), fingerprints };
}
