import { randomBytes } from 'node:crypto';
import type { ViewerContext } from '../hydration/accounts.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import { MIN_KEY } from '../model/key.ts';
import { joinSlices, mergeSlices, newest, type Range, type Slice, sliceOfPacked } from '../model/slice.ts';
import type { Background } from '../platform/background.ts';
import type { Lane } from '../platform/limits/lane.ts';
import { getBasis, getCeilingMs } from './coverage.ts';
import type { InboxReader } from './inbox-reader.ts';
import { type CoveredSlice, completeSlice, type PersistentTier } from './persistent-tier.ts';
import type { Inboxes } from './store/inboxes.ts';
import type { TimelineStore } from './store/timeline-store.ts';

/** An inbox with fewer keys than this is topped up from outboxes, or each first page would have to ask them. */
const MIN_KEYS = 101;

interface BuilderOptions {
  store: TimelineStore;
  inboxes: Inboxes;
  inboxReader: InboxReader;
  persistent: PersistentTier;
  publish: PublishClient;
  background: Background;
  lane: Lane;
  cap: number;
}

export class InboxBuilder {
  private readonly building = new Map<string, Promise<unknown>>();

  constructor(private readonly options: BuilderOptions) {}

  /** Resolves when this process's build for the user ends, if there is one. Its result may be too old for the caller. */
  running(userId: string): Promise<unknown> | undefined {
    return this.building.get(userId);
  }

  /**
   * Returns what it put in the inbox, or undefined if it could not build one now. With `canMerge`, an inbox of the
   * previous basis is kept, and only the new followees' outboxes are read.
   */
  build(reader: ViewerContext, generation: number, { canMerge }: { canMerge: boolean }): Promise<Slice | undefined> {
    const build = this.options.lane.runForKey(reader.id, () => this.run(reader, generation, canMerge));
    this.building.set(
      reader.id,
      build.catch(() => {}).finally(() => this.building.delete(reader.id)),
    );
    return build;
  }

  private async run(reader: ViewerContext, generation: number, canMerge: boolean): Promise<Slice | undefined> {
    const { store, inboxes, inboxReader, persistent, publish, background, cap } = this.options;
    const withoutRedis = (error: unknown): undefined => void background.warn('building an inbox', error);
    const token = randomBytes(6).toString('base64');
    const basis = getBasis(reader, generation);
    const ceilingMs = getCeilingMs();
    const begun = await inboxes.beginBuild(reader.id, token, basis, ceilingMs).catch(withoutRedis);
    if (!begun) return undefined;

    // From now on pushes reach the inbox. An earlier push is in `replaced` and the tiers below, or is still undelivered
    // in this fetch. The `readers` row precedes every outbox read, so a post that those reads miss gets its late row.
    const [{ snapshot: fresh }, previous] = await Promise.all([
      inboxReader.openRead({ userId: reader.id, limit: 1 }),
      persistent.readCoverage(reader, generation),
      store.setActiveAt([reader.id], Date.now()),
    ]);
    if (!fresh || fresh.unpushed.isIncomplete || fresh.unpushed.generation !== generation) return undefined;
    const { unpushed } = fresh;
    const undelivered = unpushed.undeliveredSince(fresh.askedAt, reader);
    const readOutboxes = (range: Range): Promise<Slice> => mergeOutboxes(publish, reader.getAuthorIds(), range);

    const { replaced } = begun;
    let stored: CoveredSlice | undefined;
    let top: Slice;
    if (canMerge && replaced && replaced.basis !== basis && replaced.basis === previous?.basis) {
      const kept = sliceOfPacked(replaced.keys, replaced.floor, newest(cap));
      const added = await mergeOutboxes(publish, previous.uncoveredIds, { ...newest(cap), floor: kept.floor });
      top = mergeSlices([kept, added], newest(cap));
    } else {
      if (previous?.basis === basis) stored = await persistent.readBlocks(reader.id, basis, unpushed, newest(cap));
      top = await completeSlice(stored, newest(cap), readOutboxes);
    }
    if (top.floor !== MIN_KEY && top.keys.length < Math.min(cap, MIN_KEYS))
      top = joinSlices(top, await readOutboxes({ ...newest(cap - top.keys.length), before: top.floor }));

    const slice = mergeSlices([top, ...undelivered], newest(cap));
    await inboxes.finishBuild(reader.id, token, slice).catch(withoutRedis);
    const result = { slice, ceilingMs, storedBelow: stored?.ceiling ?? MIN_KEY, previous };
    background.run('saving a built inbox', () => persistent.saveBuild(reader, unpushed, result));
    return slice;
  }
}
