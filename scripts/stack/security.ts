import { readFileSync } from 'node:fs';
import type { Certificates } from './certificates.ts';

/** Makes a server demand TLS, a client certificate and this login. */
export interface Security {
  certificates: Certificates;
  user: string;
  password: string;
}

/** The part of a URL that comes before the host. */
export function loginOf({ user, password }: Security): string {
  return `${encodeURIComponent(user)}:${encodeURIComponent(password)}@`;
}

/** Node's TLS options for a client that trusts the authority and shows its certificate. */
export function clientTlsOf({ ca, client }: Certificates): Record<'ca' | 'cert' | 'key', Buffer> {
  return { ca: readFileSync(ca), cert: readFileSync(client.cert), key: readFileSync(client.key) };
}
