import { create, type MessageInitShape } from '@bufbuild/protobuf';
import {
  type PostEdits,
  PostIntentSchema,
  type PostRecord,
  PostRecordSchema,
  type PostRef,
  PostRefSchema,
} from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { EventKind } from '../../gen/feedmesh/v1/event_pb.ts';
import { getPostCacheKeys, type PostName } from '../model/cache-names.ts';
import { eventOf, FINAL_VERSION } from '../model/event.ts';
import { encodeChange, Jobs, Topic } from '../model/events.ts';
import { isNews, type Key, keyBytes, keyFrom, timeOf } from '../model/key.ts';
import { encodeJob } from '../platform/jobs/jobs.ts';
import { type Effects, type EventRecords, JournaledWriter, type WriteContext } from '../platform/journal/writer.ts';
import { releaseKeyOf, removeReplacedContent } from './post-edits.ts';
import type { PostStore } from './store/post-store.ts';
import { type Stored, storeBulkPosts, storeDeletion, storePosts, storeRows } from './store-post.ts';

export type WriteResult = Stored | { status: 'unknown' };
type Outcome = Effects & { result: WriteResult /** Of a bulk load's posts. */; results?: Stored[] };

export type PostWriter = JournaledWriter<typeof PostIntentSchema, Outcome>;

export async function writePost(
  writer: PostWriter,
  intent: MessageInitShape<typeof PostIntentSchema>['intent'],
): Promise<WriteResult> {
  const traceparent = writer.context.platform.tracer?.traceparentForJob();
  return (await writer.write(create(PostIntentSchema, { intent, traceparent }))).result;
}

export function createPostWriter(context: WriteContext, store: PostStore): PostWriter {
  const { bus, background, journal } = context.platform;

  function announcing(change: 'posted' | 'edited' | 'deleted', post: PostName & { repostOf?: Uint8Array }): Outcome {
    const { key, authorId, postId, repostOf } = post;
    return {
      result: { status: change === 'deleted' ? 'deleted' : 'stored', key: keyFrom(key) },
      staleCacheKeys: getPostCacheKeys(post),
      changes: [encodeChange({ case: change, value: { key, authorId, postId, repostOf } })],
    };
  }
  /** A repost is reported as a reaction, and a release as the change of status. */
  function createEvents(kind: EventKind, version: number, { authorId, postId }: PostName): EventRecords {
    return { events: postId ? [eventOf(kind, version, { userId: authorId, postId })] : [] };
  }
  const nothing = (result: WriteResult): Outcome => ({ result, staleCacheKeys: [], changes: [] });

  function posted(post: PostName, traceparent: string): Outcome {
    const { key, authorId } = post;
    const postKey = keyFrom(key);
    return {
      ...announcing('posted', post),
      encodeJob: (entryId) => encodeJob(Jobs.fanout, { entryId, post: { key, authorId }, traceparent }),
      complete: async () => (isNews(postKey) ? createEvents(EventKind.POST_CREATED, timeOf(postKey) * 1000, post) : {}),
    };
  }

  /** A topic of its own, because a job of `Topic.posts` stands for an undelivered post. */
  const cleanUpWriter = new JournaledWriter(context, {
    topic: Topic.cleanUps,
    schema: PostRefSchema,
    jobType: Jobs.reactionCleanUp,
    store: async (post) => ({
      staleCacheKeys: [],
      changes: [],
      encodeJob: (entryId) => encodeJob(Jobs.reactionCleanUp, { entryId, post }),
    }),
  });

  function deleted(post: PostName, releaseKey?: Key): Outcome {
    // Not journaled: an inbox holds only keys, and expires.
    const queueEntryCleanUp = (key: Uint8Array): Promise<void> =>
      bus
        .publish(Jobs.entryCleanUp.queues[0], encodeJob(Jobs.entryCleanUp, { post: { key, authorId: post.authorId } }))
        .catch((error: unknown) => background.warn('queueing a clean-up', error));
    return {
      ...announcing('deleted', post),
      async complete() {
        await Promise.all([
          queueEntryCleanUp(post.key),
          releaseKey && queueEntryCleanUp(keyBytes(releaseKey)),
          post.postId && cleanUpWriter.write(create(PostRefSchema, { key: post.key })),
        ]);
        return createEvents(EventKind.POST_DELETED, FINAL_VERSION, post);
      },
    };
  }

  async function storeCreate(record: PostRecord, isReplay: boolean, traceparent: string): Promise<Outcome> {
    if (record.postId === '') return storeRows(store, record).then(() => posted(record, traceparent));
    const [result] = (await storePosts(store, journal, [record], isReplay)) as [Stored];
    if (result.status === 'taken') return nothing(result);
    const post = { ...record, key: keyBytes(result.key) };
    // The delete has its own entry, with the event.
    return result.status === 'stored' ? posted(post, traceparent) : announcing('deleted', post);
  }

  async function storeDelete(post: PostRef): Promise<Outcome> {
    if (post.postId === '') return store.erase(post.authorId, keyFrom(post.key)).then(() => deleted(post));
    const found = await storeDeletion(store, post.postId, post.authorId);
    return found ? deleted({ ...post, key: keyBytes(found.key) }, found.releaseKey) : nothing({ status: 'unknown' });
  }

  async function storeEdits(intent: PostEdits, isReplay: boolean, traceparent: string): Promise<Outcome> {
    const post = intent.post as PostRef;
    // The edits are one row: either it is there, or the call had no effect. Writing it late could undo a newer call.
    if (!isReplay) await store.edit(keyFrom(post.key), intent.edits);
    await removeReplacedContent(store, [keyFrom(post.key)]);
    const edited = {
      ...announcing('edited', post),
      complete: async () => createEvents(EventKind.POST_UPDATED, intent.edits[0]?.stamp ?? 0, post),
    };
    const releaseKey = releaseKeyOf(intent) && releaseKeyOf((await store.get([keyFrom(post.key)]))[0]);
    if (!releaseKey) return edited;
    const release = await storeCreate(
      create(PostRecordSchema, { key: keyBytes(releaseKey), authorId: post.authorId, releaseOf: post.key }),
      isReplay,
      traceparent,
    );
    return {
      ...edited,
      staleCacheKeys: [...edited.staleCacheKeys, ...release.staleCacheKeys],
      changes: [...edited.changes, ...release.changes],
      encodeJob: release.encodeJob,
    };
  }

  return new JournaledWriter(context, {
    topic: Topic.posts,
    schema: PostIntentSchema,
    jobType: Jobs.fanout,
    async store({ intent, traceparent }, isReplay) {
      if (intent.case === 'create') return storeCreate(intent.value, isReplay, traceparent);
      if (intent.case === 'delete') return storeDelete(intent.value);
      if (intent.case === 'edit') return storeEdits(intent.value, isReplay, traceparent);
      if (intent.case === 'bulkCreate') {
        const effects = await storeBulkPosts({ platform: context.platform, store }, intent.value, isReplay);
        return { ...effects, result: { status: 'unknown' } };
      }
      throw new Error('a journal entry of a kind that this version does not know');
    },
  });
}
