import type { Client } from '@connectrpc/connect';
import type { NotificationInternalService } from '../../gen/feedmesh/internal/v1/notification_pb.ts';
import type { RankingInternalService } from '../../gen/feedmesh/internal/v1/ranking_pb.ts';
import type { TimelineInternalService } from '../../gen/feedmesh/internal/v1/timeline_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import type { ServiceClients } from '../hydration/service-clients.ts';
import type { BulkLoads } from '../platform/bulk-loads.ts';
import type { TokenCipher } from '../platform/token-cipher/token-cipher.ts';

export const BATCH_TIMEOUT = { timeoutMs: 120_000 };

export interface AllOwners extends ServiceClients {
  timeline: Client<typeof TimelineInternalService>;
  notification: Client<typeof NotificationInternalService> | undefined;
  ranking: Client<typeof RankingInternalService> | undefined;
}

/** What Admin's use cases work with. */
export interface Parts {
  owners: AllOwners;
  hydrator: Hydrator;
  loads: BulkLoads;
  erase(userId: string): Promise<void>;
  tokenCipher: TokenCipher;
}
