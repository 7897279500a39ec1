import { LRUCache } from 'lru-cache';
import type { ViewerContext } from '../hydration/accounts.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import type { ChangeListener, LoggedChange } from '../model/events.ts';
import { firstKeyAt, type Key, keyFrom, MIN_KEY } from '../model/key.ts';
import { mergeSlices, type Range, type Slice } from '../model/slice.ts';
import type { Lane } from '../platform/limits/lane.ts';
import { getBasis } from './coverage.ts';
import { completeSlice, type PersistentTier } from './persistent-tier.ts';
import type { Unpushed } from './unpushed.ts';

const READ_AHEAD = 200;
const MAX_KEPT_MERGES = 2000;
/** Only ranges this old are kept, so that a post which could belong in one is rare and easy to tell. */
const SETTLED_MS = 300_000;

interface KeptMerge {
  digest: string;
  before: Key;
  slice: Slice;
}

/** What lies below the inbox: the persistent timeline where it has coverage, and else every followee's outbox. */
export class LowerTiers implements ChangeListener {
  /** Asking every followee is dear, so one merge is kept to serve the next pages too. */
  private readonly kept = new LRUCache<string, KeptMerge>({ max: MAX_KEPT_MERGES, ttl: SETTLED_MS });
  private voidings = 0;

  constructor(
    private readonly persistent: PersistentTier,
    private readonly publish: PublishClient,
    private readonly lane: Lane,
  ) {}

  async read(reader: ViewerContext, unpushed: Unpushed, range: Range): Promise<Slice> {
    const kept = this.kept.get(reader.id);
    if (kept?.digest === reader.digest && range.before <= kept.before && range.before > kept.slice.floor) {
      return mergeSlices([kept.slice], range);
    }
    return this.lane.runForKey(reader.id, async () => {
      const basis = getBasis(reader, unpushed.generation);
      const stored = await this.persistent.readBlocks(reader.id, basis, unpushed, range);
      return completeSlice(stored, range, (gap) => this.readOutboxes(reader, gap));
    });
  }

  apply(change: LoggedChange): void {
    if (change.case === 'posted' && keyFrom(change.value.key) < firstKeyAt(Date.now() - SETTLED_MS / 2)) this.reset();
  }

  reset(): void {
    this.voidings++;
    this.kept.clear();
  }

  private async readOutboxes(reader: ViewerContext, range: Range): Promise<Slice> {
    const { before } = range;
    if (before > firstKeyAt(Date.now() - SETTLED_MS)) return mergeOutboxes(this.publish, reader.getAuthorIds(), range);
    const { voidings } = this;
    const ahead = { before, floor: MIN_KEY, limit: Math.max(range.limit, READ_AHEAD) };
    const slice = await mergeOutboxes(this.publish, reader.getAuthorIds(), ahead);
    if (voidings === this.voidings) this.kept.set(reader.id, { digest: reader.digest, before, slice });
    return mergeSlices([slice], range);
  }
}
