import type { Cassandra } from '../cassandra.ts';
import { createCassandraIncomingEdges } from './cassandra-incoming.ts';
import { createCassandraOutgoingEdges, type RemovalArchive } from './cassandra-outgoing.ts';
import { createCassandraSegmentCounts } from './cassandra-segments.ts';
import type { EdgeStore, EdgeTables } from './edge-store.ts';

/** An owner that calls `listOutgoing` must give an `archive`, or that call reads every removal ever written. */
export function createCassandraEdgeStore(db: Cassandra, tables: EdgeTables, archive?: RemovalArchive): EdgeStore {
  return {
    ...createCassandraOutgoingEdges(db, tables.outgoing, archive),
    ...createCassandraIncomingEdges(db, tables.incoming),
    ...createCassandraSegmentCounts(db, tables),
  };
}
