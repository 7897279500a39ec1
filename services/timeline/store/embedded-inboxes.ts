import { LRUCache } from 'lru-cache';
import { firstKeyAt, KEY_BYTES, keyFrom, MIN_KEY, packKeys, timeOf, unpackKeys } from '../../model/key.ts';
import { mergeSlices, newest, type Slice, sliceOfPacked } from '../../model/slice.ts';
import { NO_BYTES, unpooled } from '../../platform/bytes.ts';
import { createBlock, getMinBlockKeys } from './block.ts';
import { BUILD_LEASE_MS, type Inbox, type Inboxes, type InboxOptions } from './inboxes.ts';

const MAX_BYTES = 128 * 2 ** 20;

interface Slot {
  inbox: Inbox;
  builder?: string;
  /** Of the last block. */
  ceilingMs: number;
}

export function createEmbeddedInboxes({ cap, ttlMs }: InboxOptions): Inboxes & { clear(): void } {
  const slots = new LRUCache<string, Slot>({ max: Math.floor(MAX_BYTES / (400 + 16 * cap)), ttl: ttlMs });
  const minBlockKeys = getMinBlockKeys(cap);

  /** A new object each time, as readers keep the old one. */
  function withKeys(inbox: Inbox, slice: Slice): Inbox {
    const { keys, floor } = mergeSlices([sliceOfPacked(inbox.keys, inbox.floor, newest(cap)), slice], newest(cap));
    return { ...inbox, keys: unpooled(packKeys(keys)), floor };
  }

  function isBlockDue({ inbox: { keys }, ceilingMs }: Slot): boolean {
    const offset = (minBlockKeys - 1) * KEY_BYTES;
    return offset < keys.length && timeOf(keyFrom(keys, offset)) >= ceilingMs;
  }

  return {
    read: async (requests) =>
      requests.map(({ userId }) => {
        const slot = slots.get(userId);
        return slot?.builder ? undefined : slot?.inbox;
      }),
    push: async (userIds, key) =>
      userIds.filter((userId) => {
        const slot = slots.peek(userId);
        if (slot) slot.inbox = withKeys(slot.inbox, { keys: [key], floor: MIN_KEY });
        return slot && isBlockDue(slot);
      }),
    takeBlocks: async (userIds, ceilingMs) =>
      userIds.flatMap((userId) => {
        const slot = slots.peek(userId);
        if (!slot || slot.builder) return [];
        const { basis, keys, floor } = slot.inbox;
        const range = { before: firstKeyAt(ceilingMs), floor: firstKeyAt(slot.ceilingMs), limit: Infinity };
        const slice = sliceOfPacked(keys, floor, range);
        if (slice.keys.length < minBlockKeys) return [];
        slot.ceilingMs = ceilingMs;
        return createBlock(userId, basis, slice, ceilingMs) ?? [];
      }),
    async remove(userIds, key) {
      for (const userId of userIds) {
        const slot = slots.peek(userId);
        if (!slot?.inbox.keys.includes(key, 0, 'latin1')) continue;
        slot.inbox = {
          ...slot.inbox,
          keys: unpooled(packKeys(unpackKeys(slot.inbox.keys).filter((other) => other !== key))),
        };
      }
    },
    exist: async (userIds) => userIds.map((userId) => slots.has(userId)),
    async beginBuild(userId, builder, basis, ceilingMs) {
      const slot = slots.peek(userId);
      if (slot?.builder && slot.inbox.basis === basis) return undefined;
      const inbox = { basis, renewedAt: Date.now(), keys: NO_BYTES, floor: MIN_KEY, isPartial: false };
      slots.set(userId, { inbox, builder, ceilingMs }, { ttl: BUILD_LEASE_MS });
      return { replaced: slot?.builder ? undefined : slot?.inbox };
    },
    async finishBuild(userId, builder, slice) {
      const slot = slots.peek(userId);
      if (slot?.builder === builder)
        slots.set(userId, { inbox: withKeys(slot.inbox, slice), ceilingMs: slot.ceilingMs });
    },
    async renew(userId) {
      const slot = slots.peek(userId);
      if (slot && !slot.builder) slots.set(userId, { ...slot, inbox: { ...slot.inbox, renewedAt: Date.now() } });
    },
    async drop(userId) {
      slots.delete(userId);
    },
    serverOf: () => '',
    clear: () => slots.clear(),
  };
}
