import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { TimelineCoverageSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import type { ViewerContext } from '../hydration/accounts.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import { firstKeyAt, higherKey, type Key, lowerKey, MIN_KEY } from '../model/key.ts';
import { joinSlices, mergeSlices, newest, type Range, type Slice, sliceOfPacked } from '../model/slice.ts';
import { asBuffer } from '../platform/bytes.ts';
import { getBasis, SETTLING_MS } from './coverage.ts';
import { createBlock, MIN_BLOCK_KEYS } from './store/block.ts';
import { retentionFloor, type TimelineStore } from './store/timeline-store.ts';
import type { Unpushed } from './unpushed.ts';

/** The most keys that are copied to a new basis. Older ones are read from outboxes. */
const MAX_COPIED_KEYS = 1000;
/** Read in addition to the estimate, as a build may write a block with fewer than MIN_BLOCK_KEYS keys. */
const EXTRA_BLOCK_COUNT = 3;

/** The basis of the reader's last build. */
export interface Coverage {
  basis: string;
  /** The current followees that `basis` does not include. */
  uncoveredIds: string[];
}

/** Complete from `floor` up to `ceiling`, which is exclusive. */
export interface CoveredSlice extends Slice {
  ceiling: Key;
}

export interface BuildResult {
  slice: Slice;
  /** From `getCeilingMs`, before `slice` was read. */
  ceilingMs: number;
  /** Keys below this one came from blocks of the current basis. */
  storedBelow: Key;
  previous: Coverage | undefined;
}

/** The reader's timeline in the store: blocks and late rows. Its results lack only the posts that `Unpushed` has. */
export class PersistentTier {
  constructor(
    private readonly store: TimelineStore,
    private readonly publish: PublishClient,
  ) {}

  /** Returns the highest contiguous part of `range` that blocks of `basis` cover, or undefined if there is none. */
  async readBlocks(userId: string, basis: string, unpushed: Unpushed, range: Range): Promise<CoveredSlice | undefined> {
    const retained = { ...range, floor: higherKey(range.floor, retentionFloor()) };
    if (retained.before <= retained.floor) return undefined;
    const blockCount = EXTRA_BLOCK_COUNT + Math.floor(range.limit / MIN_BLOCK_KEYS);
    const [stored, lateRows] = await Promise.all([
      this.store.readBlocks(userId, basis, range.before, blockCount),
      this.store.readLateRows(userId, retained),
    ]);
    const blocks = stored
      .filter(({ ceilingMs }) => !unpushed.isDuringFailover(ceilingMs + SETTLING_MS))
      .sort((a, b) => b.ceilingMs - a.ceilingMs);
    const ceiling = lowerKey(firstKeyAt(blocks[0]?.ceilingMs ?? 0), range.before);
    if (ceiling <= retained.floor) return undefined;
    let floor = ceiling;
    for (const block of blocks) if (firstKeyAt(block.ceilingMs) >= floor && block.floor < floor) floor = block.floor;
    const covered = { ...range, before: ceiling, floor: higherKey(floor, retained.floor) };
    const slices = blocks.map(({ keys }) => sliceOfPacked(keys, MIN_KEY, covered));
    // Late rows above `ceiling` may have used up the limit, and then nothing below it is known.
    if (lateRows.floor >= ceiling) return undefined;
    return { ...mergeSlices([...slices, lateRows], covered), ceiling };
  }

  /** Undefined if the reader has no build in this `generation`. */
  async readCoverage(reader: ViewerContext, generation: number): Promise<Coverage | undefined> {
    const stored = fromBinary(TimelineCoverageSchema, await this.store.coverage(reader.id));
    if (stored.basis.length === 0 || stored.generation !== generation) return undefined;
    const basis = asBuffer(stored.basis).toString('latin1');
    if (basis === getBasis(reader, generation)) return { basis, uncoveredIds: [] };
    const covered = new Set(stored.follows);
    const fingerprints = reader.getFingerprints();
    return {
      basis,
      uncoveredIds: reader.getAuthorIds().filter((_, index) => !covered.has(fingerprints[index] as number)),
    };
  }

  /** Stores a build as a block. If the basis has changed, that block replaces those of the previous basis. */
  async saveBuild(reader: ViewerContext, unpushed: Unpushed, build: BuildResult): Promise<void> {
    const { store } = this;
    const { generation } = unpushed;
    const { previous } = build;
    const basis = getBasis(reader, generation);
    const isNewBasis = previous?.basis !== basis;
    let { slice } = build;
    if (isNewBasis) {
      const fields = { generation, basis: Buffer.from(basis, 'latin1'), follows: [...reader.getFingerprints()] };
      const coverage = toBinary(TimelineCoverageSchema, create(TimelineCoverageSchema, fields));
      await store.setCoverage(reader.id, asBuffer(coverage));
      if (previous) slice = await this.extendSlice(reader.id, unpushed, slice, previous);
    }
    const floor = higherKey(slice.floor, higherKey(build.storedBelow, retentionFloor()));
    const block = createBlock(reader.id, basis, { keys: slice.keys, floor }, build.ceilingMs);
    if (block) await store.addBlocks([block]);
    if (previous && isNewBasis) await store.deleteBlocks(reader.id, previous.basis);
  }

  /** Appends the keys of the previous basis and of the new followees, if that basis has blocks just below `slice`. */
  private async extendSlice(userId: string, unpushed: Unpushed, slice: Slice, previous: Coverage): Promise<Slice> {
    const range = { ...newest(MAX_COPIED_KEYS - slice.keys.length), before: slice.floor };
    const stored = range.limit > 0 && (await this.readBlocks(userId, previous.basis, unpushed, range));
    if (!stored || stored.ceiling < slice.floor) return slice;
    const added = await mergeOutboxes(this.publish, previous.uncoveredIds, { ...range, floor: stored.floor });
    return joinSlices(slice, mergeSlices([stored, added], range));
  }
}

/** Reads `range` from `stored`, and the part above its ceiling with `readOutboxes`. */
export async function completeSlice(
  stored: CoveredSlice | undefined,
  range: Range,
  readOutboxes: (range: Range) => Promise<Slice>,
): Promise<Slice> {
  if (!stored) return readOutboxes(range);
  if (stored.ceiling === range.before) return stored;
  const upper = await readOutboxes({ ...range, floor: stored.ceiling });
  return upper.floor > stored.ceiling ? upper : mergeSlices([joinSlices(upper, stored)], range);
}
