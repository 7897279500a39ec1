import { create, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { type Change, ChangeSchema } from '../../gen/feedmesh/internal/v1/events_pb.ts';
import { EraseJobSchema, FanoutJobSchema, StatusChangeJobSchema } from '../../gen/feedmesh/internal/v1/jobs_pb.ts';
import type { LogFollower, LogListener } from '../platform/change-log/follower.ts';
import type { JobType } from '../platform/jobs/jobs.ts';

/** The journal's topics, one for each kind of write. */
export const Topic = {
  erasures: 'erasures',
  marks: 'marks',
  follows: 'follows',
  posts: 'posts',
  reactions: 'reactions',
  cleanUps: 'clean_ups',
} as const;

/** One lane for audiences of one page of followers, and one for larger ones. Every post enters at `inbox.small`. */
export const FanoutQueue = {
  inbox: { small: 'inbox_small', large: 'inbox_large' },
} as const;

export const ALL_FANOUT_QUEUES: readonly string[] = Object.values(FanoutQueue).flatMap((lanes) => Object.values(lanes));

/** Clean-up has lanes of its own, so that a mass delete delays no post. */
export const BulkQueue = {
  entries: 'bulk_entries',
  reactions: 'bulk_reactions',
  erasures: 'bulk_erasures',
  /** Embedded only: the last step of an erasure. */
  scrubs: 'bulk_scrubs',
  statusChanges: 'bulk_status_changes',
} as const;
export const BULK_CONCURRENCY = 2;

export const Jobs = {
  fanout: { queues: ALL_FANOUT_QUEUES as [string], schema: FanoutJobSchema, topic: Topic.posts },
  entryCleanUp: { queues: [BulkQueue.entries], schema: FanoutJobSchema },
  reactionCleanUp: { queues: [BulkQueue.reactions], schema: FanoutJobSchema, topic: Topic.cleanUps },
  erasure: { queues: [BulkQueue.erasures, BulkQueue.scrubs], schema: EraseJobSchema, topic: Topic.erasures },
  statusChange: { queues: [BulkQueue.statusChanges], schema: StatusChangeJobSchema, topic: Topic.marks },
} as const satisfies Record<string, JobType>;

export type LoggedChange = Change['change'];
export type ChangeFollower = LogFollower<LoggedChange>;
export type ChangeListener = LogListener<LoggedChange>;

export function encodeChange(change: MessageInitShape<typeof ChangeSchema>['change']): Uint8Array {
  return toBinary(ChangeSchema, create(ChangeSchema, { change }));
}

export function decodeChange(entry: Uint8Array): LoggedChange {
  return fromBinary(ChangeSchema, entry).change;
}
