import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { connectCassandra } from '../../../services/platform/cassandra-client.ts';
import type { Client } from '../../load/client.ts';
import { range, runAll } from '../../load/drive.ts';
import { publish, readHome, setLike, waitForDelivery } from '../../load/feed-calls.ts';
import { ShedRetrier } from '../../load/shed-retrier.ts';
import { progress } from '../../report/progress.ts';
import { formatNumber, type Row, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { DATA_CENTER } from '../../setup/stores.ts';
import { openSite } from './site.ts';

const CYCLE_COUNT = 25_000;
const MAX_TOMBSTONES_PER_READ = 20_000;
const CONCURRENCY = 200;
/** Cassandra's histograms decay, and forget a single read after about a minute. */
const SAMPLE_INTERVAL_MS = 5000;

const graph = GraphService.method;

/** Makes and undoes writes through the API, then reads the partitions that held them, and erases their users. */
export async function runChurn(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const { grpc: server, newId, idsOf } = await openSite(bench, 'churn');
  const retrier = new ShedRetrier();
  const grpc: Client = { ...server, call: (method, request) => retrier.send(() => server.call(method, request)) };
  const readTombstoneRows = await startTombstoneSampler(bench, cleanups);
  const cycleCount = Math.ceil(CYCLE_COUNT * bench.sizes.scale);
  const [user, author, reader, newReader] = idsOf('user', 4) as [string, string, string, string];
  const fans = idsOf('fan', CONCURRENCY);
  const keptPostId = newId('post');
  await publish(grpc, author, keptPostId);
  await grpc.call(graph.follow, { userId: reader, targetId: author });
  await setLike(grpc, user, keptPostId);
  await readHome(grpc, reader);

  const toggleFollow = async (userId: string, targetId: string): Promise<void> => {
    await grpc.call(graph.follow, { userId, targetId });
    await grpc.call(graph.unfollow, { userId, targetId });
  };
  /** Each fan runs its share of the cycles in sequence. */
  const cycles: Record<string, (fan: string) => Promise<void>> = {
    'one author posts, is liked by one user, and deletes': async () => {
      const postId = newId('post');
      await publish(grpc, author, postId);
      await setLike(grpc, user, postId);
      await grpc.call(PublishService.method.deletePost, { authorId: author, postId });
    },
    'one user follows and unfollows new accounts': () => toggleFollow(user, newId('target')),
    'users follow and unfollow one account': (fan) => toggleFollow(fan, author),
    'one user blocks and unblocks new accounts': async () => {
      const request = { userId: user, targetId: newId('target') };
      await grpc.call(graph.block, request);
      await grpc.call(graph.unblock, request);
    },
    'users like and unlike one post': async (fan) => {
      await setLike(grpc, fan, keptPostId);
      await setLike(grpc, fan, keptPostId, false);
    },
  };
  for (const [name, runCycle] of Object.entries(cycles)) {
    progress(`Churn: ${name}`);
    await runAll(fans, CONCURRENCY, (fan) =>
      runAll(range(Math.ceil(cycleCount / CONCURRENCY)), 1, () => runCycle(fan)),
    );
  }
  await waitForDelivery(grpc);

  const readRows = await timeReads(grpc, { user, author, reader, newReader, keptPostId });
  // The second call repeats the erasure over what the first has deleted, as the second pass does.
  for (const userId of [user, author, user, author]) {
    await grpc.call(AdminService.method.eraseUser, { userId });
    await waitForDelivery(grpc);
  }
  const title = `After ${formatNumber(cycleCount)} cycles of each of ${Object.keys(cycles).length} histories`;
  return [
    { title, rows: readRows },
    {
      title: 'Most tombstones scanned by one read, from system_views.tombstones_per_read',
      rows: await readTombstoneRows(),
    },
  ];
}

/** Runs each read twice, as the first may sweep dead rows. Throws on a wrong reply. */
async function timeReads(
  grpc: Client,
  {
    user,
    author,
    reader,
    newReader,
    keptPostId,
  }: Record<'user' | 'author' | 'reader' | 'newReader' | 'keptPostId', string>,
): Promise<Row[]> {
  const listHome = async (userId: string) => (await readHome(grpc, userId)).items.map(({ post }) => post?.id);
  const { listLikers, listLikedPosts } = InteractionService.method;
  const reads: [label: string, read: () => Promise<unknown[]>, expected: string[]][] = [
    [
      'ListFollowers',
      async () => (await grpc.call(graph.listFollowers, { userId: author })).users.map(({ userId }) => userId),
      [reader],
    ],
    [
      'ListLikers',
      async () => (await grpc.call(listLikers, { postId: keptPostId })).users.map(({ userId }) => userId),
      [user],
    ],
    [
      'Follow, by the user who unfollowed',
      () => grpc.call(graph.follow, { userId: user, targetId: reader }).then(() => []),
      [],
    ],
    ['home of that user', () => listHome(user), []],
    [
      "home of the author's new follower",
      () => grpc.call(graph.follow, { userId: newReader, targetId: author }).then(() => listHome(newReader)),
      [keptPostId],
    ],
    [
      'ListLikedPosts',
      () => listAll((pageToken) => grpc.call(listLikedPosts, { userId: user, pageToken })),
      [keptPostId],
    ],
    [
      "home of the author's old follower",
      () => listAll((pageToken) => readHome(grpc, reader, 20, pageToken)),
      [keptPostId],
    ],
  ];
  const rows: Row[] = [];
  for (const [label, read, expected] of reads) {
    const figures: Record<string, number> = {};
    for (const column of ['first, ms', 'second, ms']) {
      const startMs = performance.now();
      const actual = await read();
      figures[column] = performance.now() - startMs;
      if (String(actual) !== String(expected)) throw new Error(`${label} returned [${actual}], not [${expected}]`);
    }
    rows.push({ label, figures });
  }
  return rows;
}

/** The post ids of all pages. A page is empty while the clean-up of deleted posts is behind. */
async function listAll(
  readPage: (pageToken: string) => Promise<{ items: { post?: { id: string } }[]; nextPageToken: string }>,
): Promise<unknown[]> {
  const postIds: unknown[] = [];
  let pageToken = '';
  do {
    const page = await readPage(pageToken);
    postIds.push(...page.items.map(({ post }) => post?.id));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return postIds;
}

/** Returns a function that gives each table's maximum since this call. */
async function startTombstoneSampler({ stores }: Bench, cleanups: Cleanups): Promise<() => Promise<Row[]>> {
  const db = await connectCassandra({ contactPoints: stores.env.FEEDMESH_CASSANDRA, dataCenter: DATA_CENTER });
  const maxByTable = new Map<string, number>();
  let failure: unknown;
  async function sample(): Promise<void> {
    const query = 'SELECT table_name, max FROM system_views.tombstones_per_read WHERE keyspace_name = ?';
    for (const { table_name, max } of await db.run<{ table_name: string; max: number }>(query, [stores.namespace]))
      maxByTable.set(table_name, Math.max(Number(max), maxByTable.get(table_name) ?? 0));
  }
  const timer = setInterval(() => sample().catch((error: unknown) => (failure = error)), SAMPLE_INTERVAL_MS);
  cleanups.add(() => {
    clearInterval(timer);
    return db.close();
  });
  return async () => {
    if (failure) throw failure;
    await sample();
    return [...maxByTable]
      .filter(([, max]) => max > 1)
      .map(([label, tombstones]) => ({
        label,
        figures: { tombstones },
        target: { column: 'tombstones', bound: 'at most', value: MAX_TOMBSTONES_PER_READ },
      }));
  };
}
