import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Cluster } from 'ioredis';
import { chunks, inChunks } from '../collections.ts';
import { SetupError, unavailable } from '../errors.ts';
import { within } from '../guard.ts';
import { type ClientOptions, createClient } from './client.ts';
import type { LuaScript, RedisArgument } from './connection.ts';
import { Health } from './health.ts';
import { assertCommandsAllowed, toPermissionError } from './permissions.ts';
import { createRouter, isSlotMigrating } from './router.ts';
import { getKeyTag, slotOf, TAGS, tagOf } from './shards.ts';

const IDENTITY = new URL('./lua/identity.lua', import.meta.url);
const PROBE = new URL('./lua/probe.lua', import.meta.url);
const VOID = new URL('./lua/void.lua', import.meta.url);
/** A script blocks Redis while it runs, and Lua can unpack only so many. */
const KEYS_A_SCRIPT = 500;
const FIRST_ATTEMPT_MS = 3000;

export type { RedisArgument };

/** Runs a Lua script. Strings in the reply are Buffers. Its keys must be in one shard. */
export type Script<Reply> = (keys: string[], args: RedisArgument[]) => Promise<Reply>;

/** A connection that fails at once while Redis is away, and never sends a command late or twice. */
export interface Redis {
  readonly health: Pick<Health, 'isUp' | 'outages' | 'serverIds'>;
  /** A key under the namespace. The caller's text comes last, so it cannot reach into another kind of key. */
  key(kind: string, name: string): string;
  /** Joins Lua files into one script. If they use `identity.lua`, it is prepended and the epoch key is declared. */
  script<Reply>(files: URL[], flag?: 'no-writes' | 'allow-oom'): Script<Reply>;
  /** Returns the values that start with their shard's epoch, at a fraction of a script's cost. `keys` are in one shard. */
  getValues(keys: string[]): Promise<(Buffer | undefined)[]>;
  /** Runs `task` at once on groups of the items that one script may take, and gives its results in the items' order. */
  inShards<Item, Result>(
    items: readonly Item[],
    keyOf: (item: Item) => string,
    task: (keys: string[], items: Item[]) => Promise<Result[] | null>,
  ): Promise<Result[]>;
  /** Names the primary that has the key. */
  serverOf(key: string): string;
  /** Makes every value of these shards count as absent. They are named by their places in `serverIds`. */
  voidShards(places: readonly number[]): Promise<void>;
  delete(keys: string[]): Promise<void>;
  close(): void;
}

export interface RedisOptions extends ClientOptions {
  namespace: string;
  onError?(error: Error): void;
}

/**
 * Resolves after the first attempt to connect, even a failed one: Feedmesh works without Redis. Rejects with a
 * SetupError if Redis answers and denies a required command.
 */
