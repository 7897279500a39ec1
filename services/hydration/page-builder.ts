import { MAX_ID_BYTES } from '../model/fields.ts';
import { fillPage, readIndexes } from '../model/fill-page.ts';
import type { Key } from '../model/key.ts';
import { ByteBudget } from '../model/reply-size.ts';
import { maySee, type Viewer } from '../model/visibility.ts';
import type { Wire } from '../model/wire.ts';
import { ANONYMOUS } from './accounts.ts';
import type { ReadContext } from './hydrator.ts';
import { filterVisible, loadPosts, loadPostsById } from './load-posts.ts';
import { PostView } from './post-view.ts';
import type { FeedItem } from './select-entries.ts';

/** An upper bound on the encoded counts, viewer state and field headers that accompany one post. */
const POST_OVERHEAD_BYTES = 96;
/** The same for the reposter's id and the time of a repost. */
const REPOST_OVERHEAD_BYTES = MAX_ID_BYTES + 24;

export interface PostContent {
  post: PostView;
  /** The encoded Post to send. */
  content: Wire;
}

/** An item with all its content loaded. */
export interface PageItem extends FeedItem, PostContent {
  quoted: PostContent | undefined;
}

export interface PageOptions {
  /** The maximum number of items. */
  size: number;
  idsOnly?: boolean;
  /** Default: `MAX_PAGE_BYTES`. */
  maxBytes?: number;
  /** A condition on a candidate's post that an edit can change. It is checked again when content is loaded separately. */
  accepts?(post: PostView): boolean;
}

type Candidates = readonly (FeedItem | undefined)[];

/**
 * Collects the items of one page, up to a count and a size in bytes, quoted posts and profiles included. It loads the
 * content of large posts only for the items that fit.
 */
export class PageBuilder {
  readonly items: PageItem[] = [];
  private readonly budget: ByteBudget;
  private isOutOfBytes = false;

  constructor(
    private readonly read: ReadContext,
    private readonly options: PageOptions,
  ) {
    this.budget = new ByteBudget(options.maxBytes);
  }

  get isFull(): boolean {
    return this.isOutOfBytes || this.items.length >= this.options.size;
  }

  /**
   * Adds `candidates` in order; undefined stands for one that was filtered out. Returns one element for each consumed
   * candidate: its item, or undefined if it has none. The next page starts at the index that equals its length.
   */
  async add(candidates: Candidates): Promise<(PageItem | undefined)[]> {
    const consumed: (PageItem | undefined)[] = [];
    let loaded: (PageItem | undefined)[] = [];
    for (const candidate of candidates) {
      if (candidate && this.isFull) break;
      let item: PageItem | undefined;
      if (candidate && this.needsLoad(candidate.post)) {
        // This repeats only if a post was removed between the loads of its summary and of its content.
        if (loaded.length === 0) loaded = await this.loadItems(candidates.slice(consumed.length));
        this.isOutOfBytes = loaded.length === 0;
        item = loaded.shift();
      } else if (candidate) item = this.createItem(candidate, undefined);
      // An edit may have enlarged the post since its summary was loaded, so `append` checks the actual size.
      if (this.isOutOfBytes || (item && !this.append(item))) break;
      consumed.push(item);
    }
    return consumed;
  }

  /** Returns the result of `loadContent` for each of `candidates` that `needsLoad` and is expected to fit. */
  private async loadItems(candidates: Candidates): Promise<(PageItem | undefined)[]> {
    const batch = candidates.filter((item) => item !== undefined).slice(0, this.options.size - this.items.length);
    const quotedPosts = await this.loadQuoted(batch.map(({ post }) => post));
    const drafts = batch.map((item, index) => this.createItem(item, quotedPosts[index]));
    const fitting = this.budget.clone().takePrefix(drafts, (draft) => this.getItemBytes(draft));
    return this.loadContent(fitting.filter(({ post }) => this.needsLoad(post)));
  }

  private needsLoad(post: PostView): boolean {
    return post.quotedId !== undefined || this.needsContent(post);
  }

  private append(item: PageItem): boolean {
    if (this.budget.tryReserve(this.getItemBytes(item))) this.items.push(item);
    else this.isOutOfBytes = true;
    return !this.isOutOfBytes;
  }

  private needsContent(post: PostView): boolean {
    return post.isSummary && !this.options.idsOnly;
  }

