/** What the saboteur in a server can be told to do. */
export type Order =
  | { kind: 'die before an event' }
  | { kind: 'die in mid fan-out' }
  | { kind: 'shift the clock'; offsetMs: number }
  | { kind: 'forget undelivered posts' };

/** That an order was carried out. A death names the post that it interrupted. */
export interface Report {
  authorId?: string;
  timeMs?: number;
}

export const REPORT_PREFIX = 'saboteur: ';

export function reportsIn(output: string): Report[] {
  const lines = output.matchAll(new RegExp(`${REPORT_PREFIX}(.*)\n`, 'g'));
  return [...lines].map(([, json]) => JSON.parse(json as string));
}
