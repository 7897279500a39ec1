import { type CallOptions, Code, type Transport } from '@connectrpc/connect';
import { ErrorReason } from '../gen/feedmesh/v1/error_pb.ts';
import type { RetryOptions } from './backoff.ts';
import { FeedmeshError } from './errors.ts';

/** Asked before every request. `refresh` says that the last token was refused, so a kept one will not do. */
export type TokenSource = (request: { refresh: boolean }) => string | Promise<string>;

/** How one client reaches its server. */
export interface Link {
  transport: Transport;
  bearer: string | TokenSource;
  retry: RetryOptions;
  silenceMs: number;
}

export async function headersFor({ bearer }: Link, options: CallOptions, refresh: boolean): Promise<Headers> {
  const secret = typeof bearer === 'string' ? bearer : await ask(bearer, refresh);
  // Headers would refuse it too, but would quote the secret in the error.
  if (typeof secret !== 'string' || !/^[ -~]+$/.test(secret.trim())) {
    throw new FeedmeshError('the API key or token must be a line of ASCII text', Code.Unauthenticated);
  }
  const headers = new Headers(options.headers);
  headers.set('authorization', `Bearer ${secret.trim()}`);
  return headers;
}

/** A refused token means that nothing was done, so any call may be sent again with a new one. */
export function needsNewToken({ bearer }: Link, error: FeedmeshError): boolean {
  return error.reason === ErrorReason.INVALID_TOKEN && typeof bearer === 'function';
}

async function ask(source: TokenSource, refresh: boolean): Promise<string> {
  try {
    return await source({ refresh });
  } catch (cause) {
    // That is how fetch reports a network failure, and a watch has to outlast those.
    const code = cause instanceof TypeError ? Code.Unavailable : Code.Unauthenticated;
    throw new FeedmeshError(`the token function failed: ${cause}`, code, { cause });
  }
}
