import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { BadRow, ImportError, quote } from './errors.ts';
import type { Fields } from './row-kind.ts';

/** `1.23E+18`, `8.0`, or an ObjectId as mongoexport writes it in CSV. */
const CONVERTED_ID = /^(?:-?\d(?:[.,]\d+)?[Ee]\+\d+|-?\d+[.,]0+|ObjectId\([\da-f]{24}\))$/;
/** How databases and data frames write "no value" into a cell. */
const NO_VALUE = /^\s*(?:null|\\N|n\/?a|nan|none|0000-00-00(?: [0:.]+)?)?\s*$/i;

export const TIME_ALIASES = ['time', 'timestamp', 'ts', 'date', 'datetime', 'created', 'createdat', 'createtime'];

export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

/** Shorter numbers are far likelier to be weights or spreadsheet day counts than times before 1973. */
const EPOCH_SECONDS = /^\d{9,10}(?:\.\d+)?$/;
const EPOCH_MILLISECONDS = /^\d{12,13}(?:\.\d+)?$/;
const CLOCK =
  /[T\s](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:([+-])(\d\d):?(\d\d)?)?/i;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*/i;
const MONTHS = 'january february march april may june july august september october november december'.split(' ');

/** `Author ID`, `authorId` and `author_id` are one name. */
export function normalize(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

export function withIdSuffixes(...names: string[]): string[] {
  return names.flatMap((name) => ['', 'id', 'user', 'userid', 'node', 'nodeid'].map((suffix) => name + suffix));
}

export function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === 'string' && NO_VALUE.test(value));
}

/** Empty if the row has none. */
export function readString(fields: Fields, column: string): string {
  const value = fields[column] ?? '';
  if (typeof value === 'string') return value;
  if (Number.isSafeInteger(value)) return String(value);
  throw new BadRow(`${column} must be a string or a whole number written out in digits`);
}

/** Empty if the row has none. */
export function readId(fields: Fields, column: string): string {
  const id = readString(fields, column);
  if (!CONVERTED_ID.test(id)) return id;
  if (id.startsWith('ObjectId(')) return id.slice('ObjectId('.length, -1);
  const cause = /e/i.test(id) ? 'rounded by a spreadsheet' : 'converted to a floating-point number';
  throw new BadRow(`${column} ${quote(id)} was ${cause}; export the column from its source as text`);
}

export function readRequiredId(fields: Fields, column: string): string {
  const id = readId(fields, column);
  if (id === '') throw new BadRow(`${column} is empty or NULL`);
  return id;
}

export function readTime(fields: Fields, column: string, dateOrder: DateOrder | undefined): Timestamp | undefined {
  const value = fields[column];
  if (isAbsent(value)) return undefined;
  if (typeof value !== 'string' && typeof value !== 'number')
    throw new BadRow(`${column} must be a string or a number`);
  return timestampFromMs(parseTime(String(value).trim(), dateOrder));
}

/**
 * Milliseconds since 1970. A time without a zone is UTC. Date.parse will not do: it reads such a time as local,
 * guesses the order of day and month, and accepts 30 February.
 */
export function parseTime(text: string, dateOrder?: DateOrder): number {
  if (EPOCH_SECONDS.test(text)) return Math.round(Number(text) * 1000);
  if (EPOCH_MILLISECONDS.test(text)) return Math.round(Number(text));

  const clock = CLOCK.exec(text);
  const date = clock ? `${text.slice(0, clock.index)} ${text.slice(clock.index + clock[0].length)}` : text;
  const time = startOfDay(date.trim(), dateOrder) + (clock ? sinceMidnight(clock) : 0);
  if (!Number.isNaN(time)) return time;
  throw new BadRow(`${quote(text)} is not a time such as 2024-01-31T09:30:00Z, or seconds or milliseconds since 1970`);
}

/** Also true for an ambiguous date. */
export function isTime(text: string): boolean {
  try {
    parseTime(text);
    return true;
  } catch (error) {
    return !(error instanceof BadRow);
  }
}

/** NaN if there is no such time of day. */
function sinceMidnight(clock: RegExpExecArray): number {
  const [, hours, minutes, seconds = 0, fraction = '', meridiem, sign, zoneHours = 0, zoneMinutes = 0] = clock;
  if (+zoneHours > 14 || +zoneMinutes > 59) return NaN;
  if (Number(hours) > (meridiem ? 12 : 23) || Number(minutes) > 59 || +seconds > 59) return NaN;
  const hour = meridiem ? (Number(hours) % 12) + (meridiem.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
  const offset = (sign === '-' ? -1 : 1) * (+zoneHours * 60 + +zoneMinutes);
  return ((hour * 60 + Number(minutes) - offset) * 60 + +seconds) * 1000 + Number(fraction.slice(0, 3).padEnd(3, '0'));
}

/** NaN if there is no such day. */
function startOfDay(date: string, dateOrder: DateOrder | undefined): number {
  const parts =
    /^(\d{4})-?(\d\d)-?(\d\d)$/.exec(date)?.slice(1) ??
    date
      .replace(WEEKDAY, '')
      .replace(/(?<=\d)(?:st|nd|rd|th)\b|\bat$/gi, '')
      .match(/[^\s,./-]+/g);
  if (parts?.length !== 3) return NaN;
  const readings = possibleOrders(date, parts, dateOrder).map((order) => readDate(parts, order));
  const [day = NaN, rival] = new Set(readings.filter((reading) => !Number.isNaN(reading)));
  if (rival === undefined) return day;
  // The rest of the file is written the same way, so this is not one bad row.
  throw new ImportError(`the date ${quote(date)} is ambiguous; choose with --date-order ${DATE_ORDERS.join('|')}`);
}

function possibleOrders(date: string, [first = '', second = '']: string[], given?: DateOrder): readonly DateOrder[] {
  if (/^\d{4}$/.test(first)) return ['ymd'];
  if (/^\D/.test(first)) return ['mdy'];
  if (/^\D/.test(second)) return [given === 'ymd' ? 'ymd' : 'dmy'];
  if (given) return [given];
  return /^\d+\.\s?\d+\.\s?\d{4}/.test(date) ? ['dmy'] : DATE_ORDERS;
}

function readDate(parts: string[], order: DateOrder): number {
  const [yearText = '', monthText = '', dayText = ''] = [...'ymd'].map((letter) => parts[order.indexOf(letter)]);
  if (!/^(?:[12]\d)?\d\d$/.test(yearText) || !/^\d\d?$/.test(dayText)) return NaN;
  // Two-digit years pivot as in POSIX strptime.
  const year = +yearText + (yearText.length === 4 ? 0 : +yearText < 69 ? 2000 : 1900);
  const month = /^[a-z]{3,}$/i.test(monthText)
    ? MONTHS.findIndex((name) => name.startsWith(monthText.toLowerCase()))
    : +monthText - 1;
  const day = new Date(Date.UTC(year, month, +dayText));
  return day.getUTCMonth() === month ? day.getTime() : NaN;
}
