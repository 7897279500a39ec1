import { ImportError } from './errors.ts';

/** In characters. Above what a request can carry, even with the escapes of CSV or JSON. */
export const MAX_ROW_LENGTH = 2_000_000;
export const TOO_LONG = `longer than ${MAX_ROW_LENGTH.toLocaleString('en-US')} characters`;

/** The characters that are read before a splitter is chosen. */
const START_LENGTH = 256;

export interface Line {
  /** From 1. */
  number: number;
  /** Cut short, but still over the limit, if the line is longer than MAX_ROW_LENGTH. */
  text: string;
  /** Kept because a line break inside a quoted cell is content. */
  ending: string;
}

/** Splits text that arrives in chunks. */
export interface TextSplitter {
  /** The lines returned so far. */
  readonly count: number;
  split(text: string): Line[];
  end(): Line[];
}

class LineSplitter implements TextSplitter {
  count = 0;
  private unfinished = '';
  private carriedReturn = '';

  split(chunk: string): Line[] {
    const text = this.carriedReturn + chunk;
    // A CR at the end of a chunk may be half of a CRLF.
    this.carriedReturn = text.endsWith('\r') ? '\r' : '';
    // Splitting at a string is several times faster than at a pattern, which also returns each line ending.
    const hasReturn = text.includes('\r');
    const parts = text.slice(0, text.length - this.carriedReturn.length).split(hasReturn ? /(\r\n|\n|\r)/ : '\n');
    const lines: Line[] = [];
    let { unfinished } = this;
    for (let index = 0; index < parts.length; index += hasReturn ? 2 : 1) {
      if (unfinished.length <= MAX_ROW_LENGTH) unfinished += parts[index];
      if (index === parts.length - 1) break;
      const ending = hasReturn ? (parts[index + 1] as string) : '\n';
      lines.push({ number: ++this.count, text: unfinished, ending });
      unfinished = '';
    }
    this.unfinished = unfinished;
    return lines;
  }

  end(): Line[] {
    return this.unfinished ? [{ number: this.count + 1, text: this.unfinished, ending: '' }] : [];
  }
}

/**
 * Splits UTF-8 into lines. They come in groups, because an await for each would cost more than parsing it.
 * `createSplitter` gets the start of the text, and may return a splitter for records other than lines.
 */
export async function* readLines(
  chunks: AsyncIterable<Buffer>,
  createSplitter?: (start: string) => TextSplitter | undefined,
): AsyncGenerator<Line[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let splitter: TextSplitter | undefined;
  let text = '';

  function decode(chunk?: Buffer): string {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      const lineNumber = (splitter?.count ?? 0) + 1;
      throw new ImportError(`the file is not valid UTF-8, at or after line ${lineNumber}; save it as UTF-8 text`);
    }
  }

  for await (const chunk of chunks) {
    text += decode(chunk);
    if (!splitter && text.length < START_LENGTH) continue;
    splitter ??= createSplitter?.(text) ?? new LineSplitter();
    yield splitter.split(text);
    text = '';
  }
  text += decode();
  splitter ??= createSplitter?.(text) ?? new LineSplitter();
  yield splitter.split(text);
  yield splitter.end();
}

export function isComment(line: Line): boolean {
  return line.text.trimStart().startsWith('#');
}

/** Also true for the bare separators that a spreadsheet writes for an empty row. */
export function isBlank(line: Line): boolean {
  return /^[\s,;|"]*$/.test(line.text);
}
