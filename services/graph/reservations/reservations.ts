/** A reservation that is never released ends after this long. A failed write has been replayed by then. */
export const RESERVATION_TTL_MS = 60_000;

export interface Reservation {
  /** At least the number of reservations in the collection that were unreleased when this one was made. */
  earlierCount: number;
  /** The names of those that are still unreleased. */
  listEarlierNames(): Promise<string[]>;
  /** Never rejects. */
  release(): Promise<void>;
}

/** Orders the additions in progress to one collection, across processes. */
export interface Reservations {
  reserve(collection: string, name: string): Promise<Reservation>;
}
