export function chunks<T>(items: readonly T[], size: number): T[][] {
  const result: T[][] = [];
  for (let start = 0; start < items.length; start += size) result.push(items.slice(start, start + size));
  return result;
}

/** Runs `task` on all chunks at once and joins the results in order. */
export async function inChunks<T, R>(
  items: readonly T[],
  size: number,
  task: (chunk: T[]) => Promise<R[] | R>,
): Promise<R[]> {
  return flatten(await Promise.all(chunks(items, size).map(task)));
}

/** `flat` takes many times as long. */
export function flatten<T>(parts: readonly (T | readonly T[])[]): T[] {
  return ([] as T[]).concat(...(parts as T[]));
}