  /** `content` is empty for a post that `needsContent`. */
  private createItem({ post, repost }: FeedItem, quotedPost: PostView | undefined): PageItem {
    const quoted = quotedPost && { post: quotedPost, content: this.getInlineContent(quotedPost) };
    return { post, repost, content: this.getInlineContent(post), quoted };
  }

  private getInlineContent(post: PostView): Wire {
    if (this.options.idsOnly) return post.idsOnly;
    return post.isSummary ? '' : post.encodedPost;
  }

  /** For each post, the one that it quotes, if the viewer may see that. */
  private async loadQuoted(posts: readonly PostView[]): Promise<(PostView | undefined)[]> {
    const { loaders, viewer } = this.read;
    const quotedIds = posts.flatMap(({ quotedId }) => quotedId ?? []);
    const loaded = quotedIds.length > 0 ? await loadPostsById(loaders, quotedIds) : [];
    return posts.map(({ quotedId }) =>
      quotedId === undefined ? undefined : filterVisible(viewer, loaded.shift(), false),
    );
  }

  /** Returns each draft with its content, or undefined if its post is no longer to be shown. */
  private async loadContent(drafts: readonly PageItem[]): Promise<(PageItem | undefined)[]> {
    const { loaders, viewer } = this.read;
    const posts = drafts.flatMap(({ post, quoted }) => (quoted ? [post, quoted.post] : [post]));
    const keys = [...new Set(posts.filter((post) => this.needsContent(post)).map(({ key }) => key))];
    const loaded = keys.length > 0 ? await loaders.completePosts.getMany(keys) : [];
    const completePosts = new Map(keys.map((key, index) => [key, loaded[index]]));
    const complete = <Draft extends PostContent>(draft: Draft, accepts?: PageOptions['accepts']): Draft | undefined => {
      if (!this.needsContent(draft.post)) return draft;
      // The content may be of a later version than the summary, so its own visibility decides. Mutes were already applied.
      const post = completePosts.get(draft.post.key);
      if (!(post instanceof PostView) || !maySee(viewer, draft.post.author, post, true)) return undefined;
      return !accepts || accepts(post) ? { ...draft, content: post.encodedPost } : undefined;
    };
    return drafts.map((draft) =>
      complete({ ...draft, quoted: draft.quoted && complete(draft.quoted) }, this.options.accepts),
    );
  }

  /** An upper bound on the encoded size of an item, without its score. */
  private getItemBytes(item: PageItem): number {
    const { repost, quoted } = item;
    const repostBytes = repost ? REPOST_OVERHEAD_BYTES + this.getProfileBytes(repost) : 0;
    return this.getPostBytes(item) + repostBytes + (quoted ? this.getPostBytes(quoted) : 0);
  }

  private getPostBytes({ post, content }: PostContent): number {
    return (content.length || post.completePostBytes) + this.getProfileBytes(post) + POST_OVERHEAD_BYTES;
  }

  private getProfileBytes({ author }: PostView): number {
    return this.options.idsOnly ? 0 : (author?.profile?.length ?? 0);
  }
}

/** A board has only what anyone may see, less what this viewer may not. */
export function isVisibleOnBoard(viewer: Viewer, post: PostView): boolean {
  return maySee(ANONYMOUS, post.author, post) && maySee(viewer, post.author, post);
}

/**
 * Fills a page from `keys`, beginning at `startIndex`. `select` returns a post's item, or undefined to leave it out.
 * `indexes` has each item's index in `keys`, and `nextIndex` is undefined if no key is left.
 */
export async function pickPosts(
  read: ReadContext,
  keys: readonly Key[],
  { startIndex = 0, ...options }: PageOptions & { startIndex?: number },
  select: (post: PostView) => FeedItem | undefined,
): Promise<{ posts: PageItem[]; indexes: number[]; nextIndex: number | undefined }> {
  const page = new PageBuilder(read, options);
  const { items, last } = await fillPage({
    size: options.size,
    after: startIndex - 1,
    maxScannedCount: Infinity,
    read: readIndexes(keys.length),
    async select(indexes) {
      const posts = await loadPosts(
        read.loaders,
        indexes.map((index) => keys[index] as Key),
      );
      return (await page.add(posts.map((post) => post && select(post)))).map((item, at) => item && indexes[at]);
    },
  });
  return { posts: page.items, indexes: items, nextIndex: last && last.position + 1 };
}
