import { PublishInternalService } from '../../gen/feedmesh/internal/v1/publish_pb.ts';
import { PostStatus } from '../../gen/feedmesh/v1/post_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { findPostToAddTo, findPostToRemoveFrom } from '../hydration/load-posts.ts';
import { packPostView } from '../hydration/post-view.ts';
import { checkId, invalidField, type PageLimits } from '../model/fields.ts';
import { keyBytes, keyFrom, unpackKeys } from '../model/key.ts';
import { maintenanceHandlers } from '../model/maintenance.ts';
import { newest, packSlice } from '../model/slice.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import type { BatchLoad } from '../platform/cache/loading-cache.ts';
import type { JournaledWrite, WriteContext } from '../platform/journal/writer.ts';
import { createChunkedReader } from '../platform/limits/chunked-reader.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import { createPost } from './create-post.ts';
import { deletePost } from './delete-post.ts';
import { batchGetPosts, getPost } from './get-posts.ts';
import { listUndelivered } from './list-undelivered.ts';
import { createMaintainer } from './maintenance.ts';
import type { Parts } from './parts.ts';
import type { ContentLimits } from './post-content.ts';
import { getCurrentRecord, startReplacedContentBackfill } from './post-edits.ts';
import { createPostWriter } from './post-writer.ts';
import { liveClaim, type PostStore } from './store/post-store.ts';
import { storePostStatus, updatePost } from './update-post.ts';

export { createCassandraPostStore } from './store/cassandra.ts';
export { createEmbeddedPostStore } from './store/embedded.ts';
export type { PostStore };

export const publishMigrations: MigrationFolder = {
  owner: 'publish',
  url: new URL('./store/migrations/', import.meta.url),
};

/** Two pages and the key that shows whether there is a third. */
const HEAD_KEYS = 41;

export interface PublishOptions extends WriteContext {
  store: PostStore;
  hydrator: Hydrator;
  settings: ContentLimits & PageLimits & { sweepIntervalMs: number };
}

export function startPublish(options: PublishOptions): Route[] {
  const { platform, store, hydrator, settings } = options;
  const writer = createPostWriter(options, store);
  const parts: Parts = { platform, store, hydrator, writer, limits: settings };
  startReplacedContentBackfill(platform, store, settings.sweepIntervalMs);
  const createPostReader = (isComplete: boolean): BatchLoad<Buffer> =>
    createChunkedReader({
      read: async (keys) => (await store.get(keys)).map((stored) => stored && getCurrentRecord(stored)),
      getBytes: (record) => record?.post.length ?? 0,
      project: (record) => (record ? packPostView(record, isComplete) : NO_BYTES),
    });
  const [readPosts, readCompletePosts] = [createPostReader(false), createPostReader(true)];
  async function storeReposts({ outboxWrites }: { outboxWrites: JournaledWrite[] }): Promise<void> {
    await Promise.all(outboxWrites.map((write) => writer.runRecorded(write)));
  }
  /** A repost is first of all a reaction. Interaction stores that, and returns the writes to the outbox. */
  async function setRepost({ userId, postId }: { userId: string; postId: string }, reposted: boolean): Promise<void> {
    checkId('user_id', userId);
    checkId('post_id', postId);
    const loaders = await hydrator.sync();
    const post = reposted ? await findPostToAddTo(loaders, userId, postId) : undefined;
    if (post && post.status !== PostStatus.PUBLISHED) throw invalidField('post_id', 'is in review');
    const key = post?.key ?? (await findPostToRemoveFrom(loaders, userId, postId));
    if (!key) return;
    const { outboxWrites, replaced } = await loaders.interaction.setRepost({ userId, key: keyBytes(key), reposted });
    await storeReposts({ outboxWrites });
    if (replaced.length > 0) await loaders.interaction.deleteReplacedReposts({ replaced });
  }
  return [
    ...createRoutes(PublishService, {
      createPost: async (request) => ({ post: await createPost(parts, request) }),
      getPost: (request) => getPost(parts, request),
      batchGetPosts: (request) => batchGetPosts(parts, request),
      deletePost: (request) => deletePost(parts, request),
      updatePost: async (request) => ({ post: await updatePost(parts, request) }),
      repost: (request) => setRepost(request, true),
      undoRepost: (request) => setRepost(request, false),
    }),
    ...createRoutes(PublishInternalService, {
      loadPosts: async ({ keys, complete }) => ({
        records: await (complete ? readCompletePosts : readPosts)(unpackKeys(keys)),
      }),
      resolvePostIds: async ({ postIds }) => ({
        keys: (await store.lookUpIds(postIds)).map((claim) => keyBytes(liveClaim(claim)?.key ?? '')),
      }),
      loadOutboxHeads: async ({ authorIds }) => ({
        slices: await Promise.all(authorIds.map((id) => store.readOutboxes([id], newest(HEAD_KEYS)).then(packSlice))),
      }),
      async mergeOutboxes({ authorIds, before, floor, limit }) {
        const slice = await store.readOutboxes(authorIds, { before: keyFrom(before), floor: keyFrom(floor), limit });
        return { slice: packSlice(slice) };
      },
      listUndelivered: ({ limit }) => listUndelivered(platform.journal, store, limit),

      storePostStatus: ({ postId, status }) => storePostStatus(parts, postId, status),
      storeReposts,
      ...maintenanceHandlers(createMaintainer(parts)),
    }),
  ];
}
