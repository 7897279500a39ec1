import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { type RedisOptions, type SentinelAddress, type SentinelConnectionOptions, SentinelConnector } from 'ioredis';
import type { TlsFiles } from '../tls.ts';
import { splitNodeAddress } from './node-address.ts';

/**
 * TLS options for a connection to `host`, with SNI, which ioredis does not send by default. SNI cannot be an IP address
 * (RFC 6066), so a node that is announced by address gets the first host name of `configuredHosts`, and its certificate
 * may have either.
 */
export function createTlsOptions(
  files: TlsFiles | undefined,
  host: string,
  configuredHosts: string[],
): ConnectionOptions {
  const servername = [host, ...configuredHosts].find((name) => !isIP(name));
  if (!servername) return { ...files };
  return {
    ...files,
    servername,
    checkServerIdentity: (_name, certificate) =>
      checkServerIdentity(host, certificate) && checkServerIdentity(servername, certificate),
  };
}

/** ioredis has one set of TLS options for all sentinels and one for any primary. These options make both per host. */
export function createSentinelTlsOptions(
  getTlsOptions: (host: string) => ConnectionOptions,
): Pick<RedisOptions, 'tls' | 'enableTLSForSentinelMode' | 'natMap' | 'Connector'> {
  class TlsSentinelConnector extends SentinelConnector {
    constructor(options: unknown) {
      super(options as SentinelConnectionOptions);
      // The method is private in the type declarations, so it cannot be overridden.
      const connect = Reflect.get(this, 'connectToSentinel').bind(this);
      Reflect.set(this, 'connectToSentinel', (endpoint: SentinelAddress, overrides?: RedisOptions) =>
        connect(endpoint, { ...overrides, tls: getTlsOptions(endpoint.host) }),
      );
    }
  }
  return {
    tls: {},
    enableTLSForSentinelMode: true,
    Connector: TlsSentinelConnector,
    // The primary's mapped address is passed to `tls.connect` as its options.
    natMap(address: string) {
      const { host, port } = splitNodeAddress(address);
      return { ...getTlsOptions(host), host, port };
    },
  };
}
