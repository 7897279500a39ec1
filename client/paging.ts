import type { CallOptions } from '@connectrpc/connect';

export type PagedCall<Request, Page> = (request: Request, options?: CallOptions) => Promise<Page>;

/** What the one repeated field of a page holds. */
export type EntryOf<Page> = {
  [Name in Exclude<keyof Page, '$unknown'>]: Page[Name] extends (infer Entry)[] ? Entry : never;
}[Exclude<keyof Page, '$unknown'>];

/** Walks any paged call to its end, a page whenever one is asked for. `timeoutMs` is for each page. */
export async function* pages<Request extends { pageToken?: string }, Page extends { nextPageToken: string }>(
  call: PagedCall<Request, Page>,
  request: NoInfer<Request>,
  options?: CallOptions,
): AsyncGenerator<Page, void> {
  let { pageToken } = request;
  do {
    const page = await call({ ...request, pageToken }, options);
    pageToken = page.nextPageToken;
    yield page;
  } while (pageToken);
}

/** Walks like `pages`, and gives what is on them: items, comments, users, notifications and so on. */
export async function* items<Request extends { pageToken?: string }, Page extends { nextPageToken: string }>(
  call: PagedCall<Request, Page>,
  request: NoInfer<Request>,
  options?: CallOptions,
): AsyncGenerator<EntryOf<Page>, void> {
  for await (const page of pages(call, request, options)) {
    for (const [name, value] of Object.entries(page)) if (name !== '$unknown' && Array.isArray(value)) yield* value;
  }
}
