import driver from 'cassandra-driver';
import pLimit from 'p-limit';
import { NO_BYTES } from './bytes.ts';
import { type Cassandra, type CassandraOptions, PARTITIONS_A_REQUEST, type Statement } from './cassandra.ts';
import { MAX_PAGE_ROWS } from './cassandra-dead-rows.ts';
import { shareLookUps, shareWrites, splitIntoBatches } from './cassandra-sharing.ts';
import { inChunks } from './collections.ts';
import { unavailable } from './errors.ts';
import { SilenceBreaker } from './limits/silence.ts';
import { ROWS_A_STEP, type Section } from './sections.ts';

/** The driver fails a request when its pool is full, so requests wait here instead. */
const MAX_REQUESTS = 256;
/** An import that took all those places would hold up live calls, and make a slow node drop its writes. */
const BULK_REQUESTS = 16;

const DEFAULT_PORT = 9042;

interface SchemaCheck {
  checkSchemaAgreement(): Promise<boolean>;
}

/** Every statement is safe to repeat, so one that met a node's death is tried once more, on another. */
class RetryOnce extends driver.policies.retry.RetryPolicy {
  override onReadTimeout({ nbRetry }: driver.policies.retry.OperationInfo): driver.policies.retry.DecisionInfo {
    return nbRetry === 0 ? this.retryResult(driver.types.consistencies.localQuorum, false) : this.rethrowResult();
  }

  override onWriteTimeout(info: driver.policies.retry.OperationInfo): driver.policies.retry.DecisionInfo {
    return this.onReadTimeout(info);
  }
}

/** Sets no application name: `listServerAddresses` recognizes a server by that. */
export function getConnectionOptions(options: CassandraOptions): driver.ClientOptions {
  const contactPoints = options.contactPoints.split(',').map((point) => point.trim());
  // The driver connects to the nodes that it discovers on this port, whatever the contact points say.
  const port = Number(URL.parse(`cql://${contactPoints[0]}`)?.port || DEFAULT_PORT);
  return {
    contactPoints,
    localDataCenter: options.dataCenter,
    // The driver would first offer DataStax's own protocol, and over TLS crash on the refusal.
    protocolOptions: { port, maxVersion: driver.types.protocolVersion.v4 },
    credentials: options.credentials,
    // The driver's default is to accept any certificate.
    sslOptions: options.tls && { ...options.tls, rejectUnauthorized: true },
  };
}

export async function connectCassandra(options: CassandraOptions, timeoutMs = options.timeoutMs): Promise<Cassandra> {
  const db = createCassandra({ ...options, timeoutMs });
  await db.connect().catch(async (error: unknown) => {
    await db.close();
    throw error;
  });
  return db;
}

