import { getDelimiter, sampleCells, splitCells } from './cells.ts';
import type { RowSplitter, SplitResult } from './dialects.ts';
import type { Layout } from './layout.ts';
import { isBlank, isComment, type Line, MAX_ROW_LENGTH, TOO_LONG } from './lines.ts';

/** Splits the `csv` dialect and edge lists: `"` encloses a cell, which may then span lines. */
export class CsvSplitter implements RowSplitter {
  /** The lines of a row whose quoted cell is still open. */
  private openLines: Line[] = [];
  private openLength = 0;

  constructor(private readonly layout: Layout) {}

  get isInsideRow(): boolean {
    return this.openLines.length > 0;
  }

  splitLine(line: Line, results: SplitResult[]): void {
    if (this.isInsideRow) {
      this.continueRow(line, results);
      return;
    }
    const result = this.startRow(line);
    if (result) results.push(result);
  }

  end(results: SplitResult[]): void {
    while (this.isInsideRow) this.abandonRow('a quote is never closed', results);
  }

  private startRow(line: Line): SplitResult | undefined {
    const { number, text } = line;
    if (text.length > MAX_ROW_LENGTH) return { line: number, fault: TOO_LONG };
    if (isBlank(line)) return undefined;
    if (isComment(line)) {
      return this.couldBeRow(text)
        ? { line: number, fault: 'starts with #; if it is data, quote the cell' }
        : undefined;
    }
    const cells = splitCells(text, this.layout.separator, this.layout.fullWidth);
    if (cells === 'misplaced quote') return { line: number, fault: cells };
    if (cells !== 'unclosed quote') return { line: number, text, cells };
    this.openLines = [line];
    this.openLength = text.length;
    return undefined;
  }

  private continueRow(line: Line, results: SplitResult[]): void {
    this.openLines.push(line);
    this.openLength += line.text.length + line.ending.length;
    if (this.openLength > MAX_ROW_LENGTH) {
      this.abandonRow(`a quote is not closed, or the row is ${TOO_LONG}`, results);
      return;
    }
    if (!line.text.replaceAll('""', '').includes('"')) return;

    const text = this.openLines.map((each) => each.text + (each === line ? '' : each.ending)).join('');
    const cells = splitCells(text, this.layout.separator);
    if (cells === 'unclosed quote') return;
    if (cells === 'misplaced quote') {
      this.abandonRow('a quote is not closed where its cell ends', results);
      return;
    }
    const firstLine = line.number - this.openLines.length + 1;
    this.openLines = [];
    // More likely two stray quotes than an id, so the message names the lines that the cell consumed.
    if (this.idSpansLines(cells))
      results.push({ line: firstLine, fault: `a quoted id runs on to line ${line.number}` });
    else results.push({ line: firstLine, text, cells });
  }

  /** Rejects the line that opened the quote, and splits the lines after it as separate rows. */
  private abandonRow(fault: string, results: SplitResult[]): void {
    const [first, ...consumedLines] = this.openLines;
    this.openLines = [];
    if (first) results.push({ line: first.number, fault });
    for (const line of consumedLines) this.splitLine(line, results);
  }

  private idSpansLines(cells: string[]): boolean {
    return cells.some((cell, index) => this.layout.order[index]?.type === 'id' && /[\r\n]/.test(cell));
  }

  private couldBeRow(comment: string): boolean {
    const { separator, minWidth } = this.layout;
    const cells = comment.includes(getDelimiter(separator)) ? sampleCells(comment, separator) : [];
    return /^#[^\s#]/.test(comment) && cells.length >= minWidth;
  }
}
