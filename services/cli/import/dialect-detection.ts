import { getDelimiter, isQuotedIn } from './cells.ts';
import type { ColumnNames } from './columns.ts';
import type { CellRow, SplitResult } from './dialects.ts';
import { DIALECTS, type Dialect, hasQuoting } from './dialects.ts';
import { ImportError } from './errors.ts';
import type { Layout } from './layout.ts';
import { isComment, type Line } from './lines.ts';
import type { RawRow, RowKind } from './row-kind.ts';
import { TableReader } from './table.ts';
import { isAbsent } from './values.ts';

/** A dialect is ruled out if it has more than this many times the violations of the best one. */
const MAX_VIOLATION_RATIO = 10;
/** A dialect with this many violations beyond that ratio is dropped before the end of the file. */
const EARLY_EXIT_MARGIN = 20;

const POSTGRES_TIMESTAMP = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?[+-]\d\d(?::\d\d)?$/;

interface Candidate {
  dialect: Dialect;
  reader: TableReader;
  /** Rows that a writer of this dialect would not have produced. */
  violationCount: number;
  /** The first line that this dialect and another read differently. */
  firstDifferences: Map<Candidate, number>;
}

/** The dialects that a table could be in, judging by its first lines. `csv` is first, if it is one. */
export function listCandidateDialects(sample: Line[], layout: Layout, kind: RowKind): Dialect[] {
  const { header, separator } = layout;
  const rows = sample.filter((line) => line.number > (header?.number ?? 0) && !isComment(line));
  const hasBackslash = rows.some(({ text }) => text.includes('\\'));
  const isFirstRowQuoted = rows[0]?.text.includes(`${getDelimiter(separator)}"`) ?? false;
  const mayBeMysqlCsv = isFirstRowQuoted && (hasBackslash || (!header && !kind.isEdgeList));
  const quoted: Dialect[] = mayBeMysqlCsv ? ['csv', 'mysql-csv'] : ['csv'];
  // No dump has a comment for a header, and only a writer that quotes cells quotes the column names.
  if (header && (isComment(header) || header.text.includes('"'))) return quoted;
  if (separator === 'tab' || (separator === 'space' && rows.every(({ text }) => text.includes('\t'))))
    return [...quoted, 'plain', 'postgres', 'mysql', 'mysql-batch'];
  return separator !== 'space' && layout.nullMarker === '\\N' ? [...quoted, 'postgres', 'mysql'] : quoted;
}

/**
 * Reads the whole table in each of `dialects`, and rules out those that could not have written it.
 * Throws ImportError if the remaining ones give different rows.
 */
export async function detectDialect(
  lineGroups: AsyncIterable<Line[]> | Iterable<Line[]>,
  dialects: Dialect[],
  layout: Layout,
  columnNames: ColumnNames,
): Promise<Dialect> {
  let candidates = dialects.map(
    (dialect): Candidate => ({
      dialect,
      reader: new TableReader(layout, columnNames, dialect),
      violationCount: 0,
      firstDifferences: new Map(),
    }),
  );

  function compareResults(lineNumber: number, split: (reader: TableReader, results: SplitResult[]) => void): void {
    const outputs = candidates.map((candidate) => {
      const results: SplitResult[] = [];
      split(candidate.reader, results);
      const rows = results.map((result) => {
        const row = candidate.reader.toRow(result);
        if ('fault' in row || violatesDialect(result as CellRow, candidate.dialect, layout)) candidate.violationCount++;
        return serializeRow(row);
      });
      return rows.join('\n');
    });
    for (const [index, { firstDifferences }] of candidates.entries()) {
      for (const [otherIndex, other] of candidates.entries()) {
        if (outputs[index] !== outputs[otherIndex] && !firstDifferences.has(other))
          firstDifferences.set(other, lineNumber);
      }
    }
  }

  function dropUnlikely(margin: number): void {
    const limit = MAX_VIOLATION_RATIO * Math.min(...candidates.map(({ violationCount }) => violationCount)) + margin;
    candidates = candidates.filter(({ violationCount }) => violationCount <= limit);
  }

  // Other lines are the same in every dialect. With quoting alone, so are those whose quotes are balanced.
  const isQuotingOnly = dialects.every(hasQuoting);
  const dependsOnDialect = ({ text, ending }: Line): boolean =>
    (ending === '\r' && layout.lineEnding !== '\r') ||
    (isQuotingOnly ? /\\|""/.test(text) || text.split('"').length % 2 === 0 : /["\\]|NULL/.test(text));

  let isInsideRow = false;
  let lastLineNumber = 0;
  for await (const lines of lineGroups) {
    for (const line of lines) {
      if (line.number <= (layout.header?.number ?? 0) || !(isInsideRow || dependsOnDialect(line))) continue;
      compareResults(line.number, ({ splitter }, results) => splitter.splitLine(line, results));
      dropUnlikely(EARLY_EXIT_MARGIN);
      isInsideRow = candidates.some(({ reader }) => reader.splitter.isInsideRow);
      lastLineNumber = line.number;
    }
    if (candidates.length === 1) break;
  }
  compareResults(lastLineNumber, ({ splitter }, results) => splitter.end(results));
  dropUnlikely(0);

  const { dialect, firstDifferences } = candidates[0] as Candidate;
  const lineNumber = Math.min(...candidates.map((other) => firstDifferences.get(other) ?? Infinity));
  if (lineNumber === Infinity) return dialect;
  const choices = candidates.map((candidate) => `${candidate.dialect} (${DIALECTS[candidate.dialect]})`);
  throw new ImportError(
    `line ${lineNumber}: its quotes, backslashes, line breaks or NULLs have different meanings in the dialects that ` +
      `fit this file, so nothing was imported; name the one that wrote it with --dialect: ${choices.join('; ')}`,
  );
}

/** Equal for rows that import to the same result. */
function serializeRow(row: RawRow): string {
  if ('fault' in row) return 'rejected';
  return JSON.stringify(row.fields, (name, value) => (name !== 'text' && isAbsent(value) ? '' : (value ?? '')));
}

function violatesDialect(row: CellRow, dialect: Dialect, layout: Layout): boolean {
  const { cells, text } = row;
  if (dialect === 'csv' && isMergeOfCopyRows(row, layout)) return true;
  return cells.some((cell, index) => {
    if (cell === null) return false;
    const type = layout.order[index]?.type;
    if (cell === '\\N') return type !== 'text' && (dialect === 'csv' || dialect === 'plain');
    if (cell === 'NULL') return (type === 'time' || type === 'restriction') && dialect !== 'csv' && dialect !== 'plain';
    if (dialect === 'csv') return cell.includes('"') && !isQuotedIn(text, cell);
    if (dialect === 'mysql-csv' || !cell.startsWith('"')) return false;
    // Any text may be in quotes, but only a CSV writer also doubles every quote between them.
    const content = cell.slice(1, -1);
    const isCsvQuoted = cell.endsWith('"') && content.includes('""') && !content.replaceAll('""', '').includes('"');
    return isCsvQuoted || type === 'id' || type === 'time' || type === 'restriction';
  });
}

/** Whether two quotes that are data have joined lines that are each a complete row of a PostgreSQL COPY. */
function isMergeOfCopyRows({ text }: CellRow, { order, separator }: Layout): boolean {
  if (separator !== 'tab' || !text.includes('\n')) return false;
  const timeIndex = order.findIndex((column) => column?.type === 'time');
  return text.split(/\r?\n/).every((line) => {
    const cells = line.split('\t');
    return cells.length === order.length && POSTGRES_TIMESTAMP.test(cells[timeIndex] ?? '');
  });
}
