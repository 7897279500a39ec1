// A request costs the driver, the server and its commit log far more than a row does, so concurrent calls share them.
import { LRUCache } from 'lru-cache';
import { createBatcher, runIsolatingFailures, shareLoads } from './batcher.ts';
import { type Cassandra, PARTITIONS_A_REQUEST, type Statement } from './cassandra.ts';
import { chunks, flatten } from './collections.ts';

/** Of parameters. Cassandra adds to each row, warns of a batch over 5 KiB, and refuses one over 50 KiB. */
const BYTES_A_REQUEST = 4500;
const MAX_BATCH_BYTES = 20_000;
const SCALAR_BYTES = 12;
const MAX_SHARED_STATEMENTS = 1000;

/** Joins the writes of one turn of the event loop into few requests. The statements of one call are never parted. */
export function shareWrites(
  send: (statements: Statement[]) => Promise<void>,
): (statements: Statement[]) => Promise<void> {
  const enqueue = createBatcher<Statement[], { done: Promise<void> }>(
    async (calls) =>
      packGroups(calls, BYTES_A_REQUEST, ({ params }) => params).flatMap((batch) =>
        runIsolatingFailures(batch, (some) => send(flatten(some)).then((): undefined[] => [])).map((done) => ({
          done,
        })),
      ),
    { maxSize: Infinity },
  );
  return async (statements) => (await enqueue(statements)).done;
}

/** Splits rows of parameters into batches that Cassandra accepts. Rows of one partition stay side by side. */
export function splitIntoBatches(rows: readonly unknown[][]): unknown[][][] {
  const partitions = [...Map.groupBy(rows, ([partition]) => getPartitionName(partition as Partition)).values()];
  const groups = partitions.flatMap((partitionRows) => chunks(partitionRows, PARTITIONS_A_REQUEST));
  return packGroups(groups, MAX_BATCH_BYTES, (row) => row).map(flatten<unknown[]>);
}

/** Packs whole groups, in order, into batches of at most `maxBytes`. A larger group gets a batch of its own. */
function packGroups<Row>(groups: Row[][], maxBytes: number, getParams: (row: Row) => unknown[]): Row[][][] {
  const batches: Row[][][] = [];
  let [batchBytes, rowCount] = [Infinity, 0];
  for (const group of groups) {
    const groupBytes = bytesOf(group.map(getParams));
    if (batchBytes + groupBytes > maxBytes || rowCount + group.length > PARTITIONS_A_REQUEST) {
      batches.push([]);
      [batchBytes, rowCount] = [0, 0];
    }
    batches.at(-1)?.push(group);
    batchBytes += groupBytes;
    rowCount += group.length;
  }
  return batches;
}

function bytesOf(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((sum: number, each) => sum + bytesOf(each), 0);
  return typeof value === 'string' || value instanceof Uint8Array ? Buffer.byteLength(value) : SCALAR_BYTES;
}

type Partition = string | Buffer;
const getPartitionName = (partition: Partition): string =>
  Buffer.isBuffer(partition) ? partition.toString('latin1') : partition;
type LookUp = (partitions: readonly Partition[]) => Promise<unknown[][]>;

/** Joins the look-ups of one turn of the event loop that have the same query and parameters. */
export function shareLookUps(runIn: Cassandra['runIn']): Cassandra['lookUp'] {
  const byStatement = new LRUCache<string, LookUp>({ max: MAX_SHARED_STATEMENTS });
  function lookUpBy(query: string, params: number[]): LookUp {
    const column = /WHERE (\w+) IN \?/.exec(query)?.[1] as string;
    return shareLoads(async (partitions: Partition[]) => {
      const names = partitions.map(getPartitionName);
      const distinct = [...new Map(names.map((name, index) => [name, partitions[index]])).values()];
      const rows = await runIn<Record<string, Partition>>(query, distinct, params);
      const groups = Map.groupBy(rows, (row) => getPartitionName(row[column] as Partition));
      return names.map((name) => groups.get(name) ?? []);
    });
  }
  return <Row>(query: string, partitions: readonly Partition[], params: number[] = []) => {
    const statement = query + params.join();
    if (!byStatement.has(statement)) byStatement.set(statement, lookUpBy(query, params));
    return (byStatement.get(statement) as LookUp)(partitions) as Promise<Row[][]>;
  };
}
