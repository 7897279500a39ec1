import { codeFromHttpStatus, codeFromString } from '@connectrpc/connect/protocol-connect';
import { ErrorReasonSchema } from '../../gen/feedmesh/v1/error_pb.ts';
import { FeedmeshError } from '../errors.ts';

interface Problem {
  code?: string;
  reason?: string;
  field?: string;
  detail?: string;
}

/** What a proxy answers in place of `application/problem+json` is judged by its status alone. */
export function fromProblem(text: string, { status, headers }: Response): FeedmeshError {
  const { code = '', reason, field, detail } = parseProblem(text);
  return new FeedmeshError(detail ?? `HTTP ${status}`, codeFromString(code) ?? codeFromHttpStatus(status), {
    reason: ErrorReasonSchema.values.find(({ name }) => name === reason)?.number,
    field,
    headers,
  });
}

function parseProblem(text: string): Problem {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}
