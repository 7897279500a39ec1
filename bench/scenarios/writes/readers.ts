import { isDeepStrictEqual } from 'node:util';
import { MAX_KEY, MIN_KEY, newKey, timeOf, unpackKeys } from '../../../services/model/key.ts';
import { HOUR_MS } from '../../../services/model/time.ts';
import { chunks } from '../../../services/platform/collections.ts';
import { MIN_BLOCK_KEYS } from '../../../services/timeline/store/block.ts';
import { MAX_SLACK } from '../../../services/timeline/store/inboxes.ts';
import { range, runAll } from '../../load/drive.ts';
import { readHome } from '../../load/feed-calls.ts';
import { BUILD_TOKEN } from '../../setup/product-inboxes.ts';
import { INBOX_CAP } from '../../sizes.ts';
import type { Adapters } from './adapters.ts';
import { SEGMENT_SIZE } from './audiences.ts';
import type { Site } from './site.ts';

const USERS_A_CALL = 500;
/** Reading every textbook timeline would take longer than writing them. */
const SAMPLE_EVERY = 7;
/** An inbox is trimmed once in this many pushes, and only then tested for a due block. */
const TRIM_PERIOD = MAX_SLACK + 1;
/** So it gives a block once in this many. */
export const BLOCK_PERIOD: number = Math.ceil(MIN_BLOCK_KEYS / TRIM_PERIOD) * TRIM_PERIOD;
/** The keys that were too new for an inbox's last block. A scenario may publish this many posts to one reader. */
const UNSETTLED_KEY_COUNT = 8;

/**
 * Leaves one author's followers in the steady state: each has a full inbox of settled keys, and the usual share is due
 * a trim or a block at every push. In each segment, which is part of a follow's version, the first reads and the others
 * get copies of that inbox.
 */
export async function activate(site: Site, adapters: Adapters, userIds: string[]): Promise<void> {
  adapters.dropLater(userIds);
  for (const segment of chunks(userIds, SEGMENT_SIZE)) await activateAlike(site, adapters, segment);
}

/** The followers who get a block with their author's `postNumber`th post after `activate`, counted from 1. */
export function listDueReaders(userIds: string[], postNumber: number): string[] {
  return userIds.filter((_, index) => (index % SEGMENT_SIZE) % BLOCK_PERIOD === postNumber - 1);
}

async function activateAlike(site: Site, adapters: Adapters, userIds: string[]): Promise<void> {
  const { inboxes, timelines } = adapters;
  const firstId = userIds[0] as string;
  const inboxOf = async (userId: string) => (await inboxes.read([{ userId }]))[0];
  await readHome(site.grpc, firstId);
  const model = await inboxOf(firstId);
  if (!model) throw new Error(`a read gave ${firstId} no inbox`);

  const startMs = Date.now() - HOUR_MS;
  const history = range(INBOX_CAP + MAX_SLACK).map((index) => newKey(startMs - index));
  const getPushesSinceBlock = (index: number): number => BLOCK_PERIOD - 1 - (index % BLOCK_PERIOD);
  const getPushesSinceTrim = (index: number): number => getPushesSinceBlock(index) % TRIM_PERIOD;
  await runAll([...userIds.entries()], 64, async ([index, userId]) => {
    const keys = history.slice(getPushesSinceTrim(index)).slice(0, INBOX_CAP);
    const ceilingMs = startMs + 1 - getPushesSinceBlock(index) - UNSETTLED_KEY_COUNT;
    await inboxes.beginBuild(userId, BUILD_TOKEN, model.basis, ceilingMs);
    await inboxes.finishBuild(userId, BUILD_TOKEN, { keys, floor: keys.at(-1) ?? MIN_KEY });
  });
  for (const [age, key] of [...history.slice(0, MAX_SLACK).entries()].reverse()) {
    const recipients = userIds.filter((_, index) => getPushesSinceTrim(index) > age);
    for (const some of chunks(recipients, USERS_A_CALL)) await inboxes.push(some, key);
  }
  await timelines.setActiveAt(userIds, Date.now());

  const lastId = userIds.at(-1) as string;
  const copy = await inboxOf(lastId);
  await readHome(site.grpc, lastId);
  if (!copy || !isDeepStrictEqual(await inboxOf(lastId), copy)) throw new Error('the server replaced a copied inbox');
}

/** Those whose inboxes do not begin with the posts of these times, which are newest first. */
export async function lacking({ inboxes }: Adapters, userIds: string[], times: number[]): Promise<string[]> {
  const found = await inboxes.read(userIds.map((userId) => ({ userId, limit: times.length })));
  return userIds.filter((_, index) => {
    const keys = found[index]?.keys.subarray(0, times.length * MIN_KEY.length);
    return !keys || !isDeepStrictEqual(unpackKeys(keys).map(timeOf), times);
  });
}

/** Looks in the tiers themselves, as a feed shows a post whether or not it was delivered. */
export async function checkDelivered(adapters: Adapters, userIds: string[], times: number[]): Promise<void> {
  for (const some of chunks(userIds, USERS_A_CALL)) {
    const [userId] = await lacking(adapters, some, times);
    if (userId) throw new Error(`the inbox of ${userId} lacks a post`);
  }
  const dueIds = range(times.length).flatMap((index) => listDueReaders(userIds, index + 1));
  await runAll(dueIds, 32, async (userId) => {
    const [inbox] = await adapters.inboxes.read([{ userId, limit: 1 }]);
    const blocks = await adapters.timelines.readBlocks(userId, inbox?.basis ?? '', MAX_KEY, 1);
    if (!blocks.some(({ keys }) => unpackKeys(keys).length >= MIN_BLOCK_KEYS))
      throw new Error(`fan-out wrote no block for ${userId}`);
  });
}

export function sampleOf(userIds: string[]): string[] {
  return userIds.filter((_, index) => index % SAMPLE_EVERY === 0 || index === userIds.length - 1);
}
