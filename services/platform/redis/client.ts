import { Cluster, Redis as Single } from 'ioredis';
import { type Address, parseAddress, splitUrls } from '../addresses.ts';
import type { TlsFiles } from '../tls.ts';
import { createSentinelTlsOptions, createTlsOptions } from './tls-options.ts';

const RECONNECT_MS = 200;

export interface ClientOptions {
  /** One server, some of a cluster's nodes, or the sentinels. The first has the scheme and the credentials for all. */
  url: string;
  mode?: 'single' | 'cluster' | 'sentinel';
  /** What the sentinels call the primary. */
  primary?: string;
  sentinelPassword?: string;
  tls?: TlsFiles;
  timeoutMs?: number;
}

export type Client = Single | Cluster;

/** A client that reconnects for ever, and neither queues a command meanwhile nor sends one again. */
export function createClient({
  url,
  mode = 'single',
  timeoutMs,
  ...options
}: ClientOptions & { timeoutMs: number }): Client {
  const addresses = splitUrls(url).map((each) => parseAddress(each, mode === 'sentinel' ? 26379 : 6379));
  const { scheme, username, password } = addresses[0] as Address;
  const nodes = addresses.map(({ host, port }) => ({ host, port }));
  const hosts = nodes.map(({ host }) => host);
  const getTlsOptions = scheme === 'rediss' ? (host: string) => createTlsOptions(options.tls, host, hosts) : undefined;
  const again = (): number => RECONNECT_MS;
  const eachServer = {
    ...(username && { username }),
    ...(password && { password }),
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    // For a handshake that hangs. Health notices any other silence sooner.
    socketTimeout: 5 * timeoutMs,
    connectTimeout: timeoutMs,
  };
  const unqueued = { lazyConnect: true, enableOfflineQueue: false };
  // A primary that has become a replica keeps its connections open.
  const toPrimary = { retryStrategy: again, reconnectOnError: ({ message }: Error) => message.startsWith('READONLY') };
  if (mode === 'single') {
    const tls = getTlsOptions?.(hosts[0] as string);
    return new Single(url, { ...eachServer, ...unqueued, ...toPrimary, ...(tls && { tls }) });
  }
  if (mode === 'cluster') {
    const cluster = new Cluster(nodes, {
      ...unqueued,
      redisOptions: eachServer,
      clusterRetryStrategy: again,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      maxRedirections: 4,
      // The health probe replaces this check, which retries without reporting an error if CLUSTER INFO is denied.
      enableReadyCheck: false,
      slotsRefreshTimeout: timeoutMs,
      // Names stay names, which is what certificates are checked against.
      dnsLookup: (name, done) => done(null, name),
    });
    // A node connects lazily, after this event.
    if (getTlsOptions)
      cluster.on('+node', (node: Single) => {
        node.options.tls = getTlsOptions(node.options.host as string);
      });
    return cluster;
  }
  return new Single({
    ...eachServer,
    ...unqueued,
    ...toPrimary,
    sentinels: nodes,
    name: options.primary,
    sentinelPassword: options.sentinelPassword || undefined,
    ...(getTlsOptions && createSentinelTlsOptions(getTlsOptions)),
    sentinelCommandTimeout: timeoutMs,
    failoverDetector: true,
    sentinelRetryStrategy: again,
  });
}

export function primariesOf(client: Client): Single[] {
  return client instanceof Cluster ? client.nodes('master') : [client];
}
