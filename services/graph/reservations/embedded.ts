import { RESERVATION_TTL_MS, type Reservations } from './reservations.ts';

/** Bounded by the calls in progress, and by those that failed within the TTL. */
export function createEmbeddedReservations(): Reservations {
  const collections = new Map<string, Set<{ name: string }>>();
  return {
    async reserve(collection, name) {
      const entries = collections.getOrInsertComputed(collection, () => new Set());
      const entry = { name };
      const release = async (): Promise<void> => {
        clearTimeout(timer);
        if (entries.delete(entry) && entries.size === 0) collections.delete(collection);
      };
      const timer = setTimeout(release, RESERVATION_TTL_MS).unref();
      entries.add(entry);
      return {
        earlierCount: entries.size - 1,
        async listEarlierNames() {
          const ordered = [...entries];
          return ordered.slice(0, ordered.indexOf(entry)).map((earlier) => earlier.name);
        },
        release,
      };
    },
  };
}
