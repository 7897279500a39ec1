import { type OutgoingHttpHeaders, type ServerResponse, STATUS_CODES } from 'node:http';
import { codeToHttpStatus, codeToString } from '@connectrpc/connect/protocol-connect';
import type { Registry } from 'prom-client';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import type { Failure } from '../platform/errors.ts';
import { expose } from '../platform/telemetry/metrics.ts';

export const PROBLEM_TYPE = 'application/problem+json';

/** A failure of which HTTP has more to say than its code does. */
export class HttpFailure extends Error {
  constructor(
    readonly failure: Failure,
    readonly status: number,
    readonly headers: OutgoingHttpHeaders = {},
  ) {
    super(failure.rawMessage);
  }
}

export function overHttp(failure: Failure): HttpFailure {
  // 429 would blame the user.
  if (failure.reason === ErrorReason.OVERLOADED) return new HttpFailure(failure, 503, { 'retry-after': '1' });
  const status = codeToHttpStatus(failure.code);
  return new HttpFailure(failure, status, status === 401 ? { 'www-authenticate': 'Bearer' } : {});
}

/** RFC 9457, on one line. */
export function problemOf({ failure, status }: HttpFailure): string {
  return JSON.stringify({
    type: 'about:blank',
    title: STATUS_CODES[status],
    status,
    detail: failure.rawMessage,
    code: codeToString(failure.code),
    reason: `ERROR_REASON_${ErrorReason[failure.reason]}`,
    field: failure.field || undefined,
  });
}

export function sendProblem(response: ServerResponse, headers: OutgoingHttpHeaders, failure: HttpFailure): void {
  const body = problemOf(failure);
  const own = { 'content-type': PROBLEM_TYPE, 'content-length': Buffer.byteLength(body) };
  response.writeHead(failure.status, { ...headers, ...failure.headers, ...own }).end(body);
}

/** Also of requests that never became a call: a bad token, a rate limit, an unknown route. */
export function createRefusalCounter(metrics: Registry): (reason: ErrorReason) => void {
  const counts = new Map([ErrorReason.INVALID_TOKEN, ErrorReason.RATE_LIMITED].map((reason) => [reason, 0]));
  const help = "End users' requests that got an error.";
  expose(metrics, { name: 'feedmesh_gateway_errors_total', help, type: 'counter' }, () =>
    [...counts].map(([reason, count]) => [{ reason: ErrorReason[reason] }, count]),
  );
  return (reason) => void counts.set(reason, (counts.get(reason) ?? 0) + 1);
}
