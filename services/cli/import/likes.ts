import { create, type JsonObject } from '@bufbuild/protobuf';
import { type Record, RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { RECORD_BATCHES } from './records.ts';
import type { RowKind } from './row-kind.ts';
import { readRequiredId, readTime, TIME_ALIASES, withIdSuffixes } from './values.ts';

export const likes: RowKind<Record> = {
  ...RECORD_BATCHES,
  name: 'likes',
  columns: [
    {
      name: 'user',
      aliases: withIdSuffixes('user', 'account', 'liker', 'likedby', 'actor'),
      type: 'id',
      required: true,
    },
    {
      name: 'post',
      aliases: ['postid', 'likedpost', 'likedpostid', 'statusid', 'tweetid', 'itemid'],
      type: 'id',
      required: true,
    },
    { name: 'time', aliases: ['liketime', 'likedat', ...TIME_ALIASES], type: 'time' },
  ],
  restrictions: ['deleted', 'hidden', 'pending'],
  isEdgeList: true,
  batchesInFlight: 2,
  // Likes are in no inbox, so there is no reason to have every inbox rebuilt.
  isBulkLoad: false,

  toRow(fields, { dateOrder }, restrictions) {
    if (restrictions.length > 0) return undefined;
    const value = { userId: readRequiredId(fields, 'user'), postId: readRequiredId(fields, 'post') };
    return create(RecordSchema, { fact: { case: 'like', value }, time: readTime(fields, 'time', dateOrder) });
  },

  flatten: ({ like, ...rest }) => ({ ...(like as JsonObject), ...rest }),
};
