import { randomUUID } from 'node:crypto';
import { type AdminClient, BATCH_DEADLINE_MS, createRetrier } from '../admin-client.ts';
import type { Report } from '../report.ts';
import { messageOf } from '../report.ts';
import type { Batch } from './batches.ts';
import { ImportError } from './errors.ts';
import type { ImportKind } from './row-kind.ts';

const FINISH_DEADLINE_MS = 10 * 60_000;

/** Sends the batches. A bulk load is ended even if reading or sending fails part-way. */
export async function upload(
  client: AdminClient,
  kind: ImportKind,
  batches: AsyncIterable<Batch>,
  report: Report,
  retryDelaysMs?: number[],
): Promise<void> {
  const call = createRetrier((message) => report.note(message), retryDelaysMs);
  const loadId = kind.isBulkLoad ? randomUUID() : '';
  const inFlight = new Set<Promise<void>>();
  let hasSent = false;
  let sendFailure: unknown;
  let readFailure: unknown;

  async function send({ format, rows, lines }: Batch): Promise<void> {
    const outcome = await call(() => format.send(client, rows, loadId, { timeoutMs: BATCH_DEADLINE_MS }));
    const { added = 0, unchanged = 0, rejected = [] } = outcome ?? {};
    report.added += added;
    report.unchanged += unchanged;
    for (const { index, reason } of rejected) report.reject(lines[index] ?? 0, reason);
  }

  try {
    for await (const batch of batches) {
      if (inFlight.size === kind.batchesInFlight) await Promise.race(inFlight);
      if (sendFailure) break;
      hasSent = true;
      const sending: Promise<void> = send(batch)
        .catch((error: unknown) => {
          sendFailure ??= error;
        })
        .finally(() => inFlight.delete(sending));
      inFlight.add(sending);
    }
  } catch (error) {
    readFailure = error;
  }
  await Promise.all(inFlight);

  const failure = sendFailure ?? readFailure;
  try {
    if (hasSent && kind.isBulkLoad)
      await call(() => client.finishBulkLoad({ loadId }, { timeoutMs: FINISH_DEADLINE_MS }));
  } catch (error) {
    if (!failure) throw new ImportError(`the rows are stored, but ending the import failed: ${messageOf(error)}`);
  }
  if (failure) throw failure;
}
