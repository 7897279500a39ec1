import { useRef } from 'preact/hooks';
import { newRequestId } from '../../client/request.ts';

/** Gives one draft one request id until it is stored, so that sending it again after a failure makes no second copy. */
export function useRequestId(): <Draft extends object>(
  draft: Draft,
  send: (request: Draft & { requestId: string }) => Promise<unknown>,
) => Promise<void> {
  const failed = useRef<{ content: string; requestId: string } | undefined>(undefined);
  return async (draft, send) => {
    const content = JSON.stringify(draft);
    if (failed.current?.content !== content) failed.current = { content, requestId: newRequestId() };
    await send({ ...draft, requestId: failed.current.requestId });
    failed.current = undefined;
  };
}
