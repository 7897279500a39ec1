import { MIN_KEY, newKey, timeOf, unpackKeys } from '../../services/model/key.ts';
import type { Cleanups } from '../setup/cleanups.ts';
import { BUILD_TOKEN, openProductInboxes } from '../setup/product-inboxes.ts';
import type { Stores } from '../setup/stores.ts';
import { INBOX_CAP } from '../sizes.ts';
import type { Entry, TextbookStore } from '../textbook/store.ts';

/** Either design's inboxes. A post is known by its time here, as that is all that their entries have in common. */
export interface MeasuredInboxes {
  keyOf(userId: string): string;
  /** Gives each user an inbox of these posts, which are newest first. */
  fill(userIds: string[], times: number[]): Promise<void>;
  push(userIds: string[], timeMs: number): Promise<void>;
  /** Newest first. Empty if the user has no inbox. */
  times(userId: string): Promise<number[]>;
}

export async function openFeedmeshInboxes(
  stores: Stores,
  namespace: string,
  cleanups: Cleanups,
): Promise<MeasuredInboxes> {
  const { redis, inboxes } = await openProductInboxes(stores, namespace, cleanups);
  return {
    keyOf: (userId) => redis.key('inbox', userId),
    async fill(userIds, times) {
      const slice = { keys: times.map((timeMs) => newKey(timeMs)), floor: MIN_KEY };
      for (const userId of userIds) {
        await inboxes.beginBuild(userId, BUILD_TOKEN, '0'.repeat(16), Date.now());
        await inboxes.finishBuild(userId, BUILD_TOKEN, slice);
      }
    },
    push: (userIds, timeMs) => inboxes.push(userIds, newKey(timeMs)).then(() => {}),
    async times(userId) {
      const [inbox] = await inboxes.read([{ userId }]);
      return inbox ? unpackKeys(inbox.keys).map(timeOf) : [];
    },
  };
}

export function textbookInboxes(store: TextbookStore): MeasuredInboxes {
  const keyOf = (userId: string): string => store.inboxKey(userId);
  const entryAt = (timeMs: number): Entry => ({ id: `p${timeMs}`, timeMs });
  return {
    keyOf,
    async fill(userIds, times) {
      const entries = times.map(entryAt);
      for (const userId of userIds) await store.fill(keyOf(userId), entries);
    },
    push: (userIds, timeMs) => store.push(userIds.map(keyOf), entryAt(timeMs)),
    times: async (userId) => (await store.entries(keyOf(userId), INBOX_CAP * 2)).map(({ timeMs }) => timeMs),
  };
}
