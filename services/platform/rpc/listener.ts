import { addressOf } from '../addresses.ts';
import { variableOf } from '../config.ts';
import { SetupError } from '../errors.ts';
import type { TlsFiles } from '../tls.ts';
import type { ApiKeys } from './api-keys.ts';

export interface ListenOptions {
  host: string;
  /** 0 picks a free one. */
  port: number;
  keys: ApiKeys;
  maxRequestBytes: number;
  /** TLS is on if it has a certificate. */
  tls: TlsFiles;
  tlsClientAuth: boolean;
  /** How long calls in progress get at a shutdown. */
  deadlineMs: number;
  isReady(): boolean;
}

export interface Listener {
  port: number;
  /** Waits up to `deadlineMs` for calls in progress, then closes their connections. */
  close(): Promise<void>;
}

export function cannotListen(
  { host, port }: Pick<ListenOptions, 'host' | 'port'>,
  setting: string,
  cause: Error,
): SetupError {
  return new SetupError(`cannot listen on ${addressOf(host, port)} (${variableOf(setting)}): ${cause.message}`);
}
