import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import driver from 'cassandra-driver';
import { onTestFinished } from 'vitest';
import { Background } from '../../../platform/background.ts';
import { createNatsBus } from '../../../platform/bus/nats.ts';
import { createLogger } from '../../../platform/logger.ts';
import { readFixture } from './fixture.ts';

const isSchemaChange = ({ query }) => /^\s*(CREATE|ALTER)/.test(query);
const isConditional = ({ query }) => /\bIF\b/.test(query);

/** Creates the keyspace, and returns what runs a recorded statement in it. */
async function createKeyspace({ cassandra, dataCenter, namespace }) {
  const client = new driver.Client({
    contactPoints: cassandra.split(','),
    localDataCenter: dataCenter,
    // Without a name, `migrate` would count this connection as a server of storage format 1.
    applicationName: 'fixture-loader',
    isMetadataSyncEnabled: false,
    socketOptions: { readTimeout: 60_000 },
  });
  onTestFinished(() => client.shutdown());
  await client.execute(
    `CREATE KEYSPACE ${namespace} WITH replication = {'class': 'NetworkTopologyStrategy', '${dataCenter}': 1}`,
  );
  await client.execute(`USE ${namespace}`);
  return ({ query, params, timestamp }) => client.execute(query, params, { prepare: true, timestamp });
}

export const restoreCapture = {
  embedded: ({ file }, { dataDir }) => writeFile(join(dataDir, 'feedmesh.db'), file),
  async cluster({ statements, jobs }, settings) {
    const execute = await createKeyspace(settings);
    // Every other statement has its timestamp, so their order does not matter.
    const { ordered, unordered } = Object.groupBy(statements, (statement) =>
      isSchemaChange(statement) || isConditional(statement) ? 'ordered' : 'unordered',
    );
    for (const statement of ordered) await execute(statement);
    await Promise.all(unordered.map(execute));

    const { nats: url, namespace } = settings;
    const bus = createNatsBus({ url, namespace, replicas: 1 }, new Background(createLogger('silent')));
    for (const { queue, job } of jobs) await bus.publish(queue, job);
    await bus.close();
  },
};

/** For 0.1.0, whose fixture has rows as JSON and no schema. Its tables are a subset of bfe711d's. */
export async function restoreRows(rowsByTable, settings) {
  const execute = await createKeyspace(settings);
  for (const statement of (await readFixture('bfe711d', 'cluster')).statements.filter(isSchemaChange)) {
    const table = /EXISTS (\w+)/.exec(statement.query)[1];
    if (table in rowsByTable || table.startsWith('journal')) await execute(statement);
  }
  for (const [table, rows] of Object.entries(rowsByTable)) {
    // A recent start of the journal spares its scan the minutes since the capture.
    const withTime =
      table === 'migrations' ? (row) => JSON.stringify({ ...JSON.parse(row), applied_at: Date.now() }) : String;
    await Promise.all(
      rows.map((row) => execute({ query: `INSERT INTO ${table} JSON ? DEFAULT UNSET`, params: [withTime(row)] })),
    );
  }
}
