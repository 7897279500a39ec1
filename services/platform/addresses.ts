import { unescape as unescapeUrl } from 'node:querystring';

export interface Address {
  host: string;
  port: number;
  /** Without the colon. */
  scheme: string;
  username: string;
  password: string;
}

/** Only a comma before a scheme separates, as a password may hold one. */
export function splitUrls(urls: string): string[] {
  return urls.split(/, ?(?=[a-z]+:\/\/)/);
}

export function parseAddress(url: string, usualPort: number): Address {
  const { hostname, port, protocol, username, password } = new URL(url);
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port) || usualPort,
    scheme: protocol.slice(0, -1),
    username: unescapeUrl(username),
    password: unescapeUrl(password),
  };
}

export function addressOf(host: string, port: number): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}