export async function connectRedis({
  namespace,
  onError = () => {},
  timeoutMs = 2000,
  ...options
}: RedisOptions): Promise<Redis> {
  const client = createClient({ ...options, timeoutMs });
  const isSharded = client instanceof Cluster;
  const route = createRouter(client);
  const getEpochKey = (key: string): string => `${namespace}:epoch${isSharded ? `{${getKeyTag(key)}}` : ''}`;
  const define = <Reply>(files: URL[], flag?: string): Script<Reply> => {
    const script = loadScript(files, flag, getEpochKey);
    return (keys, args) =>
      route(keys[0] as string, (connection, isAsking) => connection.runScript(script, keys, args, isAsking));
  };
  const probe = define<Buffer>([PROBE], 'allow-oom');
  const voidShard = define<null>([VOID], 'allow-oom');
  // `probe` and `voidShard` declare no other key, so they also run while their slot is migrating.
  const epochKeys = (isSharded ? TAGS : ['']).map((tag) => getEpochKey(`{${tag}}`));
  const probeShard = async (epochKey: string): Promise<string> => {
    if (!health.isUp)
      await route(epochKey, (connection, isAsking) =>
        assertCommandsAllowed(connection, `${epochKey}:check`, { isCluster: isSharded, isAsking }),
      );
    return String(await probe([epochKey], []));
  };

  let setupError: SetupError | undefined;
  const recordSetupError = (error: Error): void => {
    setupError ??= error instanceof SetupError ? error : toPermissionError(error);
  };
  const reportError = (error: Error): void => {
    recordSetupError(error);
    onError(error);
  };
  client.on('node error', recordSetupError);
  const health: Health = new Health(client, () => Promise.all(epochKeys.map(probeShard)), reportError, timeoutMs);
  const close = (): void => {
    health.stop();
    client.disconnect();
  };
  await within(FIRST_ATTEMPT_MS, client.connect().catch(reportError));
  await health.probe();
  if (setupError && !health.isUp) {
    close();
    throw setupError;
  }

  const send = <Reply>(command: () => Promise<Reply>): Promise<Reply> =>
    health.isUp
      ? command().catch((error: Error) => {
          health.noteFailure(error);
          throw unavailable('Redis', error);
        })
      : Promise.reject(unavailable('Redis'));

  const inShards: Redis['inShards'] = async (items, keyOf, task) => {
    if (!isSharded) return inChunks(items, KEYS_A_SCRIPT, async (some) => (await task(some.map(keyOf), some)) ?? []);
    const placed = items.map((item, place) => ({ item, place, key: keyOf(item) }));
    const groups = [...Map.groupBy(placed, ({ key }) => slotOf(key)).values()].flatMap((all) =>
      chunks(all, KEYS_A_SCRIPT),
    );
    const results = new Array(items.length);
    const runGroup = async (group: typeof placed): Promise<void> => {
      try {
        const answers = await task(
          group.map(({ key }) => key),
          group.map(({ item }) => item),
        );
        for (const [index, { place }] of group.entries()) results[place] = answers?.[index];
      } catch (error) {
        if (group.length === 1 || !isSlotMigrating(error)) throw error;
        // A single-key command always runs, so no delete or push is lost during a slot migration.
        await Promise.all(group.map((entry) => runGroup([entry])));
      }
    };
    await Promise.all(groups.map(runGroup));
    return results;
  };

  return {
    health,
    key: (kind, name) => (isSharded ? `${namespace}:${kind}:{${tagOf(name)}}:${name}` : `${namespace}:${kind}:${name}`),
    script<Reply>(files: URL[], flag?: string): Script<Reply> {
      const run = define<Reply>(files, flag);
      return (keys, args) => send(() => run(keys, args));
    },
    getValues(keys) {
      const epochKey = getEpochKey(keys[0] as string);
      return send(() =>
        route(keys[0] as string, (connection, isAsking) => connection.getValues(epochKey, keys, isAsking)),
      );
    },
    inShards,
    serverOf: (key) => (isSharded ? (client.slots[slotOf(key)]?.[0] ?? '') : ''),
    async voidShards(places) {
      await Promise.all(places.map((place) => send(() => voidShard([epochKeys[place] as string], []))));
    },
    async delete(keys) {
      await inShards(keys, String, async (some) => {
        await send(() =>
          route(some[0] as string, (connection, isAsking) => connection.sendCommand('del', some, isAsking)),
        );
        return null;
      });
    },
    close,
  };
}

function loadScript(files: URL[], flag: string | undefined, getEpochKey: (key: string) => string): LuaScript {
  const body = files.map((file) => readFileSync(file, 'utf8')).join('\n');
  const usesEpoch = /\b(identity|set_epoch)\(/.test(body);
  const prelude = usesEpoch ? [`local IS_READ_ONLY = ${flag === 'no-writes'}`, readFileSync(IDENTITY, 'utf8')] : [];
  const source = [`#!lua${flag ? ` flags=${flag}` : ''}`, ...prelude, body].join('\n');
  return { source, sha: hash('sha1', source), ...(usesEpoch && { getEpochKey }) };
}
