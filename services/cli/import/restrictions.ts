import type { ColumnOrder } from './columns.ts';
import { BadRow, catchBadRow, quote } from './errors.ts';
import type { Column, Fields } from './row-kind.ts';
import { type DateOrder, isAbsent, normalize, parseTime } from './values.ts';

/** What a status or a flag says about who may see a row. */
export type Restriction = 'deleted' | 'hidden' | 'pending' | 'private' | 'followers';

const NO_RESTRICTIONS: readonly Restriction[] = [];

/** Undefined if there is none. */
export function getRestrictionColumns(order: ColumnOrder): Column[] | undefined {
  const columns = order.filter((column): column is Column => column?.type === 'restriction');
  return columns.length > 0 ? columns : undefined;
}

/** Throws BadRow for a value whose meaning is unknown. */
export function readRestrictions(
  fields: Fields,
  columns: Column[] = [],
  dateOrder?: DateOrder,
): readonly Restriction[] {
  if (columns.length === 0) return NO_RESTRICTIONS;
  return columns.flatMap((column) => column.readRestriction?.(fields[column.name], dateOrder) ?? []);
}

function indexByWord(groups: Partial<Record<Restriction, string>>): Map<string, Restriction> {
  return new Map(
    Object.entries(groups).flatMap(([restriction, words]) =>
      words.split(' ').map((word) => [word, restriction as Restriction]),
    ),
  );
}

/** Words that restrict a row, as the value of a status or as the name of a flag that is set. */
const RESTRICTING_WORDS = indexByWord({
  // Deletion cannot be undone, so words that may mean a moderator's action count as hidden.
  deleted: 'deleted delete softdeleted discarded destroyed unfollowed unliked',
  hidden:
    'hidden hide removed trash trashed spam banned blocked suspended rejected declined archived disabled inactive',
  pending: 'pending inreview',
  private: 'private draft unpublished',
  followers: 'followersonly',
});
/** Words that leave a row unrestricted as a status, and restrict it as the name of a flag that is not set. */
const PERMITTING_WORDS = indexByWord({
  hidden: 'visible active enabled',
  pending: 'approved accepted confirmed',
  private: 'public published',
});
const STATUS_ONLY_WORDS = indexByWord({ pending: 'requested review underreview', private: 'scheduled autodraft' });
const UNRESTRICTED_STATUS = /^(?:unspecified|publish|live|following|liked)$/;

const STATUS_NAME = /^(?:post|follow|like|moderation|approval|review|publish|publication)?(?:status|state)$/;
const FLAG_NAME = /^(?:is|was|date)?(.+?)(at|on|date|time|flag|by|byid)?$/;

const TRUE = /^(?:t|true|y|yes|1|1\.0)$/i;
const FALSE = /^(?:f|false|n|no|0|0\.0)$/i;
/** What MySQL, Go and schemas without NULL store for "never". */
const ZERO_TIME = /^(?:0000-00-00|0001-01-01|1970-01-01)(?:[T ]|$)/;

/** Substrings of normalized names, and then words that are too short or common to match inside another. */
const ACCESS_SUBSTRINGS =
  /visib|privacy|private|audience|hidden|delet|remov|draft|approv|accept|pending|moderat|publish|expir|schedul|restrict|protect|secret|password|permission|recipient|unlisted|suspend|banned|blocked|archived|(?:status|state|statusid|statuscode|only)$/;
const ACCESS_WORDS = /_(?:acl|access|scope|circles?|direct|public|spam|flagged|locked|requested|active)_/;

/** The column for a status or a flag that the importer can apply, if `name` is one. */
export function createRestrictionColumn(name: string, supported: readonly Restriction[]): Column | undefined {
  const normalized = normalize(name);
  const column = { name: name.trim(), aliases: [], type: 'restriction' as const };
  if (STATUS_NAME.test(normalized)) return { ...column, readRestriction: (value) => readStatus(column.name, value) };

  const [, word = '', suffix = ''] = FLAG_NAME.exec(normalized) ?? [];
  const isActor = suffix.startsWith('by');
  // An empty `approved_by` may mean that the row needed no approval.
  const restrictsIfUnset = !isActor && PERMITTING_WORDS.has(word);
  const restriction = (restrictsIfUnset ? PERMITTING_WORDS : RESTRICTING_WORDS).get(word);
  if (!restriction || !supported.includes(restriction)) return undefined;
  return {
    ...column,
    readRestriction: (value, dateOrder) =>
      isFlagSet(column.name, value, isActor, dateOrder) === restrictsIfUnset ? undefined : restriction,
  };
}

/** Whether a column with this name may decide who sees a row. */
export function mayRestrictAccess(name: string): boolean {
  const normalized = normalize(name);
  if (/count$|^(?:in)?replyto|^retweeted|^quoted/.test(normalized)) return false;
  const word = FLAG_NAME.exec(normalized)?.[1] ?? '';
  if (RESTRICTING_WORDS.has(word) || PERMITTING_WORDS.has(word)) return true;
  const words = `_${name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, '_').toLowerCase()}_`;
  return ACCESS_SUBSTRINGS.test(normalized) || ACCESS_WORDS.test(words);
}

/** Numbers are rejected, because each application numbers its states differently. */
function readStatus(name: string, value: unknown): Restriction | undefined {
  const text = typeof value === 'string' ? value.trim() : JSON.stringify(value ?? undefined);
  if (!text) return undefined;
  const word = normalize(text).replace(/^poststatus/, '');
  if (word && (UNRESTRICTED_STATUS.test(word) || PERMITTING_WORDS.has(word))) return undefined;
  const restriction = RESTRICTING_WORDS.get(word) ?? STATUS_ONLY_WORDS.get(word);
  if (restriction) return restriction;
  throw new BadRow(
    `${name} ${quote(text)} is not a known status; convert it to active, pending, hidden or deleted in the export`,
  );
}

function isFlagSet(name: string, value: unknown, isActor: boolean, dateOrder: DateOrder | undefined): boolean {
  if (isAbsent(value)) return false;
  const text = typeof value === 'string' ? value.trim() : JSON.stringify(value);
  // MySQL writes a BIT(1) as a raw byte.
  if (FALSE.test(text) || text === '\0' || ZERO_TIME.test(text)) return false;
  if (TRUE.test(text) || text === '\x01' || isActor) return true;
  const timeMs = catchBadRow(() => parseTime(text, dateOrder));
  if (typeof timeMs === 'number' && timeMs <= Date.now()) return true;
  throw new BadRow(`${name} ${quote(text)} is not true, false, empty or a time in the past`);
}
