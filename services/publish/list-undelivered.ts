import { fromBinary } from '@bufbuild/protobuf';
import { FanoutJobSchema } from '../../gen/feedmesh/internal/v1/jobs_pb.ts';
import { type PostIntent, PostIntentSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { Topic } from '../model/events.ts';
import { keyBytes, keyFrom } from '../model/key.ts';
import type { Journal } from '../platform/journal/journal.ts';
import { releaseKeyOf } from './post-edits.ts';
import type { PostStore } from './store/post-store.ts';

interface Undelivered {
  key: Uint8Array;
  authorId: string;
}

export async function listUndelivered(
  journal: Journal,
  store: PostStore,
  limit: number,
): Promise<{ posts: Undelivered[]; truncated: boolean }> {
  const posts: Undelivered[] = [];
  for await (const entries of journal.unfinished([Topic.posts])) {
    const checks = entries.map(async ({ intent, job }) => {
      const post = intent
        ? newEntryOf(fromBinary(PostIntentSchema, intent).intent)
        : fromBinary(FanoutJobSchema, job as Buffer).post;
      // An unannounced post may yet lose its claim. If it reaches the outbox later, the log will tell of it.
      if (post && (!intent || (await store.isInOutbox(post.authorId, keyFrom(post.key)))))
        posts.push({ key: new Uint8Array(post.key), authorId: post.authorId });
    });
    await Promise.all(checks);
    if (posts.length > limit) return { posts: posts.slice(0, limit), truncated: true };
  }
  return { posts, truncated: false };
}

function newEntryOf(intent: PostIntent['intent']): Undelivered | undefined {
  if (intent.case === 'create') return intent.value;
  if (intent.case !== 'edit') return undefined;
  const releaseKey = releaseKeyOf(intent.value);
  return releaseKey && intent.value.post
    ? { key: keyBytes(releaseKey), authorId: intent.value.post.authorId }
    : undefined;
}
