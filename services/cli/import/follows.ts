import { create, type JsonObject } from '@bufbuild/protobuf';
import { type ImportedFollow, ImportedFollowSchema } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { RECORD_BATCHES } from './records.ts';
import type { RowKind } from './row-kind.ts';
import { readRequiredId, readTime, TIME_ALIASES, withIdSuffixes } from './values.ts';

/** The tags and lengths of a follow and its two ids. */
const MAX_FRAMING_BYTES = 12;
const MAX_TIMESTAMP_BYTES = 19;

export const follows: RowKind<ImportedFollow> = {
  name: 'follows',
  schema: ImportedFollowSchema,
  columns: [
    {
      name: 'follower',
      aliases: ['user', 'userid', 'accountid', ...withIdSuffixes('follower', 'source', 'src', 'from')],
      type: 'id',
      required: true,
    },
    {
      name: 'followed',
      aliases: [
        'targetaccountid',
        ...withIdSuffixes('followed', 'followee', 'following', 'follows', 'target', 'dst', 'to'),
      ],
      type: 'id',
      required: true,
    },
    { name: 'time', aliases: ['followtime', 'followedat', 'since', ...TIME_ALIASES], type: 'time' },
  ],
  restrictions: ['deleted', 'hidden', 'pending'],
  isEdgeList: true,
  maxBatchRows: 20_000,
  batchesInFlight: 2,
  isBulkLoad: true,

  toRow(fields, { dateOrder }, restrictions) {
    // Not sent as a removal: the file may also have a later follow of the pair, without a time to order the two.
    if (restrictions.some((restriction) => restriction !== 'pending')) return undefined;
    const follow = create(ImportedFollowSchema);
    follow.userId = readRequiredId(fields, 'follower');
    follow.targetId = readRequiredId(fields, 'followed');
    follow.followTime = readTime(fields, 'time', dateOrder);
    if (restrictions.length === 0) return follow;
    const { userId, targetId, followTime } = follow;
    return create(RecordSchema, { fact: { case: 'followRequest', value: { userId, targetId } }, time: followTime });
  },

  recordFormat: {
    ...RECORD_BATCHES,
    flatten: ({ follow_request, ...rest }) => ({ ...(follow_request as JsonObject), ...rest, status: 'pending' }),
  },

  // A bound, because encoding millions of follows a second time would take longer than parsing them.
  encodedBytes: ({ userId, targetId, followTime }) =>
    MAX_FRAMING_BYTES +
    Buffer.byteLength(userId) +
    Buffer.byteLength(targetId) +
    (followTime ? MAX_TIMESTAMP_BYTES : 0),

  send: async (client, rows, loadId, options) => (await client.bulkLoad({ loadId, follows: rows }, options)).follows,
};
