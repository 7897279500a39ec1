import type { Client } from '@connectrpc/connect';
import type { GraphInternalService } from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import type { InteractionInternalService } from '../../gen/feedmesh/internal/v1/interaction_pb.ts';
import type { PublishInternalService } from '../../gen/feedmesh/internal/v1/publish_pb.ts';
import { keyBytes } from '../model/key.ts';
import { mergeSlices, type Range, type Slice, unpackSlice } from '../model/slice.ts';
import { inChunks } from '../platform/collections.ts';

/** The most keys or ids in one call to an owner, which keeps its reply small. */
export const MAX_KEYS_PER_CALL = 400;
/** As many as a request holds, since each call must find a whole range of its own. */
const AUTHORS_A_MERGE = 6000;

export type PublishClient = Client<typeof PublishInternalService>;
export type GraphClient = Client<typeof GraphInternalService>;
export type InteractionClient = Client<typeof InteractionInternalService>;

/** The services that own the data, in this process or another. */
export interface ServiceClients {
  publish: PublishClient;
  graph: GraphClient;
  interaction: InteractionClient;
}

/** Reads these authors' outboxes from the store, past every cache. */
export async function mergeOutboxes(publish: PublishClient, authors: readonly string[], range: Range): Promise<Slice> {
  const bounds = { before: keyBytes(range.before), floor: keyBytes(range.floor), limit: range.limit };
  const slices = await inChunks(authors, AUTHORS_A_MERGE, async (authorIds) =>
    unpackSlice((await publish.mergeOutboxes({ authorIds, ...bounds })).slice),
  );
  return mergeSlices(slices, range);
}
