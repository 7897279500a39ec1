import { runAll } from '../../../load/drive.ts';
import { publish, setLike } from '../../../load/feed-calls.ts';
import { CONCURRENCY, type Workload } from '../bursts.ts';
import type { Site } from '../site.ts';
import { checkLikeCount } from './checks.ts';

/** Publishes `postCount` posts. Each write is a like of the next one, by a new user. */
export async function createLikeWorkload({ grpc, idsOf, newId }: Site, postCount: number): Promise<Workload> {
  const postIds = idsOf('post', postCount);
  await runAll(postIds, CONCURRENCY, (postId) => publish(grpc, newId('author'), postId));
  const expectedCounts = new Map<string, number>();
  let likeCount = 0;
  return {
    write() {
      const postId = postIds[likeCount++ % postCount] as string;
      expectedCounts.set(postId, (expectedCounts.get(postId) ?? 0) + 1);
      return setLike(grpc, newId('fan'), postId);
    },
    async checkWrites() {
      await runAll(expectedCounts, CONCURRENCY, ([postId, count]) => checkLikeCount(grpc, postId, count));
    },
  };
}
