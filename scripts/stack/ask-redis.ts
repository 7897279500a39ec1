import { Redis } from 'ioredis';

/** Sends one command to one node, on a connection of its own. Fails if the node is dead or frozen. */
export function askRedis<Reply = string>(url: string, command: string, ...args: (string | number)[]): Promise<Reply> {
  const options = { retryStrategy: null, commandTimeout: 5000, enableReadyCheck: false, protocol: 2 } as const;
  // The command that fails reports it.
  const redis = new Redis(url, options).on('error', () => {});
  return redis.call(command, ...args).finally(() => redis.disconnect()) as Promise<Reply>;
}
