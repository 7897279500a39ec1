import { randomBytes } from 'node:crypto';
import type { Redis } from '../../platform/redis/redis.ts';
import { createEmbeddedReservations } from './embedded.ts';
import { RESERVATION_TTL_MS, type Reservations } from './reservations.ts';

/** A member of the sorted set is a random token of this length, and then the name. */
const TOKEN_LENGTH = 12;

/** While Redis is unavailable, a process orders its own additions only. */
export function createRedisReservations(redis: Redis): Reservations {
  const loadScript = <Reply>(name: string) =>
    redis.script<Reply>([new URL(`./lua/${name}.lua`, import.meta.url)], 'allow-oom');
  const reserveInRedis = loadScript<number>('reserve');
  const listEarlier = loadScript<Buffer[]>('list-earlier');
  const releaseInRedis = loadScript<number>('release');
  const localReservations = createEmbeddedReservations();
  return {
    async reserve(collection, name) {
      const keys = [redis.key('reservations', collection)];
      const member = randomBytes(TOKEN_LENGTH / 2).toString('hex') + name;
      const local = await localReservations.reserve(collection, name);
      const earlierCount = await reserveInRedis(keys, [member, Date.now(), RESERVATION_TTL_MS]).catch(() => undefined);
      if (earlierCount === undefined) return local;
      return {
        // Redis may lack a reservation of this process: after an eviction, or if that call could not reach it.
        earlierCount: earlierCount + local.earlierCount,
        async listEarlierNames() {
          const members = await listEarlier(keys, [member]).catch(() => []);
          return [
            ...members.map((earlier) => earlier.toString('utf8', TOKEN_LENGTH)),
            ...(await local.listEarlierNames()),
          ];
        },
        async release() {
          await Promise.all([local.release(), releaseInRedis(keys, [member]).catch(() => {})]);
        },
      };
    },
  };
}
