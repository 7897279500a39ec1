import { GraphService } from '../../../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../../../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../../../../gen/feedmesh/v1/publish_pb.ts';
import { contentOf } from '../../../data/content.ts';
import { readHome, readPost, setLike, waitForDelivery } from '../../../load/feed-calls.ts';
import type { CassandraProxy } from '../../../measure/cassandra-proxy.ts';
import { spreadRow } from '../../../report/rows.ts';
import type { Table } from '../../../report/table.ts';
import type { Site } from '../site.ts';
import type { Author, WriteTraffic } from './traffic.ts';

/** Longer than all of a call's other latency, so that the quotient rounds down to the number of round trips. */
const DELAY_MS = 80;
const BUDGETS = {
  'post with request_id': 4,
  like: 3,
  follow: 4,
  'first home read after a follow': 4,
  'notifications of a like and a follow': 2,
  'notifications with a comment too': 2,
};

type Sample = Record<keyof typeof BUDGETS, number>;

/** Counts each call's sequential Cassandra round trips, from its latency while `proxy` delays every reply. */
export async function measureRoundTrips(site: Site, traffic: WriteTraffic, proxy: CassandraProxy): Promise<Table> {
  const { grpc, newId, sizes } = site;

  async function countRoundTrips(call: () => Promise<unknown>): Promise<number> {
    proxy.delayMs = DELAY_MS;
    const startMs = performance.now();
    await call();
    proxy.delayMs = 0;
    return Math.floor((performance.now() - startMs) / DELAY_MS);
  }

  /** The first call loads the accounts and posts into the caches. */
  async function countNotificationRoundTrips(userId: string, minCount: number): Promise<number> {
    const list = () => grpc.call(NotificationService.method.listNotifications, { userId });
    if ((await list()).notifications.length < minCount)
      throw new Error(`${userId} has under ${minCount} notifications`);
    return countRoundTrips(list);
  }

  async function takeSample({ id: authorId, followerIds }: Author, userId: string): Promise<Sample> {
    const request = { authorId, requestId: newId('request'), ...contentOf(authorId) };
    let postId = '';
    const post = await countRoundTrips(async () => {
      postId = (await grpc.call(PublishService.method.createPost, request)).post?.id ?? '';
    });
    await waitForDelivery(grpc);
    const followerId = followerIds[0] as string;
    await traffic.checkHomeHasPost(followerId, postId);
    await readPost(grpc, postId);
    const like = await countRoundTrips(() => setLike(grpc, followerId, postId));
    await waitForDelivery(grpc);
    await readHome(grpc, userId);
    const follow = await countRoundTrips(() => grpc.call(GraphService.method.follow, { userId, targetId: authorId }));
    // No drain here: the read must not depend on the follow's background work.
    const read = await countRoundTrips(() => traffic.checkHomeHasPost(userId, postId));
    await waitForDelivery(grpc);
    const notifications = await countNotificationRoundTrips(authorId, 2);
    await grpc.call(InteractionService.method.createComment, { userId: followerId, postId, text: 'text' });
    await waitForDelivery(grpc);
    return {
      ...{ 'post with request_id': post, like, follow, 'first home read after a follow': read },
      'notifications of a like and a follow': notifications,
      'notifications with a comment too': await countNotificationRoundTrips(authorId, 3),
    };
  }

  const samples: Sample[] = [];
  const unusedReaderIds = new Set(traffic.readerIds);
  for (const author of traffic.authors.slice(0, sizes.roundTripSampleCount + 1)) {
    const [userId] = unusedReaderIds.difference(new Set(author.followerIds));
    unusedReaderIds.delete(userId as string);
    samples.push(await takeSample(author, userId as string));
  }
  // The first sample includes the preparation of statements.
  const columns = { 'round trips': samples.slice(1) };
  return {
    title: `sequential Cassandra round trips before the reply; median (range) of ${sizes.roundTripSampleCount} calls`,
    rows: Object.entries(BUDGETS).map(([call, value]) => ({
      ...spreadRow(call, columns, (sample) => sample[call as keyof Sample]),
      target: { column: 'round trips', bound: 'at most', value },
    })),
  };
}
