import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { askRedis } from './ask-redis.ts';
import { formGroup, retryUntil, urlsOf } from './group.ts';
import type { PrivateServer } from './private-server.ts';
import { ensureProgram } from './program.ts';
import { redisProgram } from './programs.ts';
import { redis } from './redis.ts';
import { FAILURE_TIMEOUT_MS, primariesAmong, type RedisGroup, waitUntilInSync } from './redis-group.ts';
import type { Server } from './server.ts';

const PRIMARY_NAME = 'feedmesh';
const SENTINELS = 3;

const sentinelOf = (primary: PrivateServer): Server => ({
  ...redis,
  name: 'sentinel',
  readyMessage: '+monitor master',
  async prepare(directory, [port]) {
    const configFile = join(directory, 'sentinel.conf');
    const config = `bind 127.0.0.1
port ${port}
dir "${directory}"
sentinel monitor ${PRIMARY_NAME} 127.0.0.1 ${primary.ports[0]} 2
sentinel down-after-milliseconds ${PRIMARY_NAME} ${FAILURE_TIMEOUT_MS}
# After a split vote the next one comes at twice this, which by default is six minutes.
sentinel failover-timeout ${PRIMARY_NAME} 4000
`;
    // A sentinel keeps what it has learnt in this file.
    if (!existsSync(configFile)) await writeFile(configFile, config);
    return { command: await ensureProgram(redisProgram), args: [configFile, '--sentinel'] };
  },
});

/** A primary, its replica and three sentinels, in that order. */
export function startRedisSentinel(): Promise<RedisGroup> {
  return formGroup(async (add) => {
    const [primary, replica] = await Promise.all([add(redis), add(redis)]);
    await askRedis(replica.url, 'replicaof', '127.0.0.1', primary.ports[0]);
    // A sentinel looks for replicas when it starts, and then only every ten seconds.
    await waitUntilInSync(replica);
    const sentinels = await Promise.all(Array.from({ length: SENTINELS }, () => add(sentinelOf(primary))));
    for (const { url } of sentinels) {
      await retryUntil(`${url} knows the replica and the other sentinels`, async () =>
        (await askRedis(url, 'info', 'sentinel')).includes(`slaves=1,sentinels=${SENTINELS}`),
      );
    }
    return {
      env: { FEEDMESH_REDIS: urlsOf(sentinels), FEEDMESH_REDIS_MODE: 'sentinel', FEEDMESH_REDIS_PRIMARY: PRIMARY_NAME },
      nodes: [primary, replica, ...sentinels],
      primaries: () => primariesAmong([primary, replica]),
    };
  });
}
