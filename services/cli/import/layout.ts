import type { Problems } from '../report.ts';
import { guessSeparator, isQuotedIn, type Separator, sampleCells, tabOrSpace, usualWidth } from './cells.ts';
import { type ColumnNames, type ColumnOrder, getIgnoredNames } from './columns.ts';
import { CsvSplitter } from './csv-splitter.ts';
import type { SplitResult } from './dialects.ts';
import { ImportError, quote } from './errors.ts';
import { assertNoBooleanIds, type Columns, columnsByPosition, findHeader, type Header } from './header.ts';
import { isComment, type Line } from './lines.ts';
import type { ReadOptions, RowKind } from './row-kind.ts';

/** How to read a table. */
export interface Layout extends Columns {
  separator: Separator;
  /** How many cells a row has if it leaves out none. */
  fullWidth: number;
  /** The fewest cells that a row may have. */
  minWidth: number;
  lineEnding: string;
  /** `\N` or `NULL`, if the sample has one unquoted in a column other than the text. */
  nullMarker?: string;
}

/** Works out the layout from the first lines (`sample` has those that are not blank), or stops if it is ambiguous. */
export function detectLayout(
  { head, sample }: { head: Line[]; sample: Line[] },
  kind: RowKind,
  columnNames: ColumnNames,
  options: ReadOptions,
  problems: Problems,
): Layout {
  const header = options.header === false ? undefined : findHeader(sample, columnNames, options.separator);
  const lines = sample.filter((line) => !isComment(line));
  const rows = lines.filter((line) => line.number >= (header?.line.number ?? 0));
  const separator = options.separator ?? detectSeparator(rows, header, kind, columnNames.givenOrder);
  const { width } = usualWidth(rows, separator);
  const columns = header
    ? { header: header.line, order: matchHeader(header, columnNames) }
    : columnsByPosition({ rows, separator, width }, kind, columnNames, options, problems);

  const dataRows = rows.filter((line) => line.number > (columns.header?.number ?? 0));
  assertNoBooleanIds(
    dataRows.map((line) => sampleCells(line.text, separator)),
    columns.order,
  );
  if (columns.header && columnNames.givenOrder)
    columnNames.assertIgnorable(getIgnoredNames(sampleCells(columns.header.text, separator), columns.order));

  for (const title of lines.filter((line) => line.number < (columns.header?.number ?? 0))) {
    problems.note(`skipping line ${title.number}, above the header: ${quote(title.text)}`);
  }
  const widest = Math.max(...rows.map((line) => sampleCells(line.text, separator).length));
  const fullWidth = header || columnNames.givenOrder ? columns.order.length : Math.min(widest, columns.order.length);
  // A truncated row must not lose its restrictions and become public.
  const lastNeededIndex = columns.order.findLastIndex(
    (column) => column?.required || column?.name === 'visibility' || column?.type === 'restriction',
  );
  const lineEnding = ['\n', '\r\n'].find((ending) => sample.some((line) => line.ending === ending)) ?? '\r';
  const layout: Layout = { separator, fullWidth, minWidth: lastNeededIndex + 1, lineEnding, ...columns };
  layout.nullMarker = findNullMarker(head.slice(columns.header?.number ?? 0, sample.at(-1)?.number), layout);
  return layout;
}

/** Splits whole rows, because a line inside a quoted text says nothing about the other columns. */
function findNullMarker(lines: Line[], layout: Layout): string | undefined {
  if (!lines.some(({ text }) => /\\N|NULL/.test(text))) return undefined;
  const splitter = new CsvSplitter(layout);
  const results: SplitResult[] = [];
  for (const line of lines) splitter.splitLine(line, results);
  const rows = results.filter((result) => 'cells' in result);
  return ['\\N', 'NULL'].find((marker) =>
    rows.some(
      ({ cells, text }) =>
        cells.some((cell, index) => cell === marker && layout.order[index]?.type !== 'text') &&
        !isQuotedIn(text, marker),
    ),
  );
}

function detectSeparator(rows: Line[], header: Header | undefined, kind: RowKind, givenOrder?: ColumnOrder): Separator {
  // A comment need not be punctuated like the rows it describes.
  const inHeader = header && !isComment(header.line) ? header.separator : undefined;
  if (inHeader === 'tab' && rows.every((line) => line.text.includes('\t'))) return 'tab';
  const separator = inHeader ?? guessSeparator(rows, givenOrder?.length);
  if (separator !== 'tab' && separator !== 'space') return separator;
  return kind.isEdgeList ? tabOrSpace(rows) : 'tab';
}

function matchHeader({ line, names }: Header, columnNames: ColumnNames): ColumnOrder {
  if (columnNames.givenOrder) return columnNames.givenOrder;
  const order = columnNames.match(names);
  const mismatch = columnNames.findMismatch(names, order);
  if (mismatch) throw new ImportError(`line ${line.number}: ${mismatch.cause}; ${mismatch.remedy}`);
  columnNames.ignoreUnmatched(names, order);
  return order;
}
