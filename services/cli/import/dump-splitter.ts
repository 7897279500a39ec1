import { getDelimiter } from './cells.ts';
import type { Cell, Dialect, RowSplitter, SplitResult } from './dialects.ts';
import { BadRow, catchBadRow, quote } from './errors.ts';
import type { Layout } from './layout.ts';
import { isBlank, isComment, type Line, MAX_ROW_LENGTH, TOO_LONG } from './lines.ts';

type DumpDialect = Exclude<Dialect, 'csv'>;

interface Syntax {
  nullMarker?: string;
  /** What follows a backslash, and what the pair stands for. Unset if a backslash is data. */
  escapes?: Record<string, string>;
  /** MySQL writes a CR in a value as it is. */
  hasRawCarriageReturns?: boolean;
}

const OUTFILE_ESCAPES = { '\\': '\\', '0': '\0', '\n': '\n', '\r': '\r' };

/** Only the escapes that each program writes, so that a file in another dialect is detected. */
const SYNTAXES: Record<DumpDialect, Syntax> = {
  plain: {},
  postgres: { nullMarker: '\\N', escapes: { '\\': '\\', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' } },
  mysql: { nullMarker: '\\N', escapes: OUTFILE_ESCAPES, hasRawCarriageReturns: true },
  'mysql-batch': {
    nullMarker: 'NULL',
    escapes: { '\\': '\\', '0': '\0', n: '\n', t: '\t' },
    hasRawCarriageReturns: true,
  },
  'mysql-csv': { nullMarker: '\\N', escapes: { ...OUTFILE_ESCAPES, '"': '"' }, hasRawCarriageReturns: true },
};

/** Splits the dialects in which a quote cannot join lines: database dumps with backslash escapes, and `plain`. */
export class DumpSplitter implements RowSplitter {
  private openRow: { line: number; text: string } | undefined;
  private readonly syntax: Syntax;
  private readonly delimiter: string;

  constructor(
    private readonly layout: Layout,
    private readonly dialect: DumpDialect,
  ) {
    this.syntax = SYNTAXES[dialect];
    this.delimiter = getDelimiter(layout.separator);
  }

  get isInsideRow(): boolean {
    return this.openRow !== undefined;
  }

  splitLine(line: Line, results: SplitResult[]): void {
    if (!this.openRow && this.isSkipped(line)) return;
    const row = this.openRow ?? { line: line.number, text: '' };
    const isContinued = this.isLineEndingData(line);
    const endsInDataReturn =
      this.syntax.hasRawCarriageReturns && line.ending === '\r\n' && this.layout.lineEnding === '\n';
    if (row.text.length <= MAX_ROW_LENGTH)
      row.text += line.text + (isContinued ? line.ending : endsInDataReturn ? '\r' : '');
    this.openRow = isContinued ? row : undefined;
    if (isContinued) return;
    const cells = catchBadRow(() => this.splitCells(row.text));
    if (cells instanceof BadRow) results.push({ line: row.line, fault: cells.message });
    else results.push({ line: row.line, text: row.text, cells });
  }

  end(results: SplitResult[]): void {
    if (this.openRow) results.push({ line: this.openRow.line, fault: 'the file ends inside this row' });
    this.openRow = undefined;
  }

  /** `\.` ends the data of a COPY. A row may start with `#`, as these dialects cannot quote it. */
  private isSkipped(line: Line): boolean {
    if (isComment(line)) return !line.text.includes(this.delimiter);
    return isBlank(line) || (this.dialect === 'postgres' && line.text === '\\.');
  }

  private isLineEndingData({ text, ending }: Line): boolean {
    if (ending === '\r' && this.syntax.hasRawCarriageReturns && this.layout.lineEnding !== '\r') return true;
    if (!this.syntax.escapes?.['\n']) return false;
    let backslashCount = 0;
    while (text[text.length - 1 - backslashCount] === '\\') backslashCount++;
    return backslashCount % 2 === 1;
  }

  private splitCells(text: string): Cell[] {
    if (text.length > MAX_ROW_LENGTH) throw new BadRow(TOO_LONG);
    const { delimiter } = this;
    const { escapes, nullMarker } = this.syntax;
    const hasQuoting = this.dialect === 'mysql-csv';
    if (!escapes || !(hasQuoting || text.includes('\\')))
      return text.split(delimiter).map((cell) => (cell === nullMarker ? null : cell));

    const cells: Cell[] = [];
    for (let start = 0; start <= text.length;) {
      const isQuoted = hasQuoting && text[start] === '"';
      const end = isQuoted ? findUnescaped(text, '"', start + 1) + 1 : findUnescaped(text, delimiter, start);
      if (isQuoted && end !== text.length && text[end] !== delimiter)
        throw new BadRow('a quote is not closed where its cell ends');
      const cell = text.slice(start, end);
      cells.push(cell === nullMarker ? null : this.unescapeCell(isQuoted ? cell.slice(1, -1) : cell, escapes));
      start = end + 1;
    }
    return cells;
  }

  private unescapeCell(cell: string, escapes: Record<string, string>): string {
    return cell.replace(/\\(.?)/gs, (sequence, character: string) => {
      const value = character === this.delimiter ? character : escapes[character];
      if (value !== undefined) return value;
      throw new BadRow(`${quote(sequence)} is not an escape sequence of --dialect ${this.dialect}`);
    });
  }
}

/** The index of the first `character` from `start` that no backslash escapes, or the length of `text`. */
function findUnescaped(text: string, character: string, start: number): number {
  let index = start;
  while (index < text.length && text[index] !== character) index += text[index] === '\\' ? 2 : 1;
  return Math.min(index, text.length);
}
