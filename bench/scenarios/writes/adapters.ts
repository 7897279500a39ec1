import { createCassandraGraphStore, type GraphStore } from '../../../services/graph/index.ts';
import { connectCassandra } from '../../../services/platform/cassandra-client.ts';
import { chunks } from '../../../services/platform/collections.ts';
import { createCassandraPostStore, type PostStore } from '../../../services/publish/index.ts';
import { createCassandraTimelineStore, type Inboxes, type TimelineStore } from '../../../services/timeline/index.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { openProductInboxes } from '../../setup/product-inboxes.ts';
import { DATA_CENTER, type Stores } from '../../setup/stores.ts';

/** The product's own adapters on the cluster's stores, for set-up in bulk and for seeing what delivery wrote. */
export interface Adapters {
  follows: GraphStore['follows'];
  posts: PostStore;
  timelines: TimelineStore;
  inboxes: Inboxes;
  /** Has these inboxes deleted when the scenario ends. */
  dropLater(userIds: string[]): void;
}

export async function openAdapters(stores: Stores, cleanups: Cleanups): Promise<Adapters> {
  const { env, namespace } = stores;
  const db = await connectCassandra({
    contactPoints: env.FEEDMESH_CASSANDRA,
    dataCenter: DATA_CENTER,
    keyspace: namespace,
  });
  cleanups.add(() => db.close());
  const { redis, inboxes } = await openProductInboxes(stores, namespace, cleanups);
  return {
    follows: createCassandraGraphStore(db).follows,
    posts: createCassandraPostStore(db),
    timelines: createCassandraTimelineStore(db),
    inboxes,
    dropLater: (userIds) =>
      cleanups.add(async () => {
        for (const some of chunks(userIds, 1000)) await redis.delete(some.map((id) => redis.key('inbox', id)));
      }),
  };
}
