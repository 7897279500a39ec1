import type { FanoutJob } from '../../../gen/feedmesh/internal/v1/jobs_pb.ts';
import type { PostRef } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import type { FanoutOptions } from './workers.ts';

export type Job = FanoutJob & { post: PostRef };

export interface FollowerPage {
  followerIds: string[];
  cursor: Uint8Array;
}

const MAX_PAGE = 1000;

/** Followers in one read and one write. An audience that fits takes the small lanes. */
export function pageSizeOf({ settings }: FanoutOptions): number {
  return Math.min(MAX_PAGE, settings.fanoutChunk);
}

/**
 * Visits the job's chunk of followers a page at a time, with the author in the very first, and reads each page while
 * the one before is visited. Returns the cursor of the next chunk, which is empty after the last.
 * `firstPage` is the page at `job.cursor`, if the caller has already read it.
 */
export async function visitChunk(
  options: FanoutOptions,
  job: Job,
  visit: (userIds: string[]) => Promise<unknown>,
  firstPage?: FollowerPage,
): Promise<Uint8Array> {
  const { authorId } = job.post;
  const size = pageSizeOf(options);
  const readPage = (cursor: Uint8Array, limit: number): Promise<FollowerPage> =>
    options.graph.scanFollowers({ userId: authorId, cursor, limit });

  let page = firstPage ?? (await readPage(job.cursor, size));
  if (job.cursor.length === 0) page = { followerIds: [authorId, ...page.followerIds], cursor: page.cursor };
  for (let left = options.settings.fanoutChunk - size; left > 0 && page.cursor.length > 0; left -= size) {
    [page] = await Promise.all([readPage(page.cursor, Math.min(size, left)), visit(page.followerIds)]);
  }
  await visit(page.followerIds);
  return page.cursor;
}
