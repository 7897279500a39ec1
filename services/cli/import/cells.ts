import { CsvError, type Options, parse } from 'csv-parse/sync';
import { ImportError } from './errors.ts';
import type { Line } from './lines.ts';

/** `space` is an edge list: any run of spaces and tabs. */
export const SEPARATORS = { tab: '\t', comma: ',', semicolon: ';', pipe: '|', space: ' ' } as const;
export type Separator = keyof typeof SEPARATORS;

/** An edge list's cells may be quoted or escaped only if tabs separate them. */
export function getDelimiter(separator: Separator): string {
  return separator === 'space' ? '\t' : SEPARATORS[separator];
}

export function isQuotedIn(rowText: string, cell: string): boolean {
  return rowText.includes(`"${cell.replaceAll('"', '""')}"`);
}

export type QuoteFault = 'unclosed quote' | 'misplaced quote';

/** Runs of blanks, but for the one between a date and its time of day. */
const BLANKS = /(?<!\d{4}-\d\d-\d\d(?= \d\d?:))[ \t]+/;

const ACROSS_LINES: Options[] = [{}, { trim: true }];
/** A stray quote may pass as text only within a line. Across lines it would swallow the rows in between. */
const WITHIN_A_LINE: Options[] = [...ACROSS_LINES, { relax_quotes: true }];

/** The cells of one row. `width` is how many a full row has, if that is known. */
export function splitCells(text: string, separator: Separator, width = 0): string[] | QuoteFault {
  // Most rows have no quotes, and a plain split is several times faster than the CSV parser.
  if (text.includes('"')) {
    return splitQuoted(text, separator === 'space' && text.includes('\t') ? '\t' : SEPARATORS[separator]);
  }
  if (separator !== 'space') return text.split(SEPARATORS[separator]);
  const cells = text.trim().split(BLANKS);
  // In a short row, spare tabs mark an empty cell, which must not shift its neighbours.
  return cells.length < width && /(?:^|\t) *\t/.test(text) ? text.split('\t') : cells;
}

/** The trimmed cells of a line on its own, without empty ones at the end. Unbalanced quotes count as data. */
export function sampleCells(text: string, separator: Separator): string[] {
  const split = splitCells(text, separator);
  const cells = (typeof split === 'string' ? text.split(getDelimiter(separator)) : split).map((cell) => cell.trim());
  return cells.slice(0, cells.findLastIndex(Boolean) + 1);
}

function splitQuoted(text: string, delimiter: string): string[] | QuoteFault {
  for (const options of /[\r\n]/.test(text) ? ACROSS_LINES : WITHIN_A_LINE) {
    try {
      const [cells, ...surplus] = parse(text, { delimiter, ...options });
      if (cells && surplus.length === 0) return cells;
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      if (error.code === 'CSV_QUOTE_NOT_CLOSED') return 'unclosed quote';
    }
  }
  return 'misplaced quote';
}

/** The separator of a file that has no header to show it. `width` is the number of columns, if that is known. */
export function guessSeparator(lines: Line[], width?: number): Separator {
  // Where texts span lines, most lines may have no separator at all.
  const [fitting, ...alsoFitting] = (['tab', 'comma', 'semicolon', 'pipe'] as const).filter((separator) =>
    lines.some(({ text }) => {
      const cells = width ? splitCells(text, separator) : undefined;
      return Array.isArray(cells) && cells.length === width;
    }),
  );
  if (fitting && alsoFitting.length === 0) return fitting;
  const splitsMostLines = (separator: Separator): boolean =>
    lines.filter((line) => sampleCells(line.text, separator).length > 1).length * 2 >= lines.length;
  if (splitsMostLines('tab')) return 'tab';
  const candidates = (['comma', 'semicolon', 'pipe'] as const).filter(splitsMostLines);
  if (candidates.length > 1) {
    throw new ImportError(`columns may be separated by ${candidates.join(' or ')}; choose with --separator`);
  }
  return candidates[0] ?? 'space';
}

/** Tells TSV, whose ids may hold spaces, from an edge list, which may mix tabs and spaces. */
export function tabOrSpace(lines: Line[]): Separator {
  const hasSpaceInCell = lines.some(
    ({ text }) => text.includes('\t') && sampleCells(text, 'space').length > sampleCells(text, 'tab').length,
  );
  return hasSpaceInCell && usualWidth(lines, 'tab').rows >= usualWidth(lines, 'space').rows ? 'tab' : 'space';
}

/** The commonest number of cells, of two or more, and how many rows have it. */
export function usualWidth(lines: Line[], separator: Separator): { width: number; rows: number } {
  const rowsByWidth = new Map<number, number>();
  let usual = { width: 2, rows: 0 };
  for (const line of lines) {
    const width = sampleCells(line.text, separator).length;
    const rows = (rowsByWidth.get(width) ?? 0) + 1;
    rowsByWidth.set(width, rows);
    if (width > 1 && rows >= usual.rows) usual = { width, rows };
  }
  return usual;
}