/** It connects at its first request, and again for ever. Until `isOpen`, every request fails. */
export function createCassandra(options: CassandraOptions, isOpen: () => boolean = () => true): Cassandra {
  const { consistencies } = driver.types;
  const { ConstantSpeculativeExecutionPolicy } = driver.policies.speculativeExecution;
  const { timeoutMs = 12_000, replication = 1 } = options;
  const client = new driver.Client({
    ...getConnectionOptions(options),
    keyspace: options.keyspace,
    socketOptions: { readTimeout: timeoutMs },
    // Otherwise a statement's first use waits for every node, also one that hangs. A node asks for what it lacks.
    prepareOnAllHosts: false,
    encoding: { copyBuffer: false },
    policies: {
      reconnection: new driver.policies.reconnection.ExponentialReconnectionPolicy(200, 2000),
      retry: new RetryOnce(),
      // A node that hangs keeps its connections. Its requests go to another too, long before the breaker would open.
      ...(replication > 1 && { speculativeExecution: new ConstantSpeculativeExecutionPolicy(timeoutMs / 40, 1) }),
    },
    queryOptions: {
      prepare: true,
      isIdempotent: true,
      consistency: consistencies.localQuorum,
      serialConsistency: consistencies.localSerial,
    },
  });

  const limit = pLimit(MAX_REQUESTS);
  const inBulk = pLimit(BULK_REQUESTS);
  // Not prepared, because preparing asks one node only, which may be the one that hangs.
  const probe = (): Promise<unknown> => client.execute('SELECT key FROM system.local', [], { prepare: false });
  const breaker = new SilenceBreaker(timeoutMs / 3, replication > 1 ? probe : undefined);
  const send = <T>(request: () => Promise<T>): Promise<T> =>
    (isOpen() ? limit(() => breaker.run(request)) : Promise.reject(new Error('it has not answered yet'))).catch(
      (error: unknown) => {
        throw isOwnFault(error) ? error : unavailable('Cassandra', error);
      },
    );
  const page = (
    query: string,
    params: unknown[],
    pageState?: string,
    fetchSize: number = MAX_PAGE_ROWS,
  ): Promise<driver.types.ResultSet> => send(() => client.execute(query, params, { pageState, fetchSize }));

  async function run<Row>(query: string, params: unknown[] = []): Promise<Row[]> {
    let result = await page(query, params);
    const rows = result.rows ?? [];
    while (result.pageState) {
      result = await page(query, params, result.pageState);
      rows.push(...result.rows);
    }
    return rows as Row[];
  }

  const runIn = <Row>(query: string, partitions: readonly unknown[], params: unknown[] = []): Promise<Row[]> =>
    inChunks(partitions, PARTITIONS_A_REQUEST, (chunk) => run<Row>(query, [chunk, ...params]));

  const runUnlogged = shareWrites(async (statements) => {
    const { query, params } = statements[0] as Statement;
    await (statements.length === 1 ? page(query, params) : send(() => client.batch(statements, { logged: false })));
  });

  let cold: Cassandra | undefined;
  return {
    /** Connects at once, as connecting while a node hangs takes seconds. Its first request tries again after a failure. */
    get cold() {
      if (!cold) {
        cold = createCassandra(options, isOpen);
        if (isOpen() && replication > 1) cold.connect().catch(() => {});
      }
      return cold;
    },
    connect: () => client.connect(),
    run,
    write: (query, params) => runUnlogged([{ query, params }]),
    runIn,
    lookUp: shareLookUps(runIn),
    async *pages<Row>(query: string, params: unknown[]): AsyncIterable<Row[]> {
      let pageState: string | undefined;
      do {
        const result = await page(query, params, pageState);
        yield result.rows as Row[];
        pageState = result.pageState;
      } while (pageState);
    },
    scan:
      <Row>(query: string, params: unknown[], rowsAStep: number = ROWS_A_STEP): Section<Row> =>
      async (cursor) => {
        const { rows, pageState } = await page(
          query,
          params,
          Buffer.from(cursor).toString('hex') || undefined,
          rowsAStep,
        );
        return { items: rows as Row[], cursor: pageState ? Buffer.from(pageState, 'hex') : NO_BYTES };
      },
    runUnlogged,
    async runEach(query, rows) {
      const write = (chunk: unknown[][]): Promise<void> => runUnlogged(chunk.map((params) => ({ query, params })));
      const isBulk = rows.length > BULK_REQUESTS * PARTITIONS_A_REQUEST;
      await Promise.all(splitIntoBatches(rows).map((chunk) => (isBulk ? inBulk(write, chunk) : write(chunk))));
    },
    // The driver documents this method but leaves it out of its types.
    schemaAgrees: () => (client.metadata as unknown as SchemaCheck).checkSchemaAgreement(),
    async close() {
      await Promise.all([client.shutdown(), cold?.close()]);
    },
  };
}

/** A wrong statement, which no retry would mend. */
function isOwnFault(error: unknown): boolean {
  const { syntaxError, invalid, configError } = driver.types.responseErrorCodes;
  if (error instanceof driver.errors.ResponseError) return [syntaxError, invalid, configError].includes(error.code);
  return error instanceof TypeError;
}
