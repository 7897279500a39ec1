import type { FileHandle } from 'node:fs/promises';
import { readChunks } from '../../platform/file-chunks.ts';
import type { Problems } from '../report.ts';
import { ColumnNames } from './columns.ts';
import { detectDialect, listCandidateDialects } from './dialect-detection.ts';
import { DIALECTS } from './dialects.ts';
import { ImportError } from './errors.ts';
import { spoolLines } from './input.ts';
import { createDocumentSplitter, createKeyedReader, isJsonLines, type JsonLinesReader } from './json-lines.ts';
import { detectLayout } from './layout.ts';
import { isBlank, type Line, MAX_ROW_LENGTH, readLines } from './lines.ts';
import { createRecordReader, refuseExport } from './records.ts';
import type { ImportKind, RawRow, ReadOptions, RowKind } from './row-kind.ts';
import { TableReader } from './table.ts';

const SAMPLE_LINES = 1_000;
const SPOOL_CHUNK_BYTES = 65_536;
const SQL_DUMP = /^(?:(?:--|\/\*.*)\n)?-- (?:PostgreSQL database|MySQL|MariaDB) dump|^INSERT INTO \S+ .*VALUES/;

export interface Input {
  bytes: AsyncIterable<Buffer>;
  /** Reads the same bytes from the start. Unset, or returns undefined, if the input is a pipe. */
  reopen?(): Promise<AsyncIterable<Buffer> | undefined>;
}

/** Reads a file in whichever format its content shows. Consume each group of rows before asking for the next. */
export async function* readRows(
  input: Input,
  kind: ImportKind | RowKind,
  options: ReadOptions,
  problems: Problems,
): AsyncGenerator<Iterable<RawRow>> {
  const source = readLines(input.bytes, (start) =>
    'columns' in kind ? createDocumentSplitter(start, problems) : undefined,
  );
  let spool: FileHandle | undefined;

  async function createReader(head: Line[], isWholeFile: boolean): Promise<JsonLinesReader | TableReader> {
    const sample = head.filter((line) => !isBlank(line)).slice(0, SAMPLE_LINES);
    assertReadable(sample);
    if (!('columns' in kind)) return createRecordReader(sample);
    refuseExport(sample);
    const columnNames = new ColumnNames(kind, options.columns, problems);
    if (isJsonLines(sample)) return createKeyedReader(sample, columnNames);

    const layout = detectLayout({ head, sample }, kind, columnNames, options, problems);
    const dialects = options.dialect ? [options.dialect] : listCandidateDialects(sample, layout, kind);
    if (dialects.length === 1) return new TableReader(layout, columnNames, dialects[0] ?? 'csv');
    // The line that decides the dialect may be the last, and no row may be sent before it is known.
    const dialect = await detectDialect(isWholeFile ? [head] : await rereadLines(head), dialects, layout, columnNames);
    if (dialect !== 'csv') problems.note(`detected --dialect ${dialect} (${DIALECTS[dialect]})`);
    return new TableReader(layout, columnNames, dialect);
  }

  async function rereadLines(head: Line[]): Promise<AsyncIterable<Line[]>> {
    const bytes = await input.reopen?.();
    if (bytes) return readLines(bytes);
    spool = await spoolLines(prependLines(head, source));
    return readLines(readChunks(spool, SPOOL_CHUNK_BYTES));
  }

  try {
    const { head, isWholeFile } = await readHead(source);
    const reader = await createReader(head, isWholeFile);
    for await (const lines of spool ? readLines(readChunks(spool, SPOOL_CHUNK_BYTES)) : prependLines(head, source))
      yield reader.read(lines);
    yield reader.end();
  } finally {
    await source.return(undefined);
    await spool?.close();
  }
}

/** Reads enough lines for a sample, and leaves `source` open. */
async function readHead(source: AsyncIterator<Line[]>): Promise<{ head: Line[]; isWholeFile: boolean }> {
  let head: Line[] = [];
  while (head.length < SAMPLE_LINES && head.reduce((sum, line) => sum + line.text.length, 0) <= 2 * MAX_ROW_LENGTH) {
    const { done, value } = await source.next();
    if (done) return { head, isWholeFile: true };
    head = head.concat(value);
  }
  return { head, isWholeFile: false };
}

async function* prependLines(head: Line[], rest: AsyncIterable<Line[]>): AsyncGenerator<Line[]> {
  yield head;
  yield* rest;
}

function assertReadable(sample: Line[]): void {
  const [first, second] = sample;
  if (!first) throw new ImportError('the file has no rows');
  if (first.text.includes('\0')) throw new ImportError('the file is not text; save it as UTF-8 text');
  if (SQL_DUMP.test(`${first.text}\n${second?.text}`)) {
    throw new ImportError(
      'the file is an SQL script; restore it, and export the table with \\copy or with mysql --batch',
    );
  }
}
