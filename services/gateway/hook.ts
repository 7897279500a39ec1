import type { JsonValue } from '@bufbuild/protobuf';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import type { Background } from '../platform/background.ts';
import { Failure, overloaded, unavailable } from '../platform/errors.ts';

const REFUSED = 403;
const MAX_REPLY_BYTES = 4096;

export interface HookSettings {
  hookUrl: string;
  hookKey: string;
  hookTimeoutMs: number;
  maxCalls: number;
}

/** Resolves only if the app allows the action. */
export type Hook = (action: { user: string; route: string; request: JsonValue }) => Promise<void>;

export function createHook({ hookUrl, hookKey, hookTimeoutMs, maxCalls }: HookSettings, background: Background): Hook {
  const headers = { 'content-type': 'application/json', ...(hookKey && { authorization: `Bearer ${hookKey}` }) };
  let calls = 0;

  async function findRefusal(body: string): Promise<string | undefined> {
    const signal = AbortSignal.timeout(hookTimeoutMs);
    // A redirect would take the key and the user's text elsewhere.
    const response = await fetch(hookUrl, { method: 'POST', headers, body, signal, redirect: 'manual' });
    const reply = await readReply(response);
    if (response.status === REFUSED) return messageIn(reply) || 'the app does not allow this';
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    return undefined;
  }

  return async (action) => {
    if (calls >= maxCalls) throw overloaded(`${maxCalls} calls wait for the app's hook`);
    calls++;
    const refusal = await findRefusal(JSON.stringify(action))
      .catch((error: unknown) => {
        background.warn("the app's hook", error);
        throw unavailable("the app's hook", error);
      })
      .finally(() => calls--);
    if (refusal) throw new Failure(ErrorReason.REFUSED_BY_APP, refusal);
  };
}

async function readReply({ body }: Response): Promise<string> {
  let reply = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    reply = Buffer.concat([reply, chunk]);
    if (reply.length > MAX_REPLY_BYTES) throw new Error(`its reply is over ${MAX_REPLY_BYTES} bytes`);
  }
  return reply.toString();
}

/** Anything else may be a framework's error page, which is not for end users. */
function messageIn(reply: string): string {
  try {
    const { message } = JSON.parse(reply) as { message?: unknown };
    return typeof message === 'string' ? message : '';
  } catch {
    return '';
  }
}
