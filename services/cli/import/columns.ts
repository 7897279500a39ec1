import type { Problems } from '../report.ts';
import { ImportError, quote } from './errors.ts';
import { createRestrictionColumn, mayRestrictAccess } from './restrictions.ts';
import type { Column, RowKind } from './row-kind.ts';
import { normalize } from './values.ts';

const MAX_NOTED_NAMES = 100;

/** The column at each position of a row; undefined where the cell is ignored. */
export type ColumnOrder = (Column | undefined)[];

/** Matches the names in a header or a JSON object to columns, as amended by `--columns`. */
export class ColumnNames {
  /** Set if `--columns` lists columns by position. */
  readonly givenOrder: ColumnOrder | undefined;
  /** The restriction columns that `--columns` gives a name. */
  readonly givenRestrictions: Column[] = [];
  private readonly byName = new Map<string, Column>();
  /** By normalized name. Bounded by the names that `createRestrictionColumn` accepts. */
  private readonly restrictionsByName = new Map<string, Column>();
  /** The names in `--columns COLUMN=NAME`, as spelled there. */
  private readonly givenNames = new Set<string>();
  /** The normalized names in `--columns _=NAME`. */
  private readonly skippedNames = new Set<string>();
  private readonly noted = new Set<string>();

  constructor(
    private readonly kind: RowKind,
    option: string | undefined,
    private readonly problems: Problems,
  ) {
    for (const column of kind.columns) {
      for (const name of [normalize(column.name), ...column.aliases]) this.byName.set(name, column);
    }
    const entries = option?.split(',') ?? [];
    const positional = entries.filter((entry) => !entry.includes('='));
    if (positional.length > 0) this.givenOrder = this.parseOrder(positional);
    this.rename(entries.filter((entry) => entry.includes('=')).map((pair) => pair.split('=')));
  }

  /** Does not find restriction columns, whose names (`private`, `active`) also occur as values. */
  find(name: string): Column | undefined {
    return this.byName.get(normalize(name));
  }

  /**
   * An alias gives way to the column's own name, so `text` and `body` can stand side by side. A name gives way to the
   * spelling in `--columns`, which tells `_id` from `id`.
   */
  match(names: string[]): ColumnOrder {
    const normalized = names.map(normalize);
    const givenNames = names.filter((name) => this.givenNames.has(name));
    return normalized.map((name, index) => {
      if (this.isSkipped(name)) return undefined;
      if (!givenNames.includes(names[index] as string) && givenNames.map(normalize).includes(name)) return undefined;
      const column = this.byName.get(name);
      const ownName = normalize(column?.name ?? name);
      const isSuperseded = name !== ownName && normalized.includes(ownName) && this.find(ownName) === column;
      return column && !isSuperseded ? column : this.findRestriction(names[index] as string);
    });
  }

  missing(order: ColumnOrder): Column[] {
    return this.kind.columns.filter((column) => column.required && !order.includes(column));
  }

  /** Why rows with these names cannot be read, if they cannot, and the `--columns` pairs that would settle it. */
  findMismatch(names: string[], order: ColumnOrder): { cause: string; remedy: string } | undefined {
    const missing = this.missing(order);
    const repeated = order.find((column, index) => column && order.indexOf(column) !== index);
    if (!repeated && missing.length === 0) return undefined;
    const conflicting = names.filter((_, index) => order[index] === repeated);
    const cause = repeated
      ? `${conflicting.map(quote).join(' and ')} could each be ${repeated.name}`
      : `no ${missing.map((column) => column.name).join(' or ')} among ${quote(names.join(', '))}`;
    const pairs = [...(repeated ? [repeated] : []), ...missing].map((column) => `${column.name}=NAME`);
    const addition = missing.length > 0 ? ', or add the column if the file lacks it' : '';
    return { cause, remedy: `give the file's name for it with --columns ${pairs}${addition}` };
  }

  /** Throws ImportError if one of these ignored names may restrict who sees a row, unless `--columns` skips it. */
  assertIgnorable(names: string[]): void {
    const unsafe = names.filter((name) => mayRestrictAccess(name) && !this.isSkipped(name));
    if (unsafe.length === 0) return;
    const flags = this.kind.restrictions.map((restriction) =>
      restriction === 'followers' ? 'followers_only' : restriction,
    );
    throw new ImportError(
      `${unsafe.map(quote).join(', ')} may restrict who sees a row, and would be ignored. If so, export only the ` +
        `unrestricted rows without it, or map it with --columns COLUMN=NAME, where COLUMN is status or a flag ` +
        `(${flags.join(', ')}). Only if it restricts nothing, skip it with --columns _=NAME`,
    );
  }

  isSkipped(name: string): boolean {
    return this.skippedNames.has(normalize(name));
  }

  /** Notes each of `names` that `order` has no column for. Throws as `assertIgnorable` does. */
  ignoreUnmatched(names: string[], order: ColumnOrder): void {
    const ignoredNames = getIgnoredNames(names, order);
    this.assertIgnorable(ignoredNames);
    for (const name of ignoredNames) {
      if (name === '' || this.isSkipped(name) || this.noted.has(name) || this.noted.size >= MAX_NOTED_NAMES) continue;
      this.noted.add(name);
      this.problems.note(`ignoring the unknown column ${quote(name)}`);
    }
  }

  private findRestriction(name: string): Column | undefined {
    const column =
      this.restrictionsByName.get(normalize(name)) ?? createRestrictionColumn(name, this.kind.restrictions);
    if (column) this.restrictionsByName.set(normalize(name), column);
    return column;
  }

  private rename(pairs: string[][]): void {
    const renames = pairs.flatMap(([columnName = '', name = '']) => {
      if (!normalize(name)) throw new ImportError(`--columns: expected COLUMN=NAME, found ${quote(columnName)}`);
      if (normalize(columnName)) return { column: this.columnInOption(columnName), name: name.trim() };
      this.skippedNames.add(normalize(name));
      return [];
    });
    for (const [name, column] of this.byName) {
      if (this.skippedNames.has(name) || renames.some((rename) => rename.column === column)) this.byName.delete(name);
    }
    for (const { name, column } of renames) {
      // A row may have several restrictions of one kind, so each is a separate column.
      const target = column.type === 'restriction' ? { ...column, name: `${column.name}=${name}` } : column;
      if (target !== column) this.givenRestrictions.push(target);
      this.byName.set(normalize(name), target);
      this.givenNames.add(name);
    }
  }

  private parseOrder(names: string[]): ColumnOrder {
    const order = names.map((name) => (normalize(name) ? this.columnInOption(name) : undefined));
    const mismatch = this.findMismatch(names, order);
    if (mismatch) throw new ImportError(`--columns: ${mismatch.cause}`);
    return order;
  }

  private columnInOption(name: string): Column {
    const column = this.find(name) ?? this.findRestriction(name);
    if (column) return column;
    const known = this.kind.columns.map((each) => each.name).join(', ');
    throw new ImportError(
      `--columns: ${quote(name)} is not one of ${known}, status, a flag such as deleted_at, or _ to skip a column`,
    );
  }
}

/** The names that `order` has no column for. */
export function getIgnoredNames(names: string[], order: ColumnOrder): string[] {
  return names.filter((_, index) => !order[index]);
}
