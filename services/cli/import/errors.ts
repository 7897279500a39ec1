/** Rejects one row. The import goes on. */
export class BadRow extends Error {}

/** Returns the result of `read`, or the BadRow that it throws. Other errors propagate. */
export function catchBadRow<T>(read: () => T): T | BadRow {
  try {
    return read();
  } catch (error) {
    if (error instanceof BadRow) return error;
    throw error;
  }
}

/** Stops the import. The message names the cause and, where there is one, the remedy. */
export class ImportError extends Error {}

const MAX_QUOTED_LENGTH = 60;

/** Text from the file as a message shows it: in quotes, and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text);
}
