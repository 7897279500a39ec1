import type { Loaders } from '../hydration/loaders.ts';
import { mergeOutboxes, type PublishClient } from '../hydration/service-clients.ts';
import { mergeSlices, type Range, type Slice } from '../model/slice.ts';

/** Merges these authors' outboxes into `others`: from their cached heads, and from the store where a head ends too soon. */
export async function pull(
  publish: PublishClient,
  loaders: Loaders,
  authors: readonly string[],
  others: readonly Slice[],
  range: Range,
): Promise<Slice> {
  const heads = await loaders.heads.getMany(authors);
  const merged = mergeSlices([...others, ...heads.map(({ keys }) => ({ keys, floor: range.floor }))], range);
  if (range.headsSuffice) return merged;
  const tooShort = authors.filter((_, index) => (heads[index] as Slice).floor > merged.floor);
  if (tooShort.length === 0) return merged;
  return mergeSlices([merged, await mergeOutboxes(publish, tooShort, { ...range, floor: merged.floor })], range);
}
