import type { Section } from './sections.ts';
import type { TlsFiles } from './tls.ts';

export const PARTITIONS_A_REQUEST = 50;
/** No write is stamped higher, so what is erased at this stamp stays erased. */
export const FINAL_STAMP = Number.MAX_SAFE_INTEGER;

export interface CassandraOptions {
  /** `host:port,…` */
  contactPoints: string;
  dataCenter: string;
  keyspace?: string;
  credentials?: { username: string; password: string };
  /** Set for TLS. */
  tls?: TlsFiles;
  /** For each node that a request tries. */
  timeoutMs?: number;
  /** Copies of the keyspace. */
  replication?: number;
}

export interface Statement {
  query: string;
  params: unknown[];
}

/** Prepared statements at LOCAL_QUORUM. Every statement must be safe to run twice. */
export interface Cassandra {
  /** The same on connections and a queue of its own, for large reads that must not hold up the small ones. */
  readonly cold: Cassandra;
  connect(): Promise<void>;
  /** All rows of the result, however many pages they take. */
  run<Row = never>(query: string, params?: unknown[]): Promise<Row[]>;
  /** For a statement whose first parameter is `IN ?` over partitions: runs it on a few of them at a time, all at once. */
  runIn<Row = never>(query: string, partitions: readonly unknown[], params?: unknown[]): Promise<Row[]>;
  /**
   * The rows of each partition, for a query whose first parameter is `WHERE key IN ?` and which selects that key.
   * It may share its requests, and so its wait, with others. They are sent after this call.
   */
  lookUp<Row>(query: string, partitions: readonly (string | Buffer)[], params?: number[]): Promise<Row[][]>;
  /** An unconditional write of one row. It may share its request with others. */
  write(query: string, params: unknown[]): Promise<void>;
  /** Several of those in one request, with no atomicity across partitions. Over several partitions, at most 20 KB. */
  runUnlogged(statements: Statement[]): Promise<void>;
  /**
   * Runs a write for each row of parameters, in batches. A row starts with what tells its partition.
   * Up to 50 rows of one partition are written atomically.
   */
  runEach(query: string, rows: readonly unknown[][]): Promise<void>;
  /** The rows a page at a time, for results that may not fit in memory. */
  pages<Row>(query: string, params: unknown[]): AsyncIterable<Row[]>;
  /** The same, for a walk that another call or process goes on with. */
  scan<Row>(query: string, params: unknown[], rowsAStep?: number): Section<Row>;
  schemaAgrees(): Promise<boolean>;
  close(): Promise<void>;
}

/** A `bigint` column as the driver returns it. Stamps and times fit a double. */
export interface Int64 {
  toNumber(): number;
}
