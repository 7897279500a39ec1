import type { MessageInitShape } from '@bufbuild/protobuf';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import type { RecordSchema } from '../../gen/feedmesh/v1/record_pb.ts';
import { chunks } from '../../services/platform/collections.ts';
import type { Likers } from '../data/likes.ts';
import type { Client } from '../load/client.ts';
import { waitForDelivery } from '../load/feed-calls.ts';

const RECORDS_A_BATCH = 2000;

export type NewRecord = MessageInitShape<typeof RecordSchema>;

/** Stores the records in order, and throws if any is refused. */
export async function importRecords(client: Client, records: NewRecord[], loadId = ''): Promise<void> {
  for (const batch of chunks(records, RECORDS_A_BATCH)) {
    const { outcome } = await client.call(AdminService.method.import, { records: batch, loadId });
    if (!outcome || outcome.added + outcome.unchanged !== batch.length) {
      throw new Error('Import did not take every record', { cause: outcome?.rejected[0] });
    }
  }
}

/** Returns once they are counted. They have no times, so a reused namespace is left as it is. */
export async function importLikes(client: Client, likers: Likers): Promise<void> {
  const records = [...likers].flatMap(([postId, userIds]) =>
    [...userIds].map((userId): NewRecord => ({ fact: { case: 'like', value: { userId, postId } } })),
  );
  await importRecords(client, records);
  await waitForDelivery(client);
}
