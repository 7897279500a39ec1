import { Code, ConnectError } from '@connectrpc/connect';
import { ErrorDetailSchema, ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';

export const REASON_HEADER = 'feedmesh-error-reason';

const codes: Record<ErrorReason, Code> = {
  [ErrorReason.UNSPECIFIED]: Code.Unknown,
  [ErrorReason.INVALID_FIELD]: Code.InvalidArgument,
  [ErrorReason.FIELD_TOO_LARGE]: Code.InvalidArgument,
  [ErrorReason.INVALID_PAGE_TOKEN]: Code.InvalidArgument,
  [ErrorReason.SELF_FOLLOW]: Code.InvalidArgument,
  [ErrorReason.INVALID_API_KEY]: Code.Unauthenticated,
  [ErrorReason.POST_NOT_FOUND]: Code.NotFound,
  [ErrorReason.POST_ID_TAKEN]: Code.AlreadyExists,
  [ErrorReason.POST_DELETED]: Code.FailedPrecondition,
  [ErrorReason.NOT_AUTHOR]: Code.PermissionDenied,
  [ErrorReason.FOLLOW_LIMIT]: Code.FailedPrecondition,
  [ErrorReason.OVERLOADED]: Code.ResourceExhausted,
  [ErrorReason.BACKEND_UNAVAILABLE]: Code.Unavailable,
  [ErrorReason.DEADLINE_EXCEEDED]: Code.DeadlineExceeded,
  [ErrorReason.INTERNAL]: Code.Internal,
  [ErrorReason.ACCOUNT_SUSPENDED]: Code.PermissionDenied,
  [ErrorReason.ACCOUNT_ERASED]: Code.FailedPrecondition,
  [ErrorReason.ACCOUNT_NOT_FOUND]: Code.NotFound,
  [ErrorReason.BLOCKED]: Code.PermissionDenied,
  [ErrorReason.FOLLOW_REQUEST_NOT_FOUND]: Code.NotFound,
  [ErrorReason.COMMENT_NOT_FOUND]: Code.NotFound,
  [ErrorReason.LIST_NOT_FOUND]: Code.NotFound,
  [ErrorReason.LIMIT_REACHED]: Code.FailedPrecondition,
  [ErrorReason.PAGE_TOKEN_EXPIRED]: Code.FailedPrecondition,
  [ErrorReason.BOARD_NOT_FOUND]: Code.NotFound,
  [ErrorReason.ROLLOUT_GATE_CLOSED]: Code.FailedPrecondition,
  [ErrorReason.NOT_EMBEDDED]: Code.FailedPrecondition,
  [ErrorReason.KEY_LACKS_RIGHT]: Code.PermissionDenied,
  [ErrorReason.SLOW_READER]: Code.ResourceExhausted,
  [ErrorReason.INVALID_TOKEN]: Code.Unauthenticated,
  [ErrorReason.RATE_LIMITED]: Code.ResourceExhausted,
  [ErrorReason.REFUSED_BY_APP]: Code.PermissionDenied,
  [ErrorReason.NO_SUCH_ROUTE]: Code.NotFound,
};

/** An error meant for the caller: its message, reason and field go over the wire, its cause does not. */
export class Failure extends ConnectError {
  constructor(
    readonly reason: ErrorReason,
    message: string,
    readonly field: string = '',
    cause?: unknown,
  ) {
    const metadata = { [REASON_HEADER]: `ERROR_REASON_${ErrorReason[reason]}` };
    super(message, codes[reason], metadata, [{ desc: ErrorDetailSchema, value: { reason, field } }], cause);
  }

  // ConnectError's own check goes by shape, and would take every ConnectError for a Failure.
  static override [Symbol.hasInstance](value: unknown): boolean {
    return Object.prototype.isPrototypeOf.call(Failure.prototype, value as object);
  }
}

export function unavailable(backend: string, cause?: unknown): Failure {
  return new Failure(ErrorReason.BACKEND_UNAVAILABLE, `${backend} is unavailable`, '', cause);
}

export function overloaded(problem: string): Failure {
  return new Failure(ErrorReason.OVERLOADED, `${problem}; retry after a pause`);
}

/** A parser's message may quote the request at any length. */
export function malformed(messageName: string, problem: string): Failure {
  return new Failure(ErrorReason.INVALID_FIELD, `not a valid ${messageName}: ${problem.slice(0, 300)}`);
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof Failure && error.reason === ErrorReason.BACKEND_UNAVAILABLE;
}

/** The request was wrong, so it says nothing about the health of whoever refused it. */
export function isCallersFault(error: unknown): boolean {
  return error instanceof Failure && (error.code === Code.InvalidArgument || error.code === Code.FailedPrecondition);
}

/** A mistake in how the program was set up. Its message is all that the operator needs. */
export class SetupError extends Error {}
