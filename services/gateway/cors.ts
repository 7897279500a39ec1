import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';

const ALWAYS = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };
const UNDERSTOOD = 'authorization, content-type, idempotency-key, last-event-id';

/** Gives the headers that any answer to a request has. `origins` has commas between, or is `*`. */
export function createHeaderPolicy(origins: string): (request: IncomingMessage) => OutgoingHttpHeaders {
  const allowed = new Set(origins.split(/, ?/));
  const closed = origins ? { ...ALWAYS, vary: 'Origin' } : ALWAYS;
  return ({ method, headers }) => {
    const { origin } = headers;
    if (!origin || !(allowed.has(origin) || allowed.has('*'))) return closed;
    // Credentials are never allowed: a token is sent on purpose, and no cookie counts.
    const open = { ...closed, 'access-control-allow-origin': allowed.has('*') ? '*' : origin };
    if (method !== 'OPTIONS') return { ...open, 'access-control-expose-headers': 'Retry-After' };
    return {
      ...open,
      'access-control-allow-methods': 'GET, POST, PUT, PATCH, DELETE',
      // Tracing libraries add their own, and the gateway ignores what it does not know.
      'access-control-allow-headers': headers['access-control-request-headers'] ?? UNDERSTOOD,
      'access-control-max-age': '7200',
    };
  };
}
