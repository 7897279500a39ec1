import { Code, ConnectError } from '@connectrpc/connect';
import { ErrorDetailSchema, ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { Failure } from '../../platform/errors.ts';

/** How a call failed, by name: `{ code: 'NotFound', reason: 'POST_NOT_FOUND', field, message }`. Throws if it did not. */
export async function refusalOf(call: Promise<unknown>) {
  const error = await call.then(
    () => Promise.reject(new Error('the call succeeded')),
    (thrown) => ConnectError.from(thrown),
  );
  const detail = error instanceof Failure ? error : error.findDetails(ErrorDetailSchema)[0];
  return {
    code: Code[error.code],
    reason: detail && ErrorReason[detail.reason],
    field: detail?.field,
    message: error.rawMessage,
    metadataReason: error.metadata.get('feedmesh-error-reason'),
  };
}
