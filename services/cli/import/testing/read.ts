import { Readable } from 'node:stream';
import { type JsonObject, toJson } from '@bufbuild/protobuf';
import { Report } from '../../report.ts';
import { type Batch, toBatches } from '../batches.ts';
import type { ImportKind, ReadOptions } from '../row-kind.ts';
import { readRows } from '../rows.ts';

export interface Reading {
  batches: AsyncIterable<Batch>;
  report: Report;
  /** What has been written to stderr so far. */
  messages: string[];
}

export function startReading(kind: ImportKind, file: string | (string | Buffer)[], options: ReadOptions = {}): Reading {
  const messages: string[] = [];
  const report = new Report({ write: (text) => messages.push(text.trimEnd()) });
  const bytes = Readable.from([file].flat().map((chunk) => Buffer.from(chunk)));
  return { batches: toBatches(readRows({ bytes }, kind, options, report), kind, options, report), report, messages };
}

export async function read(
  kind: ImportKind,
  file: string | (string | Buffer)[],
  options?: ReadOptions,
): Promise<{ rows: JsonObject[]; messages: string[] }> {
  const { batches, messages } = startReading(kind, file, options);
  const rows: JsonObject[] = [];
  for await (const batch of batches)
    rows.push(...batch.rows.map((row) => toJson(batch.format.schema, row) as JsonObject));
  return { rows, messages };
}
