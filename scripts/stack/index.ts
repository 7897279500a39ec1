import { type NatsOptions, natsWith } from './nats.ts';
import { type PrivateServer, startPrivateServer } from './private-server.ts';
import { ensureProgram } from './program.ts';
import { grpcurlProgram } from './programs.ts';
import { type RedisOptions, redisWith } from './redis.ts';

export { askRedis } from './ask-redis.ts';
export { type Certificates, createCertificates } from './certificates.ts';
export { ensureChromium } from './chromium.ts';
export type { ServerGroup } from './group.ts';
export { startNatsCluster } from './nats-cluster.ts';
export { startCassandra, startCassandraRing } from './private-cassandra.ts';
export { startRedisCluster } from './redis-cluster.ts';
export { cutOffReplica, type RedisGroup } from './redis-group.ts';
export { startRedisSentinel } from './redis-sentinel.ts';
export { clientTlsOf, type Security } from './security.ts';
export { ensureStack, type StackEnv } from './stack.ts';
export type { PrivateServer };

/** A private Redis. After a restart without `wipe` it holds what it had at its last SAVE. */
export function startRedis(options: RedisOptions = {}): Promise<PrivateServer> {
  return startPrivateServer(redisWith(options));
}

/** A private NATS with JetStream. After a restart without `wipe` it still has its streams. */
export function startNats(options: NatsOptions = {}): Promise<PrivateServer> {
  return startPrivateServer(natsWith(options));
}

/** The path of grpcurl, which is fetched if it is not installed. */
export function ensureGrpcurl(): Promise<string> {
  return ensureProgram(grpcurlProgram);
}
