import type { DescMethodUnary, Message } from '@bufbuild/protobuf';
import type { CallOptions } from '@connectrpc/connect';
import { AdminService } from '../gen/feedmesh/v1/admin_pb.ts';
import { Attempt, startClock } from './attempt.ts';
import { delayAfter, mayPass, pause } from './backoff.ts';
import { FeedmeshError } from './errors.ts';
import { headersFor, type Link, needsNewToken } from './link.ts';
import { isRepeatable } from './repeatable.ts';
import { type Fields, newRequestId, toRequest } from './request.ts';

/** Makes one call, and repeats it where that is safe. `timeoutMs` covers all attempts and pauses. */
export async function call(
  link: Link,
  method: DescMethodUnary,
  fields: Fields,
  options: CallOptions,
): Promise<Message> {
  const { transport, retry } = link;
  const request = toRequest(method.input, fields);
  if (request.requestId === '') request.requestId = newRequestId();
  const timeLeft = startClock(options);
  // An admin call may rightly take an hour.
  const silenceMs = method.parent === AdminService ? Number.POSITIVE_INFINITY : link.silenceMs;
  let failures = 0;
  let refresh = false;
  let hasRefreshed = false;
  for (;;) {
    const attempt = new Attempt(options.signal);
    try {
      const { header, trailer, message } = await attempt.within(Math.min(timeLeft(), silenceMs), async () => {
        const headers = await headersFor(link, options, refresh);
        const timeoutMs = Number.isFinite(timeLeft()) ? Math.max(timeLeft(), 1) : undefined;
        return transport.unary(method, attempt.signal, timeoutMs, headers, request, options.contextValues);
      });
      options.onHeader?.(header);
      options.onTrailer?.(trailer);
      return message;
    } catch (error) {
      if (!(error instanceof FeedmeshError)) throw error;
      refresh = needsNewToken(link, error) && !hasRefreshed;
      hasRefreshed ||= refresh;
      if (refresh) continue;
      const delayMs = delayAfter(error, ++failures, retry);
      const isWorthWaiting = (error.retryAfterMs ?? 0) <= retry.maxDelayMs && delayMs < timeLeft();
      if (!mayPass(error) || !isRepeatable(method, request) || failures >= retry.attempts || !isWorthWaiting)
        throw error;
      await pause(delayMs, options.signal);
    } finally {
      attempt.close();
    }
  }
}
