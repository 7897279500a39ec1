import { Code, ConnectError } from '@connectrpc/connect';
import { ErrorDetailSchema, ErrorReason } from '../gen/feedmesh/v1/error_pb.ts';

interface Particulars {
  reason?: ErrorReason;
  field?: string;
  headers?: Headers;
  cause?: unknown;
}

/** What every call fails with, whichever way it travelled. */
export class FeedmeshError extends ConnectError {
  /** UNSPECIFIED if no answer came from Feedmesh. */
  readonly reason: ErrorReason;
  /** The request field at fault, as the proto files spell it, or empty. */
  readonly field: string;
  /** How long the server asked the caller to wait. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, code: Code, particulars: Particulars = {}) {
    const { reason = ErrorReason.UNSPECIFIED, field = '', headers, cause } = particulars;
    super(message, code, headers, reason ? [{ desc: ErrorDetailSchema, value: { reason, field } }] : [], cause);
    this.reason = reason;
    this.field = field;
    this.retryAfterMs = parseRetryAfter(this.metadata.get('retry-after'));
  }

  // The inherited check goes by shape, and would take any ConnectError for one of these.
  static override [Symbol.hasInstance](value: unknown): value is FeedmeshError {
    return Object.prototype.isPrototypeOf.call(FeedmeshError.prototype, value as object);
  }
}

/** A request that the client refuses to send. */
export function invalidField(field: string, problem: string): FeedmeshError {
  return new FeedmeshError(`${field} ${problem}`, Code.InvalidArgument, { reason: ErrorReason.INVALID_FIELD, field });
}

export function toFeedmeshError(thrown: unknown): FeedmeshError {
  if (thrown instanceof FeedmeshError) return thrown;
  const error = ConnectError.from(thrown);
  const { code, metadata: headers, cause } = error;
  const [detail] = error.findDetails(ErrorDetailSchema);
  const wasAnswered = detail !== undefined || headers.has('content-type') || headers.has('date');
  if (wasAnswered || code === Code.Canceled || code === Code.DeadlineExceeded) {
    return new FeedmeshError(error.rawMessage, code, { ...detail, headers, cause });
  }
  // Each runtime has its own words and codes for a connection that failed or a reply that was cut off.
  return new FeedmeshError(`the connection to Feedmesh failed: ${describe(error)}`, Code.Unavailable, { cause });
}

/** Node's fetch says only "fetch failed", and keeps the news in the cause. */
function describe({ cause, rawMessage }: ConnectError): string {
  return (cause instanceof Error && cause.cause instanceof Error && cause.cause.message) || rawMessage;
}

function parseRetryAfter(header: string | null): number | undefined {
  if (!header) return undefined;
  const waitMs = /^\d+$/.test(header) ? Number(header) * 1_000 : Date.parse(header) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0);
}
