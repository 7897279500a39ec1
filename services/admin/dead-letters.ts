import { fromBinary } from '@bufbuild/protobuf';
import { EraseJobSchema, FanoutJobSchema, StatusChangeJobSchema } from '../../gen/feedmesh/internal/v1/jobs_pb.ts';
import type { DeadLetter as Described } from '../../gen/feedmesh/v1/operations_pb.ts';
import { loadOne } from '../hydration/define-loader.ts';
import type { Loaders } from '../hydration/loaders.ts';
import { PostView } from '../hydration/post-view.ts';
import { ALL_FANOUT_QUEUES, BulkQueue } from '../model/events.ts';
import { keyFrom } from '../model/key.ts';
import type { Bus, DeadLetter } from '../platform/bus/bus.ts';

const USUAL_LIMIT = 100;
const MAX_LIMIT = 1000;
const QUEUES_OF_POSTS: readonly string[] = [...ALL_FANOUT_QUEUES, BulkQueue.entries, BulkQueue.reactions];

export function deadLetterLimit(asked: number): number {
  return Math.min(asked || USUAL_LIMIT, MAX_LIMIT);
}

export async function listDeadLetters(
  bus: Bus,
  loaders: Loaders,
  limit: number,
): Promise<Partial<Omit<Described, '$typeName'>>[]> {
  const letters = await bus.deadLetters(deadLetterLimit(limit));
  // A job may be here because it cannot be read.
  return Promise.all(
    letters.map(async (letter) => ({ queue: letter.queue, ...(await subjectOf(letter, loaders).catch(() => ({}))) })),
  );
}

async function subjectOf({ queue, job }: DeadLetter, loaders: Loaders): Promise<{ userId?: string; postId?: string }> {
  if (queue === BulkQueue.statusChanges) return { userId: fromBinary(StatusChangeJobSchema, job).userIds[0] };
  if (queue === BulkQueue.erasures || queue === BulkQueue.scrubs)
    return { userId: fromBinary(EraseJobSchema, job).userId };
  const { post } = QUEUES_OF_POSTS.includes(queue) ? fromBinary(FanoutJobSchema, job) : {};
  if (!post) return {};
  const found = await loadOne(loaders.posts, keyFrom(post.key));
  return { userId: post.authorId, postId: found instanceof PostView ? found.id : '' };
}
