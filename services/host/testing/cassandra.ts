import driver from 'cassandra-driver';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { connectCassandra } from '../../platform/cassandra-client.ts';

/** Direct access to the keyspace of a `useStores` or `useWorld` block. Use the fields inside tests only. */
export function useKeyspace(context) {
  const keyspace = {
    db: undefined as Awaited<ReturnType<typeof connectCassandra>>,
    /** The most tombstones that one read of the table has scanned, rounded up to Cassandra's histogram bucket. */
    async getMaxTombstonesPerRead(table) {
      const query = 'SELECT max FROM system_views.tombstones_per_read WHERE keyspace_name = ? AND table_name = ?';
      const [row] = await keyspace.db.run(query, [context.storage.settings.namespace, table]);
      return Number(row.max);
    },
    /** The rows of one query, and the tombstones that its trace reports. */
    async traceRead(query, params) {
      const { cassandra, dataCenter, namespace } = context.storage.settings;
      const client = new driver.Client({
        contactPoints: [cassandra],
        localDataCenter: dataCenter,
        keyspace: namespace,
        isMetadataSyncEnabled: false,
      });
      onTestFinished(() => client.shutdown());
      const { rows, info } = await client.execute(query, params, { prepare: true, traceQuery: true });
      const findCount = async () => {
        const query = 'SELECT activity FROM system_traces.events WHERE session_id = ?';
        const { rows: events } = await client.execute(query, [info.traceId], { prepare: true });
        return /and (\d+) tombstone cells/.exec(events.map(({ activity }) => activity).join())?.[1];
      };
      await expect.poll(findCount).toBeDefined();
      return { rows: rows.map((row) => ({ ...row })), tombstoneCount: Number(await findCount()) };
    },
    async countRows(table, condition, params) {
      const [row] = await keyspace.db.run(`SELECT count(*) FROM ${table} WHERE ${condition}`, params);
      return row.count.toNumber();
    },
  };
  beforeAll(async () => {
    const { cassandra, dataCenter, namespace } = context.storage.settings;
    keyspace.db = await connectCassandra({ contactPoints: cassandra, dataCenter, keyspace: namespace }, 60_000);
  });
  afterAll(() => keyspace.db.close());
  return keyspace;
}
