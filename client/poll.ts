import type { Item } from '../gen/feedmesh/v1/post_pb.ts';
import { mayPass, pause } from './backoff.ts';
import { FeedmeshError, invalidField } from './errors.ts';
import type { PagedCall } from './paging.ts';
import { Repeats } from './repeats.ts';
import type { WatchOptions } from './watch.ts';

export interface PollOptions extends WatchOptions {
  /** The pause once the poll has caught up. Default 10,000. */
  intervalMs?: number;
}

interface TimelinePage {
  items: Item[];
  nextPageToken: string;
  newerPageToken: string;
}

/**
 * Gives a timeline's newest page, and then pages of what is published, each post once, until the signal is aborted.
 * With a `newerPageToken` as the request's `pageToken`, it gives only what came after that.
 */
export async function* poll<Request extends { pageToken?: string }, Page extends TimelinePage>(
  call: PagedCall<Request, Page>,
  request: NoInfer<Request>,
  { intervalMs = 10_000, shown, onInterruption, ...options }: PollOptions = {},
): AsyncGenerator<Page, void> {
  const repeats = new Repeats(shown);
  let { pageToken } = request;
  let wasLive = false;
  while (!options.signal?.aborted) {
    let page: Page;
    try {
      page = await call({ ...request, pageToken }, options);
    } catch (error) {
      if (options.signal?.aborted) return;
      if (!wasLive || !(error instanceof FeedmeshError) || !mayPass(error)) throw error;
      onInterruption?.(error);
      await pause(Math.max(intervalMs, error.retryAfterMs ?? 0), options.signal);
      continue;
    }
    if (!page.newerPageToken) {
      throw invalidField(pageToken ? 'page_token' : 'filter', 'leads into the past, where there is nothing to poll');
    }
    wasLive = true;
    // The newest page's next page is history, but a poll's is more news.
    const backlogToken = pageToken ? page.nextPageToken : '';
    pageToken = backlogToken || page.newerPageToken;
    yield { ...page, items: repeats.newItems(page.items) };
    if (!backlogToken) await pause(intervalMs, options.signal);
  }
}
