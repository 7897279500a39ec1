import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Key } from '../model/key.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { LoadingCache } from '../platform/cache/loading-cache.ts';
import type { Edge } from '../platform/edges/edge-store.ts';
import { incomingOf, sectionOf } from '../platform/edges/scan.ts';
import { scheduleTask } from '../platform/jobs/schedule-task.ts';
import type { Platform } from '../platform/platform.ts';
import { stepsOf } from '../platform/sections.ts';
import type { Exclusions } from './exclusions.ts';
import { Index, targetOf } from './reaction-edges.ts';
import type { InteractionStore } from './store/interaction-store.ts';
import { backfillThreadIndex } from './threads/thread-index.ts';

const POLL_INTERVAL_MS = 1000;
const COMMENTS_PER_STEP = 1000;
const LARGE_THREAD_REPLY_COUNT = 50;
const MAX_SKIPPED_REPLIES = 200_000;
const MAX_INDEXED_POSTS = 100_000;

/** Scans all reactions once, to index those stored before the thread index and the ranking exclusions existed. */
export class ReactionBackfill {
  private isComplete = false;
  /** The posts that were indexed ahead of the scan. Concurrent reads of one post share the work. */
  private readonly indexedPosts = new LoadingCache<object>({
    load: (posts) => Promise.all(posts.map((post) => this.indexPost(post).then(() => ({})))),
    maxBytes: MAX_INDEXED_POSTS,
    getBytes: () => 1,
  });

  constructor(
    private readonly platform: Platform,
    private readonly store: InteractionStore,
    private readonly exclusions: Exclusions,
  ) {
    scheduleTask(platform, {
      name: 'reaction_backfill',
      intervalMs: POLL_INTERVAL_MS,
      isDue: async () => !this.isComplete && (await this.loadCheckpoint().then(() => !this.isComplete)),
      handle: () => this.scanReactions(),
    });
  }

  /** Resolves once the thread index has all comments of `post`. */
  async ensureThreadIndex(post: Key): Promise<void> {
    if (!this.isComplete) await this.indexedPosts.getMany([post]);
  }

  private async loadCheckpoint(): Promise<Uint8Array> {
    const cursor = await this.store.backfill.getCursor();
    if (cursor?.length === 0) this.markComplete();
    return cursor ?? NO_BYTES;
  }

  private markComplete(): void {
    this.isComplete = true;
    this.indexedPosts.clear();
  }

  private async scanReactions(): Promise<void> {
    const { store, exclusions, platform } = this;
    const readStep = store.reactions.scanOutgoing(undefined);
    let cursor = await this.loadCheckpoint();
    while (!this.isComplete && !platform.background.signal.aborted) {
      const step = await readStep(cursor);
      await Promise.all([backfillThreadIndex(store, step.items), exclusions.backfill(step.items)]);
      cursor = step.cursor;
      await store.backfill.putCursor(cursor);
      if (cursor.length === 0) this.markComplete();
    }
  }

  /** One reply indexes its parent. Listing a large thread's other replies is far cheaper than loading their records. */
  private async indexPost(post: Key): Promise<void> {
    const skippedSourceIds = new Set<string>();
    const listedParentIds = new Set(['']);
    for await (const edges of this.scanTarget(targetOf(post, 'comment'))) {
      const records = await backfillThreadIndex(
        this.store,
        edges.filter(({ sourceId }) => !skippedSourceIds.delete(sourceId)),
      );
      for (const [parentId, replies] of Map.groupBy(records, (record) => record.parentId)) {
        if (replies.length < LARGE_THREAD_REPLY_COUNT || listedParentIds.has(parentId)) continue;
        listedParentIds.add(parentId);
        for await (const rows of this.scanTarget(Index.replies + parentId)) {
          if (skippedSourceIds.size >= MAX_SKIPPED_REPLIES) break;
          for (const { sourceId } of rows) skippedSourceIds.add(sourceId);
        }
      }
    }
  }

  private async *scanTarget(targetId: string): AsyncIterable<Edge[]> {
    for await (const edges of stepsOf(sectionOf(incomingOf(this.store.reactions, targetId), COMMENTS_PER_STEP))) {
      yield edges;
      // The embedded store answers synchronously, so a long scan would otherwise block other requests.
      await yieldToEventLoop();
    }
  }
}
