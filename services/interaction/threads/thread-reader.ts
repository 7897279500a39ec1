import pLimit from 'p-limit';
import type { CommentRecord } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import type { PostView } from '../../hydration/post-view.ts';
import { SCAN_BUDGET } from '../../model/fill-page.ts';
import { keyBytes } from '../../model/key.ts';
import { type Account, maySee, PRESENCE, type Viewer } from '../../model/visibility.ts';
import type { Edge } from '../../platform/edges/edge-store.ts';
import { incomingOf, type Position } from '../../platform/edges/scan.ts';
import { Index, ownerOf, Source } from '../reaction-edges.ts';
import type { InteractionStore } from '../store/interaction-store.ts';
import { getPlaceholderRow, loadThreadRecords } from './thread-index.ts';

/** Replies are counted at each read. */
const MAX_REPLY_COUNT = 100;
/** One of the first replies is usually visible. */
const FIRST_SEARCH_PAGE_SIZE = 5;
const SEARCH_PAGE_SIZE = 100;
const MAX_SEARCH_DEPTH = 100;
const READ_CONCURRENCY = 100;

/** A comment as one viewer gets it. */
export interface ThreadEntry {
  id: string;
  /** Unset if the comment is removed, or hidden from the viewer. */
  content?: { record: CommentRecord; author: Account | undefined };
}

const isPlaceholderRow = ({ sourceId }: Edge): boolean => sourceId.startsWith(Source.placeholder);

/** Reads one post's comments for one request. */
export class ThreadReader {
  /** How many more hidden or removed replies this request may search below. */
  private searchBudget = SCAN_BUDGET;
  private readonly limitReads = pLimit(READ_CONCURRENCY);

  constructor(
    private readonly store: InteractionStore,
    private readonly loaders: Loaders,
    private readonly viewer: Viewer,
    private readonly post: PostView,
  ) {}

  /** Returns each row's entry if the viewer may see its content. */
  async loadVisibleEntries(rows: readonly Edge[]): Promise<(ThreadEntry | undefined)[]> {
    return (await this.loadEntries(rows)).map((entry) => (entry?.content ? entry : undefined));
  }

  /** As `loadVisibleEntries`, and also an entry without content where a visible comment is below it. */
  async loadEntriesWithPlaceholders(rows: readonly Edge[]): Promise<(ThreadEntry | undefined)[]> {
    const entries = await this.loadEntries(rows);
    return Promise.all(
      entries.map(async (entry) =>
        entry && (entry.content || (await this.hasVisibleReply(entry.id, 0))) ? entry : undefined,
      ),
    );
  }

  /** Counts direct replies that are not removed, and removed ones that are listed as placeholders. */
  async countReplies(commentId: string): Promise<number> {
    let replyCount = 0;
    for await (const rows of this.readReplyPages(commentId, MAX_REPLY_COUNT)) {
      const placeholderRows = rows.filter(isPlaceholderRow);
      this.searchBudget -= placeholderRows.length;
      const listedCount =
        this.searchBudget < 0
          ? placeholderRows.length
          : (await this.loadEntriesWithPlaceholders(placeholderRows)).filter(Boolean).length;
      replyCount += rows.length - placeholderRows.length + listedCount;
      if (replyCount >= MAX_REPLY_COUNT) break;
    }
    return Math.min(replyCount, MAX_REPLY_COUNT);
  }

  /** True also if the search exceeds `searchBudget` or MAX_SEARCH_DEPTH, so that no visible reply is unreachable. */
  private async hasVisibleReply(commentId: string, depth: number): Promise<boolean> {
    for await (const rows of this.readReplyPages(commentId, FIRST_SEARCH_PAGE_SIZE)) {
      const replies = (await this.loadEntries(rows)).filter((entry) => entry !== undefined);
      if (replies.length === 0) continue;
      if (replies.some(({ content }) => content)) return true;
      this.searchBudget -= replies.length;
      if (this.searchBudget < 0 || depth === MAX_SEARCH_DEPTH) return true;
      if ((await Promise.all(replies.map(({ id }) => this.hasVisibleReply(id, depth + 1)))).includes(true)) return true;
    }
    return false;
  }

  private async *readReplyPages(commentId: string, firstPageSize: number): AsyncIterable<Edge[]> {
    const listing = incomingOf(this.store.reactions, Index.replies + commentId);
    let position: Position | undefined;
    do {
      const pageSize = position ? SEARCH_PAGE_SIZE : firstPageSize;
      const { entries, hasMore } = await this.limitReads(listing, position, pageSize);
      yield entries;
      position = hasMore ? entries.at(-1) : undefined;
    } while (position);
  }

  /** Undefined for a row that is a duplicate, is stale, or belongs to another post. */
  private async loadEntries(rows: readonly Edge[]): Promise<(ThreadEntry | undefined)[]> {
    if (rows.length === 0) return [];
    const { store, loaders, viewer, post } = this;
    const postKey = keyBytes(post.key);
    const records = await loadThreadRecords(
      store,
      rows.map((row) => ({ id: ownerOf(row), postKey })),
    );
    const authors = await loaders.accounts.getMany(records.map((record) => record?.userId || post.authorId));
    return rows.map((row, index) => {
      const [id, record, author] = [ownerOf(row), records[index], authors[index]];
      if (isPlaceholderRow(row)) {
        // An import may have stored the comment after this row was written for it.
        const { targetId, stamp } = getPlaceholderRow(post.key, id, record);
        return !record?.text && row.targetId === targetId && row.stamp === stamp ? { id } : undefined;
      }
      // Retries that raced leave two rows for a moment.
      if (!record?.text || rows.findIndex(({ sourceId }) => sourceId === row.sourceId) !== index) return undefined;
      return maySee(viewer, author, PRESENCE, record.userId === post.authorId)
        ? { id, content: { record, author } }
        : { id };
    });
  }
}
