import type { Line } from './lines.ts';

/** The quoting, escaping and NULL conventions of a table, with the programs that write each. */
export const DIALECTS = {
  csv: 'spreadsheets, COPY with FORMAT csv, mongoexport',
  plain: 'no quoting and no escapes',
  postgres: 'COPY or \\copy in text format',
  mysql: 'INTO OUTFILE',
  'mysql-batch': 'mysql --batch',
  'mysql-csv': `INTO OUTFILE with ENCLOSED BY '"'`,
} as const;
export type Dialect = keyof typeof DIALECTS;

/** Whether `"` encloses a cell. In the other dialects it is data. */
export function hasQuoting(dialect: Dialect): boolean {
  return dialect === 'csv' || dialect === 'mysql-csv';
}

/** `null` is the dialect's NULL marker. */
export type Cell = string | null;

export interface CellRow {
  /** The number of the row's first line. */
  line: number;
  /** The row as it is in the file. */
  text: string;
  cells: Cell[];
}

export type SplitResult = CellRow | { line: number; fault: string };

/** Splits the lines of a table into rows of cells, in one dialect. Its methods append completed rows to `results`. */
export interface RowSplitter {
  /** Whether the next line continues a row. */
  readonly isInsideRow: boolean;
  splitLine(line: Line, results: SplitResult[]): void;
  end(results: SplitResult[]): void;
}
