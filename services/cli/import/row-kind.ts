import type { DescMessage, JsonObject, Message } from '@bufbuild/protobuf';
import type { CallOptions } from '@connectrpc/connect';
import type { LoadOutcome } from '../../../gen/feedmesh/v1/admin_pb.ts';
import type { Record as FactRecord } from '../../../gen/feedmesh/v1/record_pb.ts';
import type { AdminClient } from '../admin-client.ts';
import type { Separator } from './cells.ts';
import type { Dialect } from './dialects.ts';
import type { Restriction } from './restrictions.ts';
import type { DateOrder } from './values.ts';

/** What the user said about the file. Whatever is unset is read from the file itself. */
export interface ReadOptions {
  columns?: string;
  header?: boolean;
  separator?: Separator;
  dialect?: Dialect;
  dateOrder?: DateOrder;
}

/** One row's values by column: strings or null from a table, any JSON value from JSON Lines. */
export type Fields = Record<string, unknown>;

export interface Column {
  name: string;
  /** Other names it goes by, in lower case and without punctuation. */
  aliases: string[];
  type: 'id' | 'time' | 'text' | 'restriction' | 'other';
  required?: boolean;
  /** Set for the type `restriction`. Throws BadRow. */
  readRestriction?(value: unknown, dateOrder: DateOrder | undefined): Restriction | undefined;
}

/** How rows of one message type are batched, sent and printed. */
export interface BatchFormat<Row extends Message = Message> {
  schema: DescMessage;
  maxBatchRows: number;
  /** An upper bound on what the row adds to a request. */
  encodedBytes(row: Row): number;
  send(client: AdminClient, rows: Row[], loadId: string, options: CallOptions): Promise<LoadOutcome | undefined>;
  /** Turns a message's JSON into a row that this kind reads, if it is not one already. */
  flatten?(json: JsonObject): JsonObject;
}

/** All that differs between the kinds of import. */
export interface ImportKind<Row extends Message = Message> extends BatchFormat<Row> {
  /** The subcommand. */
  name: string;
  batchesInFlight: number;
  /** Its batches carry a load id, and FinishBulkLoad ends it. */
  isBulkLoad: boolean;
  /** For the rows that BulkLoad cannot carry, which `toRow` returns as records. */
  recordFormat?: BatchFormat<FactRecord>;
  /** Returns undefined if `restrictions` leave nothing to import. Throws BadRow. */
  toRow(fields: Fields, options: ReadOptions, restrictions: readonly Restriction[]): Row | FactRecord | undefined;
}

/** A kind whose files are tables, from anywhere. */
export interface RowKind<Row extends Message = Message> extends ImportKind<Row> {
  columns: Column[];
  /** The restrictions that it applies. A flag for any other stops the import. */
  restrictions: Restriction[];
  /** May be separated by blanks, and without a header has `columns` in their order. */
  isEdgeList: boolean;
}

/** A row's fields, or why it has none, with the line it starts on. */
export type RawRow = { line: number; fields: Fields; restrictionColumns?: Column[] } | { line: number; fault: string };
