import type { Sqlite, SqlValue } from '../sqlite.ts';
import { firstEntryIdAt, type Journal, type JournalEntry, toEntry } from './journal.ts';

const BATCH = 500;
const END_OF_TIME_MS = 2 ** 48 - 1;
const ENTRY = 'topic = ? AND id = ?';

export function createEmbeddedJournal(db: Sqlite): Journal {
  async function* unfinishedBetween(
    topics: readonly string[],
    fromMs: number,
    toMs: number,
  ): AsyncIterable<JournalEntry[]> {
    for (const topic of topics) {
      // Shorter than any id, so below those of its millisecond.
      let after: Buffer | undefined = firstEntryIdAt(fromMs).subarray(0, 6);
      while (after) {
        const rows: [Buffer, Buffer, Buffer | null][] = db.rows(
          `SELECT id, intent, job FROM journal WHERE topic = ? AND id > ? AND id < ? ORDER BY id LIMIT ${BATCH}`,
          topic,
          after,
          firstEntryIdAt(toMs),
        );
        yield rows.map((row) => toEntry(topic, ...row));
        after = rows[BATCH - 1]?.[0];
      }
    }
  }
  const updateEntry = (topic: string, id: Buffer, assignments: string, ...values: SqlValue[]): Promise<void> =>
    db.write(() => {
      db.run(`UPDATE journal SET ${assignments} WHERE ${ENTRY}`, ...values, topic, id);
      db.run(`DELETE FROM journal WHERE ${ENTRY} AND intent = x'' AND coalesce(job, x'') = x''`, topic, id);
    });
  return {
    record: (topic, id, intent) =>
      db.write(() => db.run('INSERT INTO journal (topic, id, intent) VALUES (?, ?, ?)', topic, id, intent)),
    markAnnounced: (topic, id, job) =>
      job
        ? updateEntry(topic, id, "intent = x'', job = coalesce(job, ?)", job)
        : updateEntry(topic, id, "intent = x''"),
    finishJob: (topic, id) => updateEntry(topic, id, "job = x''"),
    isFinished: async (topic, id) => db.rows(`SELECT 1 FROM journal WHERE ${ENTRY}`, topic, id).length === 0,
    unfinished: (topics) => unfinishedBetween(topics, 0, END_OF_TIME_MS),
    unfinishedBetween,
  };
}
