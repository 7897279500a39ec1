// Test projects: embedded, cluster
import { randomFillSync } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';
import { firstEntryIdAt, newEntryId } from './journal.ts';

const MINUTE_MS = 60_000;
const INTENT = Buffer.from([0, 255]);
const JOB = Buffer.from([1, 0]);
const idAt = (timeMs) => randomFillSync(firstEntryIdAt(timeMs), 6);

async function entriesOf(batches) {
  const entries = [];
  for await (const batch of batches) entries.push(...batch);
  return entries.sort((a, b) => a.id.compare(b.id));
}
const idsOf = async (batches) => (await entriesOf(batches)).map(({ id }) => id);

describe.each(DEPLOYMENTS)('Journal, %s', (kind) => {
  const context = useStores(kind);

  test.each([
    ['record', { intent: INTENT }],
    ['record announce', undefined],
    ['record announceWithJob', { job: JOB }],
    ['record announceWithJob announce', { job: JOB }],
    ['record announce announceWithJob finishJob finishJob', undefined],
    ['record finishJob', { intent: INTENT }],
    ['record finishJob announceWithJob', undefined],
  ])('after %s, an entry has %o', async (calls, expected) => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    const id = newEntryId();
    const steps = {
      record: () => journal.record(topic, id, INTENT),
      announce: () => journal.markAnnounced(topic, id),
      announceWithJob: () => journal.markAnnounced(topic, id, JOB),
      finishJob: () => journal.finishJob(topic, id),
    };
    for (const call of calls.split(' ')) await steps[call]();
    expect(await journal.isFinished(topic, id)).toBe(expected === undefined);
    expect(await entriesOf(journal.unfinished([topic]))).toEqual(expected ? [{ topic, id, ...expected }] : []);
  });

  test('topics are separate, even for one id', async () => {
    const { journal } = context.stores;
    const { open, done } = freshIds();
    const id = newEntryId();
    await Promise.all([journal.record(open, id, INTENT), journal.record(done, id, INTENT)]);
    await journal.markAnnounced(done, id);
    expect([await idsOf(journal.unfinished([open])), await idsOf(journal.unfinished([done]))]).toEqual([[id], []]);
    expect(await entriesOf(journal.unfinished([done, open]))).toMatchObject([{ topic: open, id }]);
  });

  test('a scan of many entries misses none while those it has seen are finished', async () => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    const ids = Array.from({ length: 600 }, newEntryId);
    await Promise.all(ids.map((id) => journal.record(topic, id, INTENT)));
    const seen = [];
    for await (const batch of journal.unfinished([topic])) {
      seen.push(...batch.map(({ id }) => id));
      await Promise.all(batch.map(({ id }) => journal.markAnnounced(topic, id)));
    }
    expect(seen.sort(Buffer.compare)).toEqual(ids.sort(Buffer.compare));
    expect(await idsOf(journal.unfinished([topic]))).toEqual([]);
  });

  test('unfinishedBetween includes its start and not its end, across minutes', async () => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    const from = Date.now();
    const to = from + 2 * MINUTE_MS;
    const inside = [firstEntryIdAt(from), idAt(from + MINUTE_MS), idAt(to - 1)];
    const finished = idAt(from + 1);
    const ids = [idAt(from - 1), ...inside, finished, firstEntryIdAt(to)];
    await Promise.all(ids.map((id) => journal.record(topic, id, INTENT)));
    await journal.markAnnounced(topic, finished);
    expect(await idsOf(journal.unfinishedBetween([topic], from, to))).toEqual(inside);
  });

  test('an entry is found by every scan until it is finished, however old it gets', async () => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    const ids = [];
    const expectFoundLater = async () => {
      vi.setSystemTime(Date.now() + 4 * MINUTE_MS);
      expect(await idsOf(journal.unfinished([topic]))).toEqual(ids);
    };
    for (let count = 0; count < 3; count++) {
      ids.push(newEntryId());
      await journal.record(topic, ids.at(-1), INTENT);
      await expectFoundLater();
    }
    for (const index of [1, 0, 0]) {
      await journal.markAnnounced(topic, ids.splice(index, 1)[0]);
      await expectFoundLater();
    }
  });

  test('entries from clocks that are behind or ahead are found, also just after the minute turns', async () => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    vi.setSystemTime(Math.ceil(Date.now() / MINUTE_MS) * MINUTE_MS + 1000);
    expect(await idsOf(journal.unfinished([topic]))).toEqual([]);
    const ids = [idAt(Date.now() - 10_000), idAt(Date.now() + MINUTE_MS)];
    await Promise.all(ids.map((id) => journal.record(topic, id, INTENT)));
    expect(await idsOf(journal.unfinished([topic]))).toEqual(ids);
  });

  test('an entry that arrives minutes late is refused, or else found', async () => {
    const { journal } = context.stores;
    const { topic } = freshIds();
    const id = newEntryId();
    vi.setSystemTime(Date.now() + 5 * MINUTE_MS);
    await idsOf(journal.unfinished([topic]));
    const recording = journal.record(topic, id, INTENT);
    if (kind === 'cluster') return expect(recording).rejects.toThrow('Cassandra is unavailable');
    await recording;
    expect(await idsOf(journal.unfinished([topic]))).toEqual([id]);
  });
});
