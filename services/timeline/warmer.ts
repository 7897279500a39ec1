import { LRUCache } from 'lru-cache';
import type { Registry } from 'prom-client';
import { DAY_MS } from '../model/time.ts';
import type { Background } from '../platform/background.ts';
import { isCallersFault } from '../platform/errors.ts';
import { expose } from '../platform/telemetry/metrics.ts';

/** A reader is kept warm for this long after their last read. */
const ACTIVE_MS = DAY_MS;
/** What a reader used less than this share of the interval ago is still warm. */
const PAUSE_SHARE = 0.2;

export interface WarmSettings {
  warmIntervalMs: number;
  warmRate: number;
}

export interface Reader {
  readAt: number;
  /** The profile of the last ranked feed that they read, if any. */
  profile: string | undefined;
}

/**
 * Reads the first pages of this process's recent readers while they are away. That rebuilds a lost inbox, and loads
 * the posts and counts that have arrived since, so that their next read finds everything in the caches.
 */
export class Warmer {
  private readonly readers: LRUCache<string, Reader> | undefined;
  private warmed = 0;

  constructor(
    private readonly readFirstPages: (userId: string, reader: Reader) => Promise<unknown>,
    private readonly settings: WarmSettings,
    private readonly background: Background,
    metrics: Registry,
  ) {
    const help = 'Readers whose first pages were prepared in the background.';
    expose(metrics, { name: 'feedmesh_readers_warmed_total', help, type: 'counter' }, () => this.warmed);
    if (settings.warmRate === 0) return;
    // As many as one interval's worth of the rate can reach.
    this.readers = new LRUCache({ max: Math.ceil((settings.warmRate * settings.warmIntervalMs) / 1000) });
    let startedAt = performance.now();
    background.repeat('warming first pages', 0, async () => {
      await background.pause(Math.max(0, startedAt + settings.warmIntervalMs - performance.now()));
      startedAt = performance.now();
      await this.warmAll();
    });
  }

  noteRead(userId: string, profile?: string): void {
    const reader = this.readers?.get(userId);
    if (!reader) return void this.readers?.set(userId, { readAt: Date.now(), profile });
    reader.readAt = Date.now();
    reader.profile = profile ?? reader.profile;
  }

  /** One at a time, so that it slows down when the stores do. */
  private async warmAll(): Promise<void> {
    const { background, readers, settings } = this;
    for (const [userId, reader] of [...(readers?.entries() ?? [])]) {
      if (background.signal.aborted) return;
      const awayMs = Date.now() - reader.readAt;
      if (awayMs > ACTIVE_MS) readers?.delete(userId);
      if (awayMs > ACTIVE_MS || awayMs < settings.warmIntervalMs * PAUSE_SHARE) continue;
      await Promise.all([this.warm(userId, reader), background.pause(1000 / settings.warmRate)]);
    }
  }

  private async warm(userId: string, reader: Reader): Promise<void> {
    try {
      await this.readFirstPages(userId, reader);
      this.warmed++;
    } catch (error) {
      if (isCallersFault(error)) this.readers?.delete(userId);
      else this.background.warn('warming a first page', error);
    }
  }
}
