import { hash, randomInt } from 'node:crypto';
import type { Redis as Single } from 'ioredis';
import { SetupError } from '../errors.ts';
import { STORAGE_FORMAT } from '../storage-format.ts';

const ID_LENGTH = 8;
const REPLICATION_ID_LABEL = 'master_replid:';

export type RedisArgument = string | number | Buffer;

export interface LuaScript {
  source: string;
  sha: string;
  /** Set if `source` includes `identity.lua`. Returns the epoch key of the shard that has `key`. */
  getEpochKey?(key: string): string;
}

/**
 * The connection to one Redis server. Managed services forbid INFO in scripts, so a script receives the last known
 * server id as an argument, and its reply is accepted only if an INFO that follows it on the same connection confirms
 * that id. This also detects a failover behind a proxy that keeps the connection open. All scripts of one tick share
 * one INFO and one socket write, so the check adds no round trip.
 */
export class Connection {
  private serverId: string | undefined;
  private replicationId = '';
  private pendingServerId: Promise<string> | undefined;
  private readonly loadedScripts = new Set<LuaScript>();

  constructor(readonly node: Single) {
    node.on('close', () => {
      this.serverId = undefined;
      this.loadedScripts.clear();
    });
  }

  /** `isAsking` sends ASKING first, as the target of a slot migration requires. */
  sendCommand<Reply>(name: string, args: RedisArgument[], isAsking = false): Promise<Reply> {
    const { node } = this;
    const { stream } = node;
    if (node.status === 'ready' && !stream.writableCorked) {
      stream.cork();
      // Two ticks, so that the INFO of `fetchServerId` is in the same write.
      process.nextTick(() => process.nextTick(() => stream.uncork()));
    }
    // If ASKING fails, so does the command.
    if (isAsking) node.asking().catch(() => {});
    return node.callBuffer(name, args) as Promise<Reply>;
  }

  async runScript<Reply>(script: LuaScript, keys: string[], args: RedisArgument[], isAsking = false): Promise<Reply> {
    const epochKey = script.getEpochKey?.(keys[0] as string);
    try {
      if (!epochKey) return await this.evaluateScript<Reply>(script, [keys.length, ...keys, ...args], isAsking);
      const newEpoch = randomInt(36 ** (ID_LENGTH - 1), 36 ** ID_LENGTH).toString(36);
      return await this.withServerId((serverId) =>
        this.evaluateScript(script, [keys.length + 1, ...keys, epochKey, ...args, serverId, newEpoch], isAsking),
      );
    } catch (error) {
      if (!(error as Error).message.startsWith('NOSCRIPT')) throw error;
      this.loadedScripts.delete(script);
      return this.runScript(script, keys, args, isAsking);
    }
  }

  /** Applies the rule of `identity.lua` to the reply of a plain MGET. */
  getValues(epochKey: string, keys: string[], isAsking: boolean): Promise<(Buffer | undefined)[]> {
    return this.withServerId(async (serverId) => {
      const [stored, ...values] = await this.sendCommand<(Buffer | null)[]>('mget', [epochKey, ...keys], isAsking);
      // An epoch is 8 ASCII characters, which as a double are never NaN.
      const epoch = stored?.toString('latin1', 0, ID_LENGTH) === serverId ? stored.readDoubleLE(ID_LENGTH) : undefined;
      return values.map((value) =>
        value && value.length >= ID_LENGTH && value.readDoubleLE() === epoch ? value : undefined,
      );
    });
  }

  /** Rejects unless the server still has the id that `send` was given. */
  private async withServerId<Reply>(send: (serverId: string) => Promise<Reply>): Promise<Reply> {
    const expectedId = this.serverId ?? (await this.fetchServerId());
    const [reply, actualId] = await Promise.all([send(expectedId), this.fetchServerId()]);
    if (actualId !== expectedId) throw new Error(`the server id changed from ${expectedId} to ${actualId}`);
    return reply;
  }

  private evaluateScript<Reply>(script: LuaScript, args: RedisArgument[], isAsking: boolean): Promise<Reply> {
    if (this.loadedScripts.has(script)) return this.sendCommand('evalsha', [script.sha, ...args], isAsking);
    this.loadedScripts.add(script);
    return this.sendCommand('eval', [script.source, ...args], isAsking);
  }

  /** Sends INFO after the other commands of this tick. */
  private fetchServerId(): Promise<string> {
    this.pendingServerId ??= new Promise<string>((resolve) => {
      process.nextTick(() => {
        this.pendingServerId = undefined;
        resolve(this.node.info('replication'));
      });
    }).then((info) => {
      const replicationId = parseReplicationId(info);
      if (replicationId !== this.replicationId || !this.serverId) this.serverId = toServerId(replicationId);
      this.replicationId = replicationId;
      return this.serverId;
    });
    return this.pendingServerId;
  }
}

/** The id depends on `STORAGE_FORMAT` too, so values that a server of another format wrote count as absent. */
function toServerId(replicationId: string): string {
  return hash('sha1', `${STORAGE_FORMAT}:${replicationId}`, 'base64url').slice(0, ID_LENGTH);
}

function parseReplicationId(info: string): string {
  // A replica has its primary's replication id, but may lack its latest writes.
  if (info.includes('role:slave')) throw new Error('the Redis server is a replica, not a primary');
  const labelIndex = info.indexOf(REPLICATION_ID_LABEL);
  if (labelIndex < 0)
    throw new SetupError('the reply of Redis to INFO has no master_replid, which is needed to detect a failover');
  const start = labelIndex + REPLICATION_ID_LABEL.length;
  return info.slice(start, start + ID_LENGTH);
}
