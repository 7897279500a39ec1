import type { JsonObject, JsonValue } from '@bufbuild/protobuf';
import type { Problems } from '../report.ts';
import { type ColumnNames, type ColumnOrder, getIgnoredNames } from './columns.ts';
import { BadRow, catchBadRow, ImportError, quote } from './errors.ts';
import { isJsonObject, parseJson, unwrapExtendedJson } from './json.ts';
import { isBlank, isComment, type Line, MAX_ROW_LENGTH, type TextSplitter, TOO_LONG } from './lines.ts';
import { getRestrictionColumns } from './restrictions.ts';
import type { Column, Fields, RawRow } from './row-kind.ts';

/** How far below an ignored key the names of nested keys are checked. */
const MAX_CHECKED_DEPTH = 4;
/** An array of objects, or an object that is indented over several lines. */
const DOCUMENTS_START = /^\s*(?:\[\s*(?:\{|\]\s*$)|\{[ \t]*[\r\n])/;

/** Looks past the first line, which may be a title or a damaged row. */
export function isJsonLines(sample: Line[]): boolean {
  const texts = sample.filter((line) => !isComment(line)).map((line) => line.text.trim());
  if (/^\{$|^\[\s*(?:$|[{["\]]|\d+,)/.test(texts[0] ?? '')) {
    throw new ImportError('the file is JSON, but neither an array of objects nor one object a line from its start');
  }
  const objects = texts.filter((text) => /^\{\s*["'][^"]/.test(text));
  return objects.length > 0 && (objects[0] === texts[0] || objects.length * 2 >= texts.length);
}

/** Reads one JSON object a line. */
export class JsonLinesReader {
  constructor(private readonly toRow: (line: Line) => RawRow) {}

  *read(lines: Line[]): Generator<RawRow> {
    for (const line of lines) {
      if (isBlank(line) || isComment(line)) continue;
      const row = catchBadRow(() => this.toRow(line));
      yield row instanceof BadRow ? { line: line.number, fault: row.message } : row;
    }
  }

  end(): RawRow[] {
    return [];
  }
}

/** Throws BadRow. */
export function readObject({ text }: Line, parse: typeof parseJson): JsonObject {
  if (text.length > MAX_ROW_LENGTH) throw new BadRow(TOO_LONG);
  const object = parse(text.trim(), 'the row');
  if (!isJsonObject(object)) throw new BadRow('the row is not a JSON object');
  return object;
}

/** Reads objects whose keys name columns. */
export function createKeyedReader(sample: Line[], columnNames: ColumnNames): JsonLinesReader {
  if (columnNames.givenOrder) throw new ImportError('JSON keys have no order; use --columns COLUMN=NAME pairs');
  const sampleKeys = listSampleKeys(sample);
  const sampleOrder = sampleKeys.flatMap((key) => columnNames.match([key]));
  columnNames.assertIgnorable(getIgnoredNames(sampleKeys, sampleOrder));
  // A missing key is a null: a document without `approvedAt` is not approved, if other documents have that key.
  let restrictionColumns = getRestrictionColumns([...new Set([...columnNames.givenRestrictions, ...sampleOrder])]);
  // Neighbouring rows nearly always have the same keys, so they are matched once.
  let last: { keys: string[]; order: ColumnOrder } | undefined;

  function addRestrictionColumn(column: Column, lineNumber: number): void {
    if (restrictionColumns?.includes(column)) return;
    if (column.readRestriction?.(null, undefined)) {
      throw new ImportError(
        `line ${lineNumber} is the first with ${quote(column.name)}, so the rows before it were read as unrestricted; ` +
          `if a row without that key is restricted, add --columns ${column.name}=${column.name}`,
      );
    }
    restrictionColumns = [...(restrictionColumns ?? []), column];
  }

  function matchKeys(keys: string[], lineNumber: number): ColumnOrder {
    if (last?.keys.length === keys.length && last.keys.every((key, index) => key === keys[index])) return last.order;
    const order = columnNames.match(keys);
    const mismatch = columnNames.findMismatch(keys, order);
    if (mismatch) throw new BadRow(last ? mismatch.cause : `${mismatch.cause}; ${mismatch.remedy}`);
    columnNames.ignoreUnmatched(keys, order);
    for (const column of getRestrictionColumns(order) ?? []) addRestrictionColumn(column, lineNumber);
    last = { keys, order };
    return order;
  }

  return new JsonLinesReader((line) => {
    const object = readObject(line, parseJson);
    const keys = Object.keys(object);
    const order = matchKeys(keys, line.number);
    const mayBeExtendedJson = line.text.includes('"$');
    const fields: Fields = {};
    for (const [index, key] of keys.entries()) {
      const column = order[index];
      const value = object[key] as JsonValue;
      if (column) fields[column.name] = mayBeExtendedJson ? unwrapExtendedJson(value) : value;
      else if (isJsonObject(value) && !columnNames.isSkipped(key))
        columnNames.assertIgnorable(listKeyPaths(key, value));
    }
    return { line: line.number, fields, restrictionColumns };
  });
}

function listSampleKeys(sample: Line[]): string[] {
  const keys = sample.flatMap((line) => {
    const object = catchBadRow(() => readObject(line, parseJson));
    return object instanceof BadRow ? [] : Object.keys(object);
  });
  return [...new Set(keys)];
}

/** The dotted paths of the keys below `path`, as in `meta.hidden`. */
function listKeyPaths(path: string, value: JsonValue, depth = 0): string[] {
  if (!isJsonObject(value) || depth === MAX_CHECKED_DEPTH) return [];
  return Object.entries(value).flatMap(([key, member]) => [
    `${path}.${key}`,
    ...listKeyPaths(`${path}.${key}`, member, depth + 1),
  ]);
}

/** Returns a splitter if the file that begins with `start` is JSON with other than one object a line. */
export function createDocumentSplitter(start: string, problems: Problems): TextSplitter | undefined {
  if (!DOCUMENTS_START.test(start)) return undefined;
  problems.note('the file is not one JSON object a line, so "line N" means its Nth object');
  return new DocumentSplitter();
}

/** Finds where each top-level object ends, without parsing it, so that an array of any size takes bounded memory. */
class DocumentSplitter implements TextSplitter {
  count = 0;
  private depth = 0;
  private isInArray = false;
  private isInString = false;
  private isEscaped = false;
  private unfinished = '';

  split(text: string): Line[] {
    const documents: Line[] = [];
    let start = 0;
    for (let index = 0; index < text.length; index++) {
      const character = text[index] as string;
      if (this.isInString) {
        this.isInString = this.isEscaped || character !== '"';
        this.isEscaped = !this.isEscaped && character === '\\';
      } else if (character === '{') {
        if (this.depth++ === 0) start = index;
      } else if (this.depth === 0) {
        if (!this.skipDelimiter(character))
          throw new ImportError(`expected a JSON object after object ${this.count}, found ${quote(text.slice(index))}`);
      } else if (character === '"') {
        this.isInString = true;
      } else if (character === '}' && --this.depth === 0) {
        documents.push({ number: ++this.count, text: this.unfinished + text.slice(start, index + 1), ending: '\n' });
        this.unfinished = '';
      }
    }
    if (this.depth > 0 && this.unfinished.length <= MAX_ROW_LENGTH) this.unfinished += text.slice(start);
    return documents;
  }

  end(): Line[] {
    if (this.depth === 0 && !this.isInArray) return [];
    throw new ImportError(`the JSON is truncated, or has an unclosed quote or bracket, after object ${this.count}`);
  }

  private skipDelimiter(character: string): boolean {
    if (character !== (this.isInArray ? ']' : '[')) return /[\s,]/.test(character);
    this.isInArray = !this.isInArray;
    return true;
  }
}
