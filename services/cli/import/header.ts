import type { Problems } from '../report.ts';
import { SEPARATORS, type Separator, sampleCells } from './cells.ts';
import type { ColumnNames, ColumnOrder } from './columns.ts';
import { ImportError, quote } from './errors.ts';
import { isComment, type Line } from './lines.ts';
import type { ReadOptions, RowKind } from './row-kind.ts';
import { isAbsent, isTime } from './values.ts';

const MAX_TITLE_LINES = 10;

export interface Header {
  line: Line;
  names: string[];
  separator: Separator;
}

/** The line that names every required column: one of the first rows, or else a comment above them. */
export function findHeader(lines: Line[], columnNames: ColumnNames, separator?: Separator): Header | undefined {
  const rows = lines.filter((line) => !isComment(line)).slice(0, MAX_TITLE_LINES + 1);
  const comments = lines.filter((line) => line.number < (rows[0]?.number ?? Infinity)).reverse();
  const separators = separator ? [separator] : (Object.keys(SEPARATORS) as Separator[]);
  for (const line of [...rows, ...comments]) {
    for (const candidate of separators) {
      const names = sampleCells(isComment(line) ? line.text.replace(/^[# ]+/, '') : line.text, candidate);
      const order = names.map((name) => columnNames.find(name));
      // A sentence can hold the words "from" and "to" as well.
      const columnsNamed = new Set(order.filter(Boolean)).size;
      const isProse = (candidate === 'space' || isComment(line)) && columnsNamed * 2 <= names.length;
      if (!isProse && columnNames.missing(order).length === 0) return { line, names, separator: candidate };
    }
  }
  return undefined;
}

export interface Columns {
  order: ColumnOrder;
  /** Rows start below it. */
  header?: Line;
}

/** The columns of a table in which no header was recognised. Stops if the first row may be one all the same. */
export function columnsByPosition(
  { rows, separator, width }: { rows: Line[]; separator: Separator; width: number },
  kind: RowKind,
  columnNames: ColumnNames,
  options: ReadOptions,
  problems: Problems,
): Columns {
  const order = columnNames.givenOrder ?? kind.columns;
  const split = rows.map((line) => ({ line, cells: sampleCells(line.text, separator) }));
  const [first, ...others] = split.filter(({ cells }) => cells.length > 1);
  if (!first) {
    if (kind.isEdgeList || columnNames.givenOrder) return { order };
    throw new ImportError('found no header; the columns need names, and a tab, comma, semicolon or pipe between them');
  }
  const likelyHeader = split.find(({ cells }) => cells.length >= width) ?? first;
  const hasKnownName = first.cells.some((cell) => columnNames.find(cell));
  const otherRows = others.map(({ cells }) => cells);
  // It gives no example order, which a user could copy although the file has another.
  const listingAdvice =
    `list the columns in file order with --columns, from ${kind.columns.map((column) => column.name).join(', ')}. ` +
    'Also name each that restricts who sees a row, such as status or deleted_at, and write _ for any other';
  if (kind.isEdgeList) assertTwoIdColumns(first.cells, otherRows, kind);

  if (!columnNames.givenOrder) {
    if (options.header ?? (hasKnownName || !kind.isEdgeList || options.columns !== undefined)) {
      const { line, cells } = likelyHeader;
      const mismatch = columnNames.findMismatch(cells, columnNames.match(cells));
      const isData = !options.header && cells.some(isTime);
      const cause = isData ? 'the file has no header' : (mismatch?.cause ?? 'unclear header');
      const remedy = isData || !mismatch ? listingAdvice : `${mismatch.remedy}. If the line is data, ${listingAdvice}`;
      throw new ImportError(`line ${line.number}: ${cause}; ${remedy}`);
    }
    if (!kind.isEdgeList || !fitsOrder(otherRows, width, order)) {
      throw new ImportError(`cannot tell what the ${width} columns are; ${listingAdvice}`);
    }
  }
  if (options.header) return { order, header: likelyHeader.line };
  if (options.header === false || looksLikeData(first.cells, otherRows, order, separator)) return { order };

  const where = `line ${first.line.number}, ${quote(first.line.text)},`;
  if (others.length > 0 || hasKnownName) {
    const names = order.slice(0, width).map((column) => column?.name ?? '_');
    throw new ImportError(
      `${where} could be a header or data. If it is data in the order ${names.join(', ')}, add --no-header. ` +
        `If it is a header, add --header${columnNames.givenOrder ? '' : ` and ${listingAdvice}`}`,
    );
  }
  problems.note(`taking ${where} as data, since it is the only row`);
  return { order };
}

const isBoolean = (cell: string): boolean => /^(?:true|false)$/i.test(cell);

/** Stops at the export of one user's follows or likes, such as Mastodon's, which does not name that user. */
function assertTwoIdColumns(names: string[], rows: string[][], kind: RowKind): void {
  const booleanIndexes = [...names.keys()].filter((index) => isBooleanColumn(rows, index));
  // Mastodon's other columns are settings, of which only the language list is not a boolean.
  if (
    !booleanIndexes.includes(1) ||
    (names.length - booleanIndexes.length > 1 && !/^account address$/i.test(names[0] ?? ''))
  )
    return;
  const [user, target] = kind.columns.map((column) => column.name);
  throw new ImportError(
    `only the column ${quote(names[0] ?? '')} has ids, so the file seems to be one user's ${kind.name}, with no ` +
      `${user} column; add a ${user} column with that user's id, and name the other one ${target}`,
  );
}

/** Stops if `--columns` makes an id of a flag. */
export function assertNoBooleanIds(rows: string[][], order: ColumnOrder): void {
  const column = order.find((each, index) => each?.type === 'id' && isBooleanColumn(rows, index));
  if (column) throw new ImportError(`the column read as ${column.name} has only true and false, which are not ids`);
}

function isBooleanColumn(rows: string[][], index: number): boolean {
  return rows.length > 0 && rows.every((cells) => isBoolean(cells[index] ?? ''));
}

/** False for a table with a row number in front, or with weights where times belong. */
function fitsOrder(rows: string[][], width: number, order: ColumnOrder): boolean {
  const timeIndex = order.findIndex((column) => column?.type === 'time');
  if (width <= timeIndex || rows.length === 0) return width <= order.length;
  const times = rows.map((cells) => cells[timeIndex] ?? '').filter((cell) => !isAbsent(cell));
  return width <= order.length && (times.length === 0 || times.some(isTime));
}

/** Whether the first row is surely data, and not a title or a header in words that are unknown here. */
function looksLikeData(first: string[], others: string[][], order: ColumnOrder, separator: Separator): boolean {
  const cellsOf = (row: string[], type: string): string[] => row.filter((_, index) => order[index]?.type === type);
  if (first.includes('\\N')) return true;
  const [time] = cellsOf(first, 'time');
  // Split at blanks, "Exported on 2024-01-02" has a time too.
  if (time && separator !== 'space') return /\d/.test(time);

  const ids = cellsOf(first, 'id');
  if (ids.every((id) => /^-?\d+$|@|(?:\d\D*){3}/.test(id))) return true;
  const stemOf = (id: string): string => id.replace(/(?<=\D)\d+/g, '0');
  const otherRows = others.filter((row) => row.join() !== first.join());
  const otherStems = new Set(otherRows.flatMap((row) => cellsOf(row, 'id').map(stemOf)));
  return ids.some((id) => /\D/.test(id) && otherStems.has(stemOf(id)));
}
