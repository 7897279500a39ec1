import { getDelimiter, isQuotedIn } from './cells.ts';
import type { ColumnNames } from './columns.ts';
import { CsvSplitter } from './csv-splitter.ts';
import type { Cell, Dialect, RowSplitter, SplitResult } from './dialects.ts';
import { DumpSplitter } from './dump-splitter.ts';
import type { Layout } from './layout.ts';
import type { Line } from './lines.ts';
import { getRestrictionColumns } from './restrictions.ts';
import type { Column, Fields, RawRow } from './row-kind.ts';

/** Reads the rows of a CSV file, a TSV file, a database dump or an edge list. */
export class TableReader {
  readonly splitter: RowSplitter;
  private readonly restrictionColumns: Column[] | undefined;
  private readonly requiredIndexes: number[];
  /** Whitespace around a post's text is content, unless the header shows that the file pads its cells. */
  private readonly isPadded: boolean;
  /** Whether the dialect defines no NULL marker, so that `toValue` recognizes the common ones. */
  private readonly infersNulls: boolean;

  constructor(
    private readonly layout: Layout,
    private readonly columnNames: ColumnNames,
    dialect: Dialect,
  ) {
    this.splitter = dialect === 'csv' ? new CsvSplitter(layout) : new DumpSplitter(layout, dialect);
    this.restrictionColumns = getRestrictionColumns(layout.order);
    this.requiredIndexes = [...layout.order.keys()].filter((index) => layout.order[index]?.required);
    this.isPadded = layout.header?.text.includes(`${getDelimiter(layout.separator)} `) ?? false;
    this.infersNulls = dialect === 'csv' || dialect === 'plain';
  }

  *read(lines: Line[]): Generator<RawRow> {
    const headerNumber = this.layout.header?.number ?? 0;
    const results: SplitResult[] = [];
    for (const line of lines) {
      if (line.number > headerNumber) this.splitter.splitLine(line, results);
      // Nearly every line completes one row, and `pop` is much faster than `splice`.
      if (results.length === 1) yield this.toRow(results.pop() as SplitResult);
      else for (const result of results.splice(0)) yield this.toRow(result);
    }
  }

  end(): RawRow[] {
    const results: SplitResult[] = [];
    this.splitter.end(results);
    return results.map((result) => this.toRow(result));
  }

  toRow(result: SplitResult): RawRow {
    if ('fault' in result) return result;
    const { line, text, cells } = result;
    const { order, minWidth } = this.layout;
    const hasSurplus = cells.length > order.length && cells.slice(order.length).some((cell) => cell?.trim() !== '');
    if (hasSurplus || cells.length < minWidth) {
      return { line, fault: `expected ${hasSurplus ? order.length : minWidth} columns, found ${cells.length}` };
    }
    if (this.isHeader(cells)) return { line, fault: 'is a header, not data' };

    const fields: Fields = {};
    for (let index = 0; index < cells.length; index++) {
      const column = order[index];
      if (column) fields[column.name] = this.toValue(cells[index] as Cell, column, text);
    }
    return { line, fields, restrictionColumns: this.restrictionColumns };
  }

  private toValue(cell: Cell, column: Column, rowText: string): Cell {
    if (cell === null) return null;
    if ((cell === '\\N' || cell === 'NULL') && this.infersNulls && !isQuotedIn(rowText, cell)) {
      // A post's text may be either string, unless the file writes it for NULL in its other columns.
      if (column.type !== 'text' || cell === this.layout.nullMarker) return null;
    }
    const trimmed = cell.trim();
    const keepsWhitespace = trimmed === cell || (column.type === 'text' && !this.isPadded) || isQuotedIn(rowText, cell);
    return keepsWhitespace ? cell : trimmed;
  }

  /** Files that were joined together repeat their header. */
  private isHeader(cells: Cell[]): boolean {
    for (const index of this.requiredIndexes) {
      const cell = cells[index] ?? '';
      // Few names start with a digit and most ids do, which spares the look-up.
      const firstCode = cell.charCodeAt(0);
      if ((firstCode >= 0x30 && firstCode <= 0x39) || !this.columnNames.find(cell)) return false;
    }
    return true;
  }
}
