import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Message } from '@bufbuild/protobuf';
import { toJsonLine, toJsonObject } from '../json-line.ts';
import type { Problems, Report } from '../report.ts';
import { BadRow, ImportError } from './errors.ts';
import { readRestrictions } from './restrictions.ts';
import type { BatchFormat, ImportKind, RawRow, ReadOptions } from './row-kind.ts';

/** 900 KB, less room for the load id. */
const MAX_BATCH_BYTES = 900_000 - 200;

export interface Batch {
  format: BatchFormat;
  rows: Message[];
  /** The line each row starts on. */
  lines: number[];
  /** An upper bound on the encoded size of `rows`. */
  byteCount: number;
}

/** Converts rows to messages, in batches as large as a request allows. Bad rows go to `problems`. */
export async function* toBatches(
  groups: AsyncIterable<Iterable<RawRow>>,
  kind: ImportKind,
  options: ReadOptions,
  problems: Problems,
): AsyncGenerator<Batch> {
  function convert(raw: RawRow): { row: Message; format: BatchFormat; bytes: number } | undefined {
    try {
      if ('fault' in raw) throw new BadRow(raw.fault);
      const { fields, restrictionColumns } = raw;
      const restrictions = readRestrictions(fields, restrictionColumns, options.dateOrder);
      const row = kind.toRow(fields, options, restrictions);
      if (!row) {
        problems.skip();
        return undefined;
      }
      const format: BatchFormat = row.$typeName === kind.schema.typeName ? kind : (kind.recordFormat ?? kind);
      const bytes = format.encodedBytes(row);
      if (bytes > MAX_BATCH_BYTES) throw new BadRow(`too big for a request, at ${Math.ceil(bytes / 1000)} KB`);
      return { row, format, bytes };
    } catch (error) {
      if (error instanceof ImportError) throw new ImportError(`line ${raw.line}: ${error.message}`);
      if (!(error instanceof BadRow)) throw error;
      problems.reject(raw.line, error.message);
      return undefined;
    }
  }

  const openBatches = new Map<BatchFormat, Batch>();
  let failure: unknown;
  try {
    for await (const group of groups) {
      for (const raw of group) {
        const converted = convert(raw);
        if (!converted) continue;
        const { row, format, bytes } = converted;
        let batch = openBatches.get(format);
        if (!batch || batch.rows.length === format.maxBatchRows || batch.byteCount + bytes > MAX_BATCH_BYTES) {
          if (batch) yield batch;
          batch = { format, rows: [], lines: [], byteCount: 0 };
          openBatches.set(format, batch);
        }
        batch.rows.push(row);
        batch.lines.push(raw.line);
        batch.byteCount += bytes;
      }
    }
  } catch (error) {
    // The rows read before the failure are still good.
    failure = error;
  }
  yield* openBatches.values();
  if (failure) throw failure;
}

/** Prints the rows that would be sent, as JSON Lines that import to the same result. */
export async function printRows(stdout: Writable, batches: AsyncIterable<Batch>, report: Report): Promise<void> {
  async function* render(): AsyncGenerator<string> {
    for await (const { format, rows } of batches) {
      report.added += rows.length;
      yield rows
        .map((row) => toJsonObject(format.schema, row))
        .map((json) => toJsonLine(format.flatten?.(json) ?? json))
        .join('');
    }
  }
  try {
    await pipeline(render, stdout, { end: false });
  } catch (error) {
    // A reader such as `head` has seen all it wants.
    if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  }
}
