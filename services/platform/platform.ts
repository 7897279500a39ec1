import type { Background } from './background.ts';
import type { Bus } from './bus/bus.ts';
import type { CacheStore } from './cache/cache-store.ts';
import type { ChangeLog } from './change-log/change-log.ts';
import type { EventLog } from './event-log/event-log.ts';
import type { Journal } from './journal/journal.ts';
import type { Leases } from './leases/leases.ts';
import type { Switches } from './switches/switches.ts';
import type { Tracer } from './telemetry/tracer.ts';
import type { TokenCipher } from './token-cipher/token-cipher.ts';

/** What every service is given, whichever the deployment. */
export interface Platform {
  journal: Journal;
  log: ChangeLog;
  events: EventLog;
  cache: CacheStore;
  bus: Bus;
  switches: Switches;
  leases: Leases;
  tokenCipher: TokenCipher;
  background: Background;
  /** Delays work that no caller waits for by up to FEEDMESH_EVENT_BATCH_MS, so that it shares its store requests. */
  waitForBatch(): Promise<void>;
  tracer?: Tracer;
  /** Removes the bytes of deleted rows from disk. Embedded only: Cassandra does so when it compacts. */
  scrubDeletedRows?(): Promise<void>;
}
