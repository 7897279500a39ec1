import { KEY_BYTES, keyBytes, keyFrom } from '../../model/key.ts';
import { packSlice } from '../../model/slice.ts';
import type { Redis } from '../../platform/redis/redis.ts';
import { type Block, getMinBlockKeys } from './block.ts';
import { BUILD_LEASE_MS, type Inbox, type Inboxes, type InboxOptions, MAX_SLACK } from './inboxes.ts';

// The layout is described in lua/inbox.lua.
const BASIS = 16;
const BASIS_BYTES = 16;
const RENEWED_AT = 32;
const FREE_SLOTS = 50;
const SLOTS = 51;
const FINISHED = '--------';

const lua = (name: string): URL[] => ['inbox', name].map((file) => new URL(`./lua/${file}.lua`, import.meta.url));

/** An inbox is one packed string, at an eighth of the memory of a sorted set. */
export function createRedisInboxes(redis: Redis, { cap, ttlMs }: InboxOptions): Inboxes {
  const read = redis.script<Buffer[]>([new URL('./lua/read.lua', import.meta.url)], 'no-writes');
  const exist = redis.script<number[]>([new URL('./lua/exist.lua', import.meta.url)], 'no-writes');
  // A full Redis must not stop delivery, and an inbox is capped.
  const push = redis.script<number[]>(lua('push'), 'allow-oom');
  // Not part of `push`, which must not declare the epoch key: that would fail it during a slot migration.
  const takeBlocks = redis.script<Buffer[]>(lua('take-blocks'), 'allow-oom');
  const remove = redis.script<null>(lua('remove'), 'allow-oom');
  const begin = redis.script<Buffer | null>(lua('begin-build'));
  const finish = redis.script<null>(lua('finish-build'));
  const renew = redis.script<null>(lua('renew'), 'allow-oom');
  const minBlockKeys = getMinBlockKeys(cap);
  const keyOf = (userId: string): string => redis.key('inbox', userId);

  return {
    read: (requests) =>
      redis.inShards(
        requests,
        ({ userId }) => keyOf(userId),
        async (keys, some) => {
          // Room for the free slots, and for the key that stands in as the floor.
          const lengths = some.map(({ limit }) => (limit ? SLOTS + (MAX_SLACK + limit + 1) * KEY_BYTES : 0));
          const [identity, ...values] = await read(
            keys,
            lengths.map((length) => length - 1),
          );
          const header = (identity as Buffer).toString('latin1') + FINISHED;
          return values.map((value, index) =>
            value.toString('latin1', 0, BASIS) === header ? decode(value, value.length === lengths[index]) : undefined,
          );
        },
      ),
    async push(userIds, key) {
      // As text, since one binary argument makes the driver encode all the others the slow way.
      const hex = keyBytes(key).toString('hex');
      const dueIds: string[] = [];
      await redis.inShards(userIds, keyOf, async (keys, shardUserIds) => {
        for (const index of await push(keys, [cap, hex, minBlockKeys])) dueIds.push(shardUserIds[index - 1] as string);
        return null;
      });
      return dueIds;
    },
    async takeBlocks(userIds, ceilingMs) {
      const replies = await redis.inShards(userIds, keyOf, (keys) => takeBlocks(keys, [cap, minBlockKeys, ceilingMs]));
      return replies.flatMap((reply, index): Block[] => {
        if (reply.length === 0) return [];
        const [basis, floor] = [reply.toString('latin1', 0, BASIS_BYTES), keyFrom(reply, BASIS_BYTES)];
        const keys = reply.subarray(BASIS_BYTES + KEY_BYTES);
        return [{ userId: userIds[index] as string, basis, floor, ceilingMs, keys }];
      });
    },
    async remove(userIds, key) {
      await redis.inShards(userIds, keyOf, (keys) => remove(keys, [cap, keyBytes(key)]));
    },
    exist: async (userIds) => (await redis.inShards(userIds, keyOf, (keys) => exist(keys, []))).map(Boolean),
    async beginBuild(userId, token, basis, ceilingMs) {
      const args = [cap, token, Buffer.from(basis, 'latin1'), Date.now(), ceilingMs, BUILD_LEASE_MS];
      const reply = await begin([keyOf(userId)], args);
      return reply ? { replaced: reply.length > 0 ? decode(reply, false) : undefined } : undefined;
    },
    async finishBuild(userId, token, slice) {
      await finish([keyOf(userId)], [cap, token, packSlice(slice), ttlMs]);
    },
    async renew(userId) {
      await renew([keyOf(userId)], [cap, Date.now(), ttlMs]);
    },
    serverOf: (userId) => redis.serverOf(keyOf(userId)),
    drop: (userId) => redis.delete([keyOf(userId)]),
  };
}

/** In a partial read the last 16 bytes may be a key or the floor. Either way, all is known from just above them. */
function decode(value: Buffer, isPartial: boolean): Inbox {
  const keysEnd = value.length - KEY_BYTES;
  return {
    basis: value.toString('latin1', BASIS, RENEWED_AT),
    renewedAt: value.readUIntBE(RENEWED_AT, 6),
    keys: value.subarray(SLOTS + value.readUInt8(FREE_SLOTS) * KEY_BYTES, keysEnd),
    floor: keyFrom(value, isPartial ? keysEnd - KEY_BYTES : keysEnd),
    isPartial,
  };
}
