import { NO_BYTES } from './bytes.ts';

export const ROWS_A_STEP = 200;

export interface Step<T> {
  /** May be empty before the end. */
  items: T[];
  /** Empty at the end. */
  cursor: Uint8Array;
}

/** Long work in bounded steps, which any process can take up from a cursor. An empty cursor starts it. */
export type Section<T> = (cursor: Uint8Array) => Promise<Step<T>>;

/** One after the other. */
export function joinSections<T>(...sections: Section<T>[]): Section<T> {
  return async (cursor) => {
    const index = cursor[0] ?? 0;
    const step = await sections[index]?.(cursor.subarray(1));
    if (step && step.cursor.length > 0)
      return { items: step.items, cursor: Buffer.concat([Buffer.of(index), step.cursor]) };
    return { items: step?.items ?? [], cursor: index + 1 < sections.length ? Buffer.of(index + 1) : NO_BYTES };
  };
}

/** A step goes on until it has found something. */
export function skipEmptySteps<T>(section: Section<T>): Section<T> {
  return async (cursor) => {
    let step = await section(cursor);
    while (step.items.length === 0 && step.cursor.length > 0) step = await section(step.cursor);
    return step;
  };
}

export function mapSection<T, R>(section: Section<T>, map: (items: T[]) => R[] | Promise<R[]>): Section<R> {
  return async (cursor) => {
    const step = await section(cursor);
    return { items: await map(step.items), cursor: step.cursor };
  };
}

/** Does something to each step's items, in place of returning them. */
export function workThrough<T>(section: Section<T>, work: (items: T[]) => Promise<unknown>): Section<never> {
  return mapSection(section, (items) => work(items).then(() => []));
}

export function singleStep(work: () => Promise<unknown>): Section<never> {
  return () => work().then(() => ({ items: [], cursor: NO_BYTES }));
}

/** Takes a section to its end in one go. */
export async function* stepsOf<T>(section: Section<T>): AsyncIterable<T[]> {
  let cursor: Uint8Array = NO_BYTES;
  do {
    const step = await section(cursor);
    yield step.items;
    cursor = step.cursor;
  } while (cursor.length > 0);
}
