import { ANONYMOUS } from '../../hydration/accounts.ts';
import { loadPosts } from '../../hydration/load-posts.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import { isVisibleOnBoard } from '../../hydration/page-builder.ts';
import { type Key, newestFirst } from '../../model/key.ts';
import { chunks } from '../../platform/collections.ts';
import type { Tally } from '../store/heat-sets.ts';

const BOARD_SIZE = 1000;
const LOAD_BATCH_SIZE = 250;

/** The hottest posts that are public now, and newest first among equals. */
export async function hottest(loaders: Loaders, tally: Tally): Promise<Key[]> {
  const heats = Float64Array.from(tally.values()).sort();
  const hotterFirst = (a: Key, b: Key): number =>
    (tally.get(b) as number) - (tally.get(a) as number) || newestFirst(a, b);
  // Only the top is ordered, which is a small part of a busy day's posts. It grows if too few of them are public.
  for (let top = 2 * BOARD_SIZE; ; top *= 4) {
    const least = heats.at(-top) ?? 0;
    const keys: Key[] = [];
    for (const [key, heat] of tally) if (heat >= least) keys.push(key);
    const board = await findPublicKeys(loaders, keys.sort(hotterFirst));
    if (board.length === BOARD_SIZE || keys.length === tally.size) return board;
  }
}

/** The first `BOARD_SIZE` of `keys` whose posts anyone may see. */
async function findPublicKeys(loaders: Loaders, keys: readonly Key[]): Promise<Key[]> {
  const publicKeys: Key[] = [];
  for (const batch of chunks(keys, LOAD_BATCH_SIZE)) {
    if (publicKeys.length >= BOARD_SIZE) break;
    for (const post of await loadPosts(loaders, batch))
      if (post && isVisibleOnBoard(ANONYMOUS, post)) publicKeys.push(post.key);
  }
  return publicKeys.slice(0, BOARD_SIZE);
}
