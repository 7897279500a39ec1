import { DEFAULT_RETRY, type RetryOptions } from './backoff.ts';
import type { Link, TokenSource } from './link.ts';

interface ClientOptions {
  /** The server's HTTP port, such as `http://127.0.0.1:8080`. It may have a path. */
  url: string | URL;
  retry?: Partial<RetryOptions>;
  /** A call or a stream that hears nothing for this long is tried again. Default 45,000: streams speak every 30 s. */
  silenceMs?: number;
  fetch?: typeof fetch;
}

export interface BackendOptions extends ClientOptions {
  apiKey: string;
  token?: undefined;
}

export interface AppOptions extends ClientOptions {
  /** The end user's JWT. With a function, calls and streams outlive its expiry. */
  token: string | TokenSource;
  apiKey?: undefined;
}

export type ResolvedOptions = Omit<Link, 'transport'> & { baseUrl: string; fetch: typeof fetch };

export function resolveOptions(options: BackendOptions | AppOptions): ResolvedOptions {
  const { apiKey, token, silenceMs = 45_000 } = options;
  const bearer = apiKey ?? token;
  if (!bearer || (apiKey !== undefined && token !== undefined)) {
    throw new TypeError('createFeedmesh needs either apiKey, on a backend, or token, in an app');
  }
  const retry: RetryOptions = {
    attempts: options.retry?.attempts ?? DEFAULT_RETRY.attempts,
    firstDelayMs: options.retry?.firstDelayMs ?? DEFAULT_RETRY.firstDelayMs,
    maxDelayMs: options.retry?.maxDelayMs ?? DEFAULT_RETRY.maxDelayMs,
  };
  for (const [name, value] of Object.entries({ ...retry, silenceMs })) {
    if (!(value >= 1)) throw new TypeError(`createFeedmesh: ${name} must be 1 or more`);
  }
  return {
    baseUrl: toBaseUrl(options.url),
    // Looked up on each use, and called without a receiver, which browsers insist on.
    fetch: (input, init) => (options.fetch ?? fetch)(input, init),
    bearer,
    retry,
    silenceMs,
  };
}

function toBaseUrl(url: string | URL): string {
  if (!/^https?:\/\/[^/?#@]+(\/[^?#]*)?$/i.test(String(url))) {
    throw new TypeError('createFeedmesh: url must be like http://127.0.0.1:8080, with no query or password');
  }
  return new URL(url).href.replace(/\/+$/, '');
}
